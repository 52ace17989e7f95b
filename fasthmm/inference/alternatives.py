"""More than one path through a sequence: the n best, and draws from the posterior."""

import heapq

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.algorithms import impossibility
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.driver import summed
from fasthmm.inference.engines import LOGS
from fasthmm.inference.engines.engine import Pass
from fasthmm.inference.scratch import Slot
from fasthmm.kernels.recursions.alternatives import draw_paths, next_detour, trace_before

_DRAW_WORK = 2**24


def best_paths(batch: Batch, n_paths: int) -> tuple[Floats, Ints]:
    """The log-probabilities (m,) and states (m, n) of the best m <= `n_paths` paths of a sequence.

    Every path but Viterbi's is a detour from exactly one better path, at an earlier step than that
    path's own detour. A heap holds the best unused detour of each path found so far.
    """
    transitions, n_steps = batch.transitions, batch.evidence.n_steps
    deltas, carry = np.empty((n_steps, transitions.n_states)), transitions.log_start()
    pieces = batch.pieces(range(1))
    for piece in pieces:
        done, carry = LOGS.deltas(batch, piece, carry, piece.slot)
        deltas[piece.lo : piece.hi] = done.out.lattice[:, : transitions.n_states]
    if deltas[-1].max() + (dropped := summed(pieces).item()) == -np.inf:
        raise impossibility(batch, 0)
    columns = transitions.columns()
    scores: list[float] = []
    paths: list[Ints] = []
    ends: list[int] = []
    detours: list[tuple[float, int, float, int]] = []

    def offer(parent: int, loss: float, code: int) -> None:
        loss, code = next_detour(columns, deltas, paths[parent], ends[parent], loss, code)
        if code >= 0:
            heapq.heappush(detours, (loss - scores[parent], parent, loss, code))

    def accept(score: float, path: Ints, step: int, state: int, end: int) -> None:
        path[step] = state
        trace_before(columns, deltas, step, path)
        scores.append(score)
        paths.append(path)
        ends.append(end)
        offer(len(paths) - 1, -1.0, -1)

    last = int(deltas[-1].argmax())
    accept(deltas[-1, last], np.empty(n_steps, np.int64), n_steps - 1, last, n_steps)
    while detours and len(paths) < n_paths:
        negated, parent, loss, code = heapq.heappop(detours)
        offer(parent, loss, code)
        step, state = divmod(code, transitions.n_states)
        accept(-negated, paths[parent].copy(), step, state, step)
    return np.array(scores) + dropped, np.array(paths)


def sampled_paths(batch: Batch, n_paths: int, generator: np.random.Generator) -> Ints:
    """Draw (n_paths, n) paths of a sequence, by filtering forwards and sampling backwards."""
    transitions = batch.transitions
    paths = np.empty((batch.evidence.n_steps, n_paths), np.int64)
    stretch = max(1, _DRAW_WORK // (n_paths * transitions.n_states))

    def advance(batch: Batch, piece: Piece, start: Floats, slot: Slot) -> tuple[Pass, Floats]:
        done = LOGS.forward(batch, piece, start, slot)
        if piece.scores[0] == -np.inf:
            raise impossibility(batch, 0)
        return done, done.out.carry

    later = np.full(n_paths, -1)
    for done in batch.there_and_back(batch.pieces(range(1)), transitions.log_start(), advance):
        piece, logs = done.piece, done.out.lattice
        for end in range(len(logs), 0, -stretch):
            steps = slice(max(0, end - stretch), end)
            drawn = paths[piece.lo : piece.hi][steps]
            draw_paths(
                transitions.columns(), logs[steps], generator.random(drawn.shape), later, drawn
            )
            later = drawn[0]
    return paths.T
