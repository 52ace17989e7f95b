"""Filtering and fixed-lag smoothing of a stream that has a matrix for each step.

`state` is (`state_rows`, width), and begins as that of `recursions.online` does. A step's matrix
arrives with the step, so after the first the row `PREDICTION` holds the logarithms of the filter.
The ring keeps the shares, which `log_row_times` describes, of the latest moves.
"""

import functools
import math

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import flushing_kernel, inline, variant
from fasthmm.jit.vector import Pointer, at
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.log_step import log_step
from fasthmm.kernels.recursions.online import PREDICTION, SCORE, OnlineKernels
from fasthmm.kernels.stepwise.products import Matrices, log_row_times, matrix_after, times_column

_SCRATCH = SCORE + 1
_RING = _SCRATCH + 2


def state_rows(n_states: int, lag: int) -> int:
    """The rows of a stream's state."""
    return _RING + (lag + 1) * n_states


@inline
def _shares_into(state: Floats, step: int, n_states: int) -> Pointer:
    first = _RING + step * n_states % (len(state) - _RING)
    return at(state, first * state.shape[1])


@functools.cache
def stepwise_online_kernels(layout: Layout) -> OnlineKernels:
    """Make the kernels for `layout`."""
    absorb, exponentiate, _, _ = log_step(layout)
    predict, multiply = log_row_times(layout), times_column(layout)

    @flushing_kernel
    @variant(*layout)
    def smooth_window_stepwise(
        n_states: int, state: Floats, now: int, depth: int, out: Floats
    ) -> None:
        """Smooth the `depth` steps up to `now`, and fill `out` (m, K) with the oldest m of them."""
        width = state.shape[1]
        posterior, later = at(state, _SCRATCH * width), at(state, (_SCRATCH + 1) * width)
        exponentiate(at(state, PREDICTION * width), posterior, width)
        for age in range(depth):
            if age:
                posterior, later = later, posterior
                shares = _shares_into(state, now - age + 1, n_states)
                multiply(shares, width, later, posterior, n_states, width)
            if depth - 1 - age < len(out):
                mass = 0.0
                for k in range(n_states):
                    mass += posterior[k]
                for k in range(n_states):
                    out[depth - 1 - age, k] = posterior[k] / mass

    @flushing_kernel
    @variant(*layout)
    def take_steps_stepwise(
        matrices: Matrices, table: Floats, rows: Ints, n_seen: int, state: Floats, out: Floats
    ) -> int:
        """Take in the steps `rows`, whose `matrices` are the logarithms of the moves into them.

        Fill `out` (m, K) with the posteriors that become final, and return the first of the steps
        that is impossible, or -1.
        """
        n_states, width = matrices.table.shape[1], state.shape[1]
        logs, predicted = at(state, PREDICTION * width), at(state, _SCRATCH * width)
        n_slots = (len(state) - _RING) // n_states
        for t in range(len(rows)):
            if n_seen + t:
                shares = _shares_into(state, n_seen + t, n_states)
                predict(logs, matrix_after(matrices, t), predicted, shares, n_states, width)
            else:
                for k in range(width):
                    predicted[k] = logs[k]
            shift = absorb(predicted, at(table, rows[t] * width), logs, width)
            if shift == -math.inf:
                return t
            state[SCORE, 0] += shift
            state[SCORE, 1] = exponentiate(logs, predicted, width)
            row = t - (len(rows) - len(out))
            if row >= 0:
                smooth_window_stepwise(n_states, state, n_seen + t, n_slots, out[row : row + 1])
        return -1

    return OnlineKernels(take_steps_stepwise, smooth_window_stepwise)
