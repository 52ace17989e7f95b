"""Paths drawn from the posterior, by filtering forwards and sampling backwards.

P(state i at t | state j at t + 1) is in proportion to filter[t, i] * A[i, j].
"""

import math

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints
from fasthmm.jit import inline, kernel
from fasthmm.jit.vector import Pointer, at
from fasthmm.kernels.recursions.detours import columns_after
from fasthmm.kernels.recursions.log_step import column_log_sum
from fasthmm.kernels.recursions.products import Matrix


@inline
def _draw_last(logs: Pointer, n_states: int, uniforms: Pointer, shares: Pointer, out: Ints) -> None:
    """Draw each path's state from the filter alone."""
    mass = 0.0
    for k in range(n_states):
        shares[k] = math.exp(logs[k])
        mass += shares[k]
    for p in range(len(out)):
        out[p], left = -1, uniforms[p] * mass
        for k in range(n_states):
            if shares[k] > 0.0 and left >= 0.0:
                out[p], left = k, left - shares[k]


@kernel
def draw_paths(
    moves: Matrix, logs: Floats, ends: Bools, uniforms: Floats, later: Ints, paths: Ints
) -> None:
    """Draw `paths` (n, n_paths) backwards through the filter's `logs` (n, stride).

    `ends` (n,) marks the last step of each sequence, and `later` (n_paths,) has each path's state
    after step n - 1. `columns_after` describes `moves`. An impossible sequence gets -1.
    """
    n_states, n_moves = len(moves[0]) - 1, len(moves[1])
    # Paths that are in one state share its column, which is worked out only as far as they need.
    shares, log_masses = np.empty(max(n_moves, n_states)), np.empty(n_states)
    n_known = np.empty(n_states, np.int64)
    for t in range(len(logs) - 1, -1, -1):
        row, columns = at(logs, t * logs.shape[1]), columns_after(moves, t)
        starts, sources, values = columns
        if ends[t]:
            _draw_last(row, n_states, at(uniforms, t * paths.shape[1]), at(shares, 0), paths[t])
            continue
        for j in range(n_states):
            n_known[j] = 0
        for p in range(paths.shape[1]):
            j = later[p] if t == len(logs) - 1 else paths[t + 1, p]
            paths[t, p], left = -1, uniforms[t, p]
            if j < 0:
                continue
            if not n_known[j]:
                log_masses[j] = column_log_sum(row, columns, j)
            for k in range(starts[j], starts[j + 1]):
                if k - starts[j] == n_known[j]:
                    shares[k] = math.exp(row[sources[k]] + values[k] - log_masses[j])
                    n_known[j] += 1
                if shares[k] > 0.0:
                    paths[t, p], left = sources[k], left - shares[k]
                    if left < 0.0:
                        break
