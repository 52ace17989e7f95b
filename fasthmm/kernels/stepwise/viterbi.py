"""Viterbi's algorithm with a matrix of logarithms for each step.

    delta[t] = best[t] + emission[t],    best[t + 1, j] = max_i (delta[t, i] + A[t + 1, i, j])

Sums, ties and outsized rows are as in `recursions.viterbi` and `recursions.backtrace`.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, variant
from fasthmm.jit.vector import at, lane, load, local, maximum, peak, splat, store
from fasthmm.kernels.recursions.backtrace import first_best
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.rebase import rebase
from fasthmm.kernels.recursions.records import Forward, Steps
from fasthmm.kernels.recursions.viterbi import OUTSIZED
from fasthmm.kernels.stepwise.products import Matrices, matrix_after, row_times


@functools.cache
def best_deltas(layout: Layout) -> Callable[..., None]:
    """Make the forward pass. A sequence's score is set to all that was taken out of its deltas."""
    lanes, narrow = layout.lanes, layout.narrow
    multiply = row_times(layout, True)

    @kernel
    @variant(*layout)
    def viterbi_stepwise(
        matrices: Matrices, start: Floats, steps: Steps, out: Forward, work: Floats
    ) -> None:
        (table, _, rows, order, bounds), (lattice, _, dropped, carry) = steps, out
        n_states, width = matrices.table.shape[1], lanes if narrow else table.shape[1]
        best = local(lanes, np.float64) if narrow else at(work, 0)
        for s in order:
            dropped[s] = 0.0
            for j in range(0, width, lanes):
                store(best, j, load(start, j, lanes))
            for t in range(bounds[s], bounds[s + 1]):
                emission, delta = at(table, at(rows, t)[0] * width), at(lattice, t * width)
                tops = splat(-math.inf, lanes)
                for j in range(0, width, lanes):
                    sums = load(best, j, lanes) + load(emission, j, lanes)
                    store(delta, j, sums)
                    tops = maximum(tops, sums)
                if OUTSIZED < abs(lane(peak(tops), 0)) < math.inf:
                    for j in range(0, width, lanes):
                        store(work, width + j, load(best, j, lanes))
                    dropped[s] += rebase(at(work, width), emission, delta, width)
                if t + 1 < bounds[s + 1] or len(carry):
                    multiply(delta, matrix_after(matrices, t), best, n_states, width)
        for j in range(0, width if len(carry) else 0, lanes):
            store(carry, j, load(best, j, lanes))

    return viterbi_stepwise


@kernel
def trace_back(matrices: Matrices, steps: Steps, done: Forward, following: int, path: Ints) -> None:
    """Fill `path` (n,), and add its last delta to each score; see `recursions.backtrace`."""
    (_, _, _, order, bounds), (lattice, _, scores, _) = steps, done
    n_states, width = matrices.table.shape[1], lattice.shape[1]
    for s in order:
        state, end = following, bounds[s + 1]
        if following < 0:
            end -= 1
            state = path[end] = first_best(at(lattice, end * width), n_states, 1)
            scores[s] += lattice[end, state]
        for t in range(end - 1, bounds[s] - 1, -1):
            delta, column = at(lattice, t * width), at(matrix_after(matrices, t), state)
            best = -math.inf
            for i in range(n_states):
                score = delta[i] + column[i * n_states]
                state = i if score >= best else state
                best = max(best, score)
            at(path, t)[0] = state
