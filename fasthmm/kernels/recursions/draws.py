"""Paths drawn from the posterior, by filtering forwards and sampling backwards.

P(state i at t | state j at t + 1) is in proportion to filter[t, i] * A[i, j].
"""

import math

from fasthmm.arrays import Bools, Floats, Ints
from fasthmm.jit import kernel
from fasthmm.jit.vector import at
from fasthmm.kernels.recursions.detours import columns_after
from fasthmm.kernels.recursions.log_step import column_log_sum
from fasthmm.kernels.recursions.products import Matrix


@kernel
def draw_paths(
    moves: Matrix, logs: Floats, ends: Bools, uniforms: Floats, later: Ints, paths: Ints
) -> None:
    """Draw `paths` (n, n_paths) backwards through the filter's `logs` (n, stride).

    `ends` (n,) marks the last step of each sequence, and `later` (n_paths,) has each path's state
    after step n - 1. `columns_after` describes `moves`. An impossible sequence gets -1.
    """
    n_states = len(moves[0]) - 1
    for t in range(len(logs) - 1, -1, -1):
        row, columns = at(logs, t * logs.shape[1]), columns_after(moves, t)
        starts, sources, values = columns
        for p in range(paths.shape[1]):
            following = -1 if ends[t] else later[p] if t == len(logs) - 1 else paths[t + 1, p]
            paths[t, p] = -1
            if ends[t]:
                first, stop, log_mass, mass = 0, n_states, 0.0, 0.0
                for k in range(n_states):
                    mass += math.exp(row[k])
            elif following >= 0:
                first, stop = starts[following], starts[following + 1]
                log_mass, mass = column_log_sum(row, columns, following), 1.0
            else:
                continue
            left = uniforms[t, p] * mass
            for k in range(first, stop):
                state = k if ends[t] else sources[k]
                share = math.exp(row[state] + (0.0 if ends[t] else values[k]) - log_mass)
                if share > 0.0:
                    paths[t, p] = state
                    left -= share
                    if left < 0.0:
                        break
