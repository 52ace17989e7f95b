"""The scaled forward recursion.

    alpha[t] = predicted[t] * (emission[t] * scale[t]),    predicted[t + 1] = alpha[t] @ A

`scale[t]` is a power of two that would normalise a recent alpha. Scaling thus rounds nothing,
runs beside the product instead of before it, and leaves one logarithm for each sequence.

The lattice may be lifted, as `underflow` describes; a start and a carry never are.

A sequence's score is NaN where underflow may have changed it. The kernels return how many are.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, inline, variant
from fasthmm.jit.instructions import prefetch
from fasthmm.jit.tiles import row_product
from fasthmm.jit.vector import any_of, at, lane, load, local, select, splat, store, total
from fasthmm.jit.vector_math import exponent_of, unit_scale
from fasthmm.kernels.recursions.layout import GROUP, LANE_NUMBERS, SLACK, Layout
from fasthmm.kernels.recursions.products import product
from fasthmm.kernels.recursions.records import Chain, Forward, Steps
from fasthmm.kernels.recursions.underflow import (
    COLLAPSE_EXPONENT,
    FAINT,
    any_faint,
    is_doubtful,
    lift_of,
    losing_lanes,
    most_emission,
)

_LN2 = math.log(2)


@inline
def _score(shift: float, exponent: int, mass: float, trusted: bool) -> float:
    return shift + (exponent * _LN2 + math.log(mass)) if trusted else math.nan


@functools.cache
def forward_in_registers(layout: Layout) -> Callable[..., int]:
    """Make the kernel that takes one sequence at a time, for a narrow layout.

    It sets ``work[0, 0]``, if there is one, to 1 where it had to bound a loss.
    """
    # Vectors that hold one number are kept short, to spare registers.
    width, short = layout.lanes, min(layout.lanes, 4)

    @flushing_kernel
    @variant(width)
    def forward(chain: Chain, start: Floats, steps: Steps, out: Forward, work: Floats) -> int:
        (matrix, n_states, fade_level), (lattice, scales, scores, carry) = chain, out
        table, shifts, rows, order, bounds = steps
        n_untrusted, guarded = 0, fade_level > 0.0
        lift, drop = lift_of(fade_level), 1.0 / lift_of(fade_level)
        for s in order:
            predicted = load(start, 0, width)
            scale, mass = splat(lift, short), splat(1.0, short)
            shift, exponent, lowest, at_risk = 0.0, exponent_of(lift), 0, False
            doubt, doubting = splat(0.0, width), False
            for t in range(bounds[s], bounds[s + 1]):
                row = at(rows, t)[0]
                emission = load(table, row * width, width)
                alpha = predicted * (emission * lane(scale, 0))
                if len(lattice):
                    store(lattice, t * width, alpha)
                    at(scales, t)[0] = lane(scale, 0)
                following = row_product(alpha, matrix, False)
                if (
                    guarded
                    and not doubting
                    and any_of(losing_lanes(predicted, emission, alpha, fade_level))
                ):
                    doubting = any_faint(following * drop, load(LANE_NUMBERS, 0, width), n_states)
                if doubting:
                    doubt = doubt * most_emission(emission) * lane(scale, 0)
                    at_risk |= len(carry) > 0 or lift > 1.0 or is_doubtful(doubt, alpha)
                    doubt = row_product(doubt, matrix, False) + select(following < FAINT, 1.0, 0.0)
                predicted = following
                exponent -= exponent_of(lane(scale, 0))
                # A step behind, the scale never holds up the next product.
                scale = unit_scale(mass * scale)
                mass = splat(lane(total(alpha), 0), short)
                if lift > 1.0:
                    mass = mass * drop
                    scale = unit_scale(mass)
                lowest = min(lowest, exponent_of(abs(lane(mass, 0))))
                if len(shifts):
                    shift += at(shifts, row)[0]
            if doubting and len(work):
                work[0, 0] = 1.0
            trusted = lowest >= COLLAPSE_EXPONENT and not at_risk
            n_untrusted += not trusted
            scale = unit_scale(mass)
            if len(carry):
                store(carry, 0, predicted * lane(scale, 0) * drop)
            rest = 1.0 if len(carry) else lane(mass * scale, 0)
            scores[s] = _score(shift, exponent - exponent_of(lane(scale, 0)), rest, trusted)
        return n_untrusted

    return forward


@functools.cache
def forward_in_groups(layout: Layout) -> Callable[..., int]:
    """Make the kernel that advances a group of sequences together, a matrix product a step."""
    lanes = layout.lanes
    multiply = product(layout, False)

    @flushing_kernel
    @variant(*layout)
    def forward_group(chain: Chain, start: Floats, steps: Steps, out: Forward, work: Floats) -> int:
        (matrix, n_states, fade_level), (lattice, scales, scores, carry) = chain, out
        table, shifts, rows, order, bounds = steps
        width = table.shape[1]
        predicted, alphas = at(work, 0), at(work, (GROUP + SLACK) * width)
        firsts, lengths = local(GROUP, np.int64), local(GROUP, np.int64)
        exponents, lowest = local(GROUP, np.int64), local(GROUP, np.int64)
        masses, shifted = local(GROUP, np.float64), local(GROUP, np.float64)
        fading = local(GROUP, np.int64)
        n_untrusted, drop = 0, 1.0 / lift_of(fade_level)
        for head in range(0, len(order), GROUP):
            n_members = active = min(GROUP, len(order) - head)
            for g in range(active):
                firsts[g] = bounds[order[head + g]]
                lengths[g] = bounds[order[head + g] + 1] - firsts[g]
                exponents[g], lowest[g], masses[g], shifted[g] = 0, 0, drop, 0.0
                own = g * width if len(start) > width else 0
                for j in range(0, width, lanes):
                    store(predicted, g * width + j, load(start, own + j, lanes))
            for step in range(lengths[0]):
                for g in range(active):
                    t = firsts[g] + step
                    row = at(rows, t)[0]
                    scale = unit_scale(splat(masses[g], lanes))
                    mass = splat(0.0, lanes)
                    fading[g] = 0
                    upcoming = at(rows, min(t + 1, len(rows) - 1))[0] * width
                    for j in range(0, width, lanes):
                        prefetch(table, upcoming + j)
                        before = load(predicted, g * width + j, lanes)
                        emission = load(table, row * width + j, lanes)
                        alpha = before * (emission * scale)
                        store(alphas, g * width + j, alpha)
                        mass += alpha
                        if len(lattice):
                            store(lattice, t * lattice.shape[1] + j, alpha)
                            prefetch(lattice, (t + 1) * lattice.shape[1] + j)
                        if fade_level:
                            fading[g] |= any_of(losing_lanes(before, emission, alpha, fade_level))
                    if len(lattice):
                        at(scales, t)[0] = lane(scale, 0)
                    masses[g] = abs(lane(total(mass), 0)) * drop
                    exponents[g] += exponent_of(masses[g])
                    lowest[g] = min(lowest[g], exponent_of(masses[g]))
                    shifted[g] += at(shifts, row)[0] if len(shifts) else 0.0
                while active and lengths[active - 1] == step + 1 and not len(carry):
                    active -= 1
                multiply(matrix, alphas, predicted, active, n_states, width, step)
                for g in range(active if fade_level else 0):
                    for j in range(0, width if fading[g] else 0, lanes):
                        states = load(LANE_NUMBERS, 0, lanes) + j
                        following = load(predicted, g * width + j, lanes) * drop
                        if any_faint(following, states, n_states):
                            lowest[g] = COLLAPSE_EXPONENT - 1
            for g in range(n_members):
                scale = unit_scale(splat(masses[g], lanes))
                for j in range(g * width, min((g + 1) * width, len(carry)), lanes):
                    store(carry, j, load(predicted, j, lanes) * scale * drop)
                trusted = lowest[g] >= COLLAPSE_EXPONENT
                n_untrusted += not trusted
                rest = 1.0 if len(carry) else masses[g] * lane(scale, 0)
                scores[order[head + g]] = _score(shifted[g], exponents[g], rest, trusted)
        return n_untrusted

    return forward_group
