"""The scaled recursions of `recursions.forward` and `recursions.backward`, with a matrix a step.

    alpha[t] = predicted[t] * (emission[t] * scale[t]),    predicted[t + 1] = alpha[t] @ A[t + 1]
    beta[t] = A[t + 1] @ message[t + 1],    message[t] = emission[t] * scale[t] * beta[t]

No bound on the transitions is known, so every prediction is watched. A sequence is trusted if none
is faint but those of states that nothing leads to; see `underflow`. A transition that underflowed
is -0.0, as an emission is.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, subroutine, variant
from fasthmm.jit.vector import (
    Pointer,
    any_of,
    at,
    fma,
    has_bits,
    lane,
    load,
    local,
    select,
    splat,
    store,
    total,
)
from fasthmm.jit.vector_math import exponent_of, unit_scale
from fasthmm.kernels.recursions.layout import LANE_NUMBERS, Layout
from fasthmm.kernels.recursions.records import Backward, Forward, Steps
from fasthmm.kernels.recursions.underflow import COLLAPSE_EXPONENT, FAINT, any_faint
from fasthmm.kernels.stepwise.products import Matrices, matrix_after, row_times, times_column

_LN2 = math.log(2)


@subroutine
def _any_lost(possible: Pointer, matrix: Pointer, predicted: Pointer, n_states: int) -> bool:
    """Whether a `possible` state leads to one whose prediction is faint."""
    for j in range(n_states):
        for i in range(n_states if predicted[j] < FAINT else 0):
            if possible[i] > 0.0 and any_of(has_bits(splat(matrix[i * n_states + j], 2))):
                return True
    return False


@functools.cache
def scaled_forward(layout: Layout) -> Callable[..., int]:
    """Make the kernel, which returns how many scores it left NaN, as not to be trusted."""
    lanes, narrow = layout.lanes, layout.narrow
    multiply = row_times(layout, False)

    @flushing_kernel
    @variant(*layout)
    def forward_stepwise(
        matrices: Matrices, start: Floats, steps: Steps, out: Forward, work: Floats
    ) -> int:
        (table, shifts, rows, order, bounds), (lattice, scales, scores, carry) = steps, out
        n_states, width = matrices.table.shape[1], lanes if narrow else table.shape[1]
        # Narrow rows on the stack stay in registers, as long as no subroutine sees them.
        predicted = local(lanes, np.float64) if narrow else at(work, 0)
        alpha = local(lanes, np.float64) if narrow else at(work, width)
        possible, suspect = at(work, 2 * width), at(work, 3 * width)
        n_untrusted = 0
        for s in order:
            for j in range(0, width, lanes):
                store(predicted, j, load(start, j, lanes))
            scale, mass = splat(1.0, lanes), splat(1.0, lanes)
            shift, exponent, trusted, end = 0.0, 0, True, bounds[s + 1]
            for t in range(bounds[s], end):
                row, mass = at(rows, t)[0], splat(-0.0, lanes)
                for j in range(0, width, lanes):
                    before = load(predicted, j, lanes)
                    emission = load(table, row * width + j, lanes)
                    weighted = before * (emission * scale)
                    store(alpha, j, weighted)
                    store(possible, j, select(has_bits(before) & has_bits(emission), 1.0, 0.0))
                    mass += weighted
                    if len(lattice):
                        store(lattice, t * width + j, weighted)
                if len(lattice):
                    at(scales, t)[0] = lane(scale, 0)
                if len(shifts):
                    shift += at(shifts, row)[0]
                mass = total(mass)
                scale, size = unit_scale(mass), exponent_of(abs(lane(mass, 0)))
                exponent += size
                trusted = size >= COLLAPSE_EXPONENT
                if not trusted or (t + 1 == end and not len(carry)):
                    break
                matrix, faint = matrix_after(matrices, t), False
                multiply(alpha, matrix, predicted, n_states, width)
                for j in range(0, width, lanes):
                    states = load(LANE_NUMBERS, 0, lanes) + j
                    faint |= any_faint(load(predicted, j, lanes), states, n_states)
                if faint:
                    for j in range(0, width, lanes):
                        store(suspect, j, load(predicted, j, lanes))
                    if _any_lost(possible, matrix, suspect, n_states):
                        trusted = False
                        break
            for j in range(0, width if len(carry) else 0, lanes):
                store(carry, j, load(predicted, j, lanes) * scale)
            rest = 0.0 if len(carry) else math.log(lane(mass * scale, 0))
            scores[s] = shift + (exponent * _LN2 + rest) if trusted else math.nan
            n_untrusted += not trusted
        return n_untrusted

    return forward_stepwise


@functools.cache
def scaled_backward(layout: Layout) -> Callable[..., None]:
    """Make the kernel that finishes a trusted forward pass. `later` is a message."""
    lanes, narrow = layout.lanes, layout.narrow
    multiply = times_column(layout)

    @flushing_kernel
    @variant(*layout)
    def backward_stepwise(
        matrices: Matrices, steps: Steps, done: Forward, out: Backward, work: Floats
    ) -> None:
        (table, _, rows, order, bounds), (lattice, scales, _, _) = steps, done
        weights, later, posteriors, onward = out
        n_states, width = matrices.table.shape[1], lanes if narrow else table.shape[1]
        message = local(lanes, np.float64) if narrow else at(work, 0)
        beta = local(lanes, np.float64) if narrow else at(work, width)
        for s in order:
            weight, last = weights[s] if len(weights) else 1.0, bounds[s + 1] - 1
            for j in range(0, width, lanes):
                store(message, j, load(later, j, lanes) if len(later) else splat(0.0, lanes))
                store(beta, j, splat(1.0, lanes))
            for t in range(last, bounds[s] - 1, -1):
                if t < last or len(later):
                    multiply(matrix_after(matrices, t), n_states, message, beta, n_states, width)
                alphas, emissions = at(lattice, t * width), at(table, at(rows, t)[0] * width)
                mass = splat(-0.0, lanes)
                for j in range(0, width, lanes):
                    mass += load(alphas, j, lanes) * load(beta, j, lanes)
                factor, scale = weight / lane(total(mass), 0), at(scales, t)[0]
                for j in range(0, width, lanes):
                    alpha = load(alphas, j, lanes)
                    # Adding 0 turns the -0.0 of an emission that underflowed into 0.0.
                    store(posteriors, t * width + j, fma(alpha * load(beta, j, lanes), factor, 0.0))
                    if len(onward):
                        store(onward, t * width + j, load(message, j, lanes) * factor)
                    emission = select(alpha > 0.0, load(emissions, j, lanes) * scale, 0.0)
                    store(message, j, emission * load(beta, j, lanes))

    return backward_stepwise
