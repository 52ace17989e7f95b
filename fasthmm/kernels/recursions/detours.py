"""The next best paths, one rank at a time, from Viterbi's `deltas` (n, K).

A detour from a path takes another state at one step, keeps what follows, and reaches that state in
the best way. Every path but Viterbi's is a detour from exactly one better path, at an earlier step
than that path's own detour. So each path found offers its best unused detour, and the best offer
gives the next path.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import inline, kernel, subroutine
from fasthmm.jit.vector import Pointer, at
from fasthmm.kernels.recursions.backtrace import first_best, sparse_predecessor
from fasthmm.kernels.recursions.products import Matrix

#: A path: its score, the rank of its `parent`, and the step before which its detours lie. Detours
#: are ordered by their loss in score, and then by their code, ``step * K + state``. It has the last
#: that was `spent`, and the next.
FOUND = np.dtype(
    [
        *((name, np.float64) for name in ("score", "spent_loss", "loss")),
        *((name, np.int64) for name in ("parent", "end", "spent_code", "code")),
    ]
)


class Ranking(NamedTuple):
    """The search through the sequences that `bounds` (n_sequences + 1,) cut n steps into."""

    deltas: Floats
    bounds: Ints
    #: (n_paths, n), at first -1.
    paths: Ints
    #: (n_sequences, n_paths) of `FOUND`.
    found: Array
    #: (n_sequences, 2 * size), at first -inf: a tournament of the offers, whose leaves are its
    #: second half. The size is a power of two, and at least n_paths.
    offers: Floats


@inline
def columns_after(moves: Matrix, step: int) -> Matrix:
    """The columns of the move after `step`, from what `Dynamics.columns_into` gives."""
    starts, sources, logs = moves
    return at(starts, 0), at(sources, 0), at(logs, min(step, len(logs) - 1) * logs.shape[1])


@inline
def _offer(offers: Pointer, size: int, rank: int, score: float) -> None:
    node = size + rank
    offers[node] = score
    while node > 1:
        node //= 2
        offers[node] = max(offers[2 * node], offers[2 * node + 1])


@inline
def _best_offer(offers: Pointer, size: int) -> int:
    node = 1
    while node < size:
        node = 2 * node + (offers[2 * node] < offers[2 * node + 1])
    return node - size


@kernel
def branch_off(ranking: Ranking, rank: int) -> bool:
    """Begin each sequence's path of this rank, from its detour on; return whether any has one."""
    deltas, bounds, paths, found, tournaments = ranking
    n_states, size, any_found = deltas.shape[1], tournaments.shape[1] // 2, False
    for s in range(len(found)):
        new, hi, offers = found[s, rank], bounds[s + 1], at(tournaments, 2 * s * size)
        new.score, new.parent, new.end = -math.inf, rank, hi
        new.spent_loss, new.spent_code, new.loss, new.code = -1.0, -1, math.inf, -1
        if bounds[s] == hi:
            continue
        if rank == 0:
            step, state = hi - 1, first_best(at(deltas, (hi - 1) * n_states), n_states, 1)
            new.score = deltas[step, state]
        else:
            for changed in rank - 1, found[s, rank - 1].parent:
                _offer(offers, size, changed, found[s, changed].score - found[s, changed].loss)
            if offers[1] == -math.inf:
                continue
            new.score, new.parent = offers[1], _best_offer(offers, size)
            old = found[s, new.parent]
            step, state = divmod(old.code, n_states)
            new.end = step
            old.spent_loss, old.spent_code, old.loss, old.code = old.loss, old.code, math.inf, -1
            for t in range(step + 1, hi):
                paths[rank, t] = paths[new.parent, t]
        if new.score > -math.inf:
            paths[rank, step], any_found = state, True
    return any_found


@subroutine
def _seek_detour(
    moves: Matrix, deltas: Floats, path: Pointer, steps: tuple[int, int, int, int], own: Any
) -> None:
    """Make a path's next detour the best unspent one, if that is at one of the steps.

    `steps` has their range, the step that `moves` begin after, and the sequence's last.
    """
    (first, end, lo, last), n_states = steps, deltas.shape[1]
    spent, best_detour = (own.spent_loss, own.spent_code), (own.loss, own.code)
    for t in range(first, min(end, own.end)):
        (starts, sources, values), delta = columns_after(moves, t - lo), at(deltas, t * n_states)
        ways = range(n_states) if t == last else range(starts[path[t + 1]], starts[path[t + 1] + 1])
        best = -math.inf
        for k in ways:
            best = max(best, delta[k] if t == last else delta[sources[k]] + values[k])
        for k in ways:
            state = k if t == last else sources[k]
            loss = best - (delta[state] if t == last else delta[state] + values[k])
            if loss <= best_detour[0] and loss < math.inf and state != path[t]:
                detour = loss, t * n_states + state
                best_detour = detour if spent < detour < best_detour else best_detour
    own.loss, own.code = best_detour


@kernel
def extend_back(ranking: Ranking, rank: int, moves: Matrix, lo: int, hi: int) -> None:
    """Trace the paths of this rank back through the steps ``lo:hi``, after which come `moves`.

    Seek the next detours there too: their own, and their parents'.
    """
    deltas, bounds, paths, found, _ = ranking
    for s in range(len(found)):
        new, path = found[s, rank], at(paths, rank * paths.shape[1])
        first, end, last = max(lo, bounds[s]), min(hi, bounds[s + 1]), bounds[s + 1] - 1
        if new.score == -math.inf:
            continue
        for t in range(min(end, new.end, last) - 1, first - 1, -1):
            delta = at(deltas, t * deltas.shape[1])
            path[t] = sparse_predecessor(delta, columns_after(moves, t - lo), path[t + 1], False)
        _seek_detour(moves, deltas, path, (first, end, lo, last), new)
        if new.parent != rank:
            parent = at(paths, new.parent * paths.shape[1])
            _seek_detour(moves, deltas, parent, (first, end, lo, last), found[s, new.parent])
