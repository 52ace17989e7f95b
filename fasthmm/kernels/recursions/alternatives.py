"""Paths other than the best: the next best ones, and draws from the posterior.

`columns` is (starts, sources, log values) of the transitions into each state.
"""

import math

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel
from fasthmm.jit.vector import at
from fasthmm.kernels.recursions.backtrace import sparse_predecessor
from fasthmm.kernels.recursions.log_step import column_log_sum
from fasthmm.kernels.recursions.products import Matrix


@kernel
def trace_before(columns: Matrix, deltas: Floats, step: int, path: Ints) -> None:
    """Fill ``path[:step]`` with the best way into ``path[step]``, given Viterbi's `deltas`."""
    for t in range(step - 1, -1, -1):
        path[t] = sparse_predecessor(at(deltas, t * deltas.shape[1]), columns, path[t + 1], 0)


@kernel
def next_detour(
    columns: Matrix, deltas: Floats, path: Ints, end: int, loss: float, code: int
) -> tuple[float, int]:
    """Find the detour from `path` that comes next after (loss, code), or (inf, -1).

    A detour takes another state at one step before `end`, keeps what follows, and reaches that
    state in the best way. Its code is ``step * K + state``, and it costs its loss in score.
    """
    starts, sources, values = columns
    n_states = len(starts) - 1
    found = math.inf, -1
    for t in range(end):
        last = t == len(path) - 1
        first, stop = (0, n_states) if last else (starts[path[t + 1]], starts[path[t + 1] + 1])
        best = -math.inf
        for k in range(first, stop):
            best = max(best, deltas[t, k] if last else deltas[t, sources[k]] + values[k])
        for k in range(first, stop):
            state = k if last else sources[k]
            score = deltas[t, state] if last else deltas[t, state] + values[k]
            detour = best - score, t * n_states + state
            if state != path[t] and score > -math.inf and (loss, code) < detour < found:
                found = detour
    return found


@kernel
def draw_paths(columns: Matrix, logs: Floats, uniforms: Floats, later: Ints, paths: Ints) -> None:
    """Draw `paths` (n, n_paths) backwards through the filter's `logs` (n, stride).

    `later` (n_paths,) holds each path's state after the last step, or -1 where the sequence ends.
    """
    starts, sources, values = columns
    n_states = len(starts) - 1
    for t in range(len(logs) - 1, -1, -1):
        row = at(logs, t * logs.shape[1])
        for p in range(paths.shape[1]):
            following = later[p] if t == len(logs) - 1 else paths[t + 1, p]
            if following < 0:
                first, stop, log_mass, mass = 0, n_states, 0.0, 0.0
                for k in range(n_states):
                    mass += math.exp(row[k])
            else:
                first, stop = starts[following], starts[following + 1]
                log_mass, mass = column_log_sum(row, columns, following), 1.0
            left = uniforms[t, p] * mass
            for k in range(first, stop):
                state = k if following < 0 else sources[k]
                share = math.exp(row[state] + (0.0 if following < 0 else values[k]) - log_mass)
                if share > 0.0:
                    paths[t, p] = state
                    left -= share
                    if left < 0.0:
                        break
