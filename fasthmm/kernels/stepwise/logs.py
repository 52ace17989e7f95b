"""The recursions of `recursions.log_forward` and `recursions.log_smooth`, with a matrix a step.

    alpha[t] = predicted[t] + emission[t],    predicted[t + 1] = log(exp(alpha[t]) @ exp(A[t + 1]))
    posterior[t] = shares[t] @ posterior[t + 1]

The matrices are logarithms, and `log_row_times` describes the shares. `work` is (2 + K, width).
"""

import functools
import math
from collections.abc import Callable

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, variant
from fasthmm.jit.vector import at
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.log_step import log_step
from fasthmm.kernels.recursions.records import Backward, Forward, Steps
from fasthmm.kernels.stepwise.products import Matrices, log_row_times, matrix_after, times_column


@functools.cache
def forward_in_logs(layout: Layout) -> Callable[..., None]:
    """Make the forward kernel, which with `reverse` finds log beta.

    The matrices are then transposed, and if there is a carry they begin with the move into step 0.
    """
    absorb, exponentiate, _, _ = log_step(layout)
    predict = log_row_times(layout)

    @flushing_kernel
    @variant(*layout)
    def log_forward_stepwise(
        matrices: Matrices, start: Floats, steps: Steps, out: Forward, work: Floats, reverse: bool
    ) -> None:
        (table, _, rows, order, bounds), (lattice, offsets, scores, carry) = steps, out
        n_states, width = matrices.table.shape[1], table.shape[1]
        predicted, logs, shares = at(work, 0), at(work, width), at(work, 2 * width)
        lag = int(reverse and not len(carry))
        for s in order:
            for j in range(width):
                predicted[j] = start[j]
            offset, length = 0.0, bounds[s + 1] - bounds[s]
            for step in range(length):
                t = bounds[s + 1] - 1 - step if reverse else bounds[s] + step
                shift = absorb(predicted, at(table, rows[t] * width), logs, width)
                if len(lattice):
                    offsets[t] = offset if reverse else offset + shift
                    for j in range(width):
                        lattice[t, j] = predicted[j] if reverse else logs[j]
                offset += shift
                if step + 1 < length or len(carry):
                    matrix = matrix_after(matrices, t - lag)
                    predict(logs, matrix, predicted, shares, n_states, width)
                else:
                    offset += math.log(exponentiate(logs, shares, width))
            scores[s] = offset
        for j in range(len(carry)):
            carry[j] = predicted[j]

    return log_forward_stepwise


@functools.cache
def smooth_in_logs(layout: Layout) -> Callable[..., None]:
    """Make the kernel that finishes that pass. `later` is a posterior.

    If there is an `onward`, it leaves the factors of the moves as the scaled kernel does, with
    `shares` (n, K, width) for matrices. An impossible sequence gets zeros.
    """
    exponentiate = log_step(layout).exponentiate
    predict, multiply = log_row_times(layout), times_column(layout)

    @flushing_kernel
    @variant(*layout)
    def log_smooth_stepwise(
        matrices: Matrices, steps: Steps, done: Forward, out: Backward, shares: Floats, work: Floats
    ) -> None:
        (_, _, _, order, bounds), (lattice, _, scores, _) = steps, done
        weights, later, posteriors, onward = out
        n_states, width = matrices.table.shape[1], posteriors.shape[1]
        for s in order:
            weight = 0.0 if scores[s] == -math.inf else weights[s] if len(weights) else 1.0
            following = at(later, 0)
            for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
                logs, posterior = at(lattice, t * width), at(posteriors, t * width)
                goes_on = t + 1 < bounds[s + 1] or len(later) > 0
                if goes_on:
                    kept = at(shares, t * n_states * width) if len(onward) else at(work, width)
                    predict(logs, matrix_after(matrices, t), at(work, 0), kept, n_states, width)
                    multiply(kept, width, following, posterior, n_states, width)
                else:
                    exponentiate(logs, posterior, width)
                mass = 0.0
                for j in range(n_states):
                    mass += posterior[j]
                factor = weight / mass if mass else 0.0
                for j in range(width):
                    posterior[j] = posterior[j] * factor + 0.0 if j < n_states else 0.0
                for j in range(width if len(onward) else 0):
                    logs[j], onward[t, j] = 1.0, following[j] if goes_on else 0.0
                following = posterior

    return log_smooth_stepwise
