"""The scaled recursions with a sequence in each lane; see `lanes`, `forward` and `backward`."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, inline, variant
from fasthmm.jit.gather import LANES, load_states, store_states
from fasthmm.jit.vector import (
    Pointer,
    at,
    fma,
    has_bits,
    lane,
    load,
    local,
    maximum,
    select,
    splat,
    store,
    total,
)
from fasthmm.jit.vector_math import exponents, log, unit_scale
from fasthmm.kernels.recursions.lanes import (
    add_lane_products,
    enter_group,
    lane_product,
    states_used,
)
from fasthmm.kernels.recursions.records import Backward, Chain, Steps
from fasthmm.kernels.recursions.underflow import (
    COLLAPSE_EXPONENT,
    FAINT,
    LIFT,
    LIFTED,
    boost_for,
    lift_of,
    losing_lanes,
)

_LN2 = math.log(2)
#: `smooth_lanes` needs this many (longest * width, LANES) arrays as `work`.
LATTICES = 2


def _group_forward(width: int, keep: bool) -> Callable[..., int]:
    """Make the forward pass of one group, which returns how many of its scores are NaN.

    With `keep`, each step leaves alpha and then the emissions in `work`, scaled unless lifted.
    """
    multiply = lane_product(width, tropical=False, backward=False)
    size = width * LANES

    @inline
    @variant(width, keep)
    def forward_group(
        chain: Chain, start: Floats, steps: Steps, group: Any, scores: Floats, work: Pointer
    ) -> int:
        (columns, n_states, fade_level), (table, shifts, rows, _, _) = chain, steps
        members, firsts, lasts, lengths, longest = group
        offsets, shifted = local(LANES, np.int64), local(LANES, np.float64)
        predicted, current = local(size, np.float64), local(size, np.float64)
        used = states_used(width, n_states)
        for j in range(used):
            store(predicted, j * LANES, splat(start[j], LANES))
        store(shifted, 0, splat(0.0, LANES))
        lift, drop = lift_of(fade_level), 1.0 / lift_of(fade_level)
        scale, rest, exponent = splat(lift, LANES), splat(1.0, LANES), splat(0.0, LANES)
        at_risk = rest < 0.0
        for step in range(longest):
            alpha = at(work, LATTICES * step * size) if keep else current
            live, fading, mass = load(lengths, 0, LANES) > step, rest < 0.0, splat(0.0, LANES)
            for g in range(LANES):
                offsets[g] = at(rows, min(firsts[g] + step, lasts[g]))[0] * width
            for g in range(LANES if len(shifts) else 0):
                if firsts[g] + step <= lasts[g]:
                    shifted[g] += at(shifts, np.uint64(offsets[g]) // np.uint64(width))[0]
            for j in range(0, used, 2):
                pair = load_states(table, offsets, j)
                for k in range(2):
                    emission = pair[1] if k else pair[0]
                    before = load(predicted, (j + k) * LANES, LANES)
                    weighted = before * (emission * scale)
                    store(alpha, (j + k) * LANES, weighted)
                    mass += weighted
                    if keep:
                        kept = emission if lift > 1.0 else emission * scale
                        store(alpha, size + (j + k) * LANES, kept)
                    if fade_level > 0.0:
                        fading = fading | losing_lanes(before, emission, weighted, fade_level)
            mass = mass * drop
            scale = unit_scale(mass)
            size_of_mass = exponents(mass)
            exponent += select(live, size_of_mass, 0.0)
            rest = select(live, mass * scale, rest)
            at_risk = at_risk | (live & (size_of_mass < COLLAPSE_EXPONENT))
            if step + 1 < longest:
                multiply(at(columns, 0), alpha, predicted, n_states)
                for j in range(n_states if fade_level > 0.0 else 0):
                    at_risk = at_risk | (
                        live & fading & (load(predicted, j * LANES, LANES) < FAINT * lift)
                    )
        results = load(shifted, 0, LANES) + (exponent * _LN2 + log(rest))
        store(shifted, 0, select(at_risk, math.nan, results))
        n_untrusted = 0
        for g in range(len(members)):
            at(scores, members[g])[0] = shifted[g]
            n_untrusted += shifted[g] != shifted[g]
        return n_untrusted

    return forward_group


@functools.cache
def score_in_lanes(width: int) -> Callable[..., int]:
    """Make the kernel that fills `scores`, and returns how many are NaN."""
    forward = _group_forward(width, keep=False)

    @flushing_kernel
    @variant(width)
    def score_lanes(chain: Chain, start: Floats, steps: Steps, scores: Floats) -> int:
        order, bounds = steps.order, steps.bounds
        firsts, lasts = local(LANES, np.int64), local(LANES, np.int64)
        lengths, n_untrusted = local(LANES, np.float64), 0
        for head in range(0, len(order), LANES):
            longest = enter_group(order, head, bounds, firsts, lasts, lengths)
            group = order[head : head + LANES], firsts, lasts, lengths, longest
            n_untrusted += forward(chain, start, steps, group, scores, lengths)
        return n_untrusted

    return score_lanes


@inline
def _step_back_lifted(
    alpha: Pointer, size: int, beta: Pointer, message: Pointer, used: int, mass: Any, weight: Any
) -> None:
    """Leave a step's factors of the moves in its lattices, and its message; see `backward`."""
    largest = splat(0.0, LANES)
    for j in range(0, used * LANES, LANES):
        largest = maximum(largest, load(message, j, LANES))
    share, boost = select(mass > 0.0, 1.0 / mass, 0.0), boost_for(largest)
    for j in range(0, used * LANES, LANES):
        weighted = load(alpha, j, LANES)
        emission = select(weighted > 0.0, load(alpha, size + j, LANES) * (share * LIFT), 0.0)
        store(alpha, j, weighted * (share * boost))
        store(alpha, size + j, load(message, j, LANES) * (weight / boost))
        store(message, j, emission * load(beta, j, LANES))


@functools.cache
def smooth_in_lanes(width: int) -> Callable[..., int]:
    """Make the kernel that does as `score_in_lanes`, and also fills the posteriors.

    In place of `onward` it takes (width, width) sums, and adds the expected moves less their factor
    A. A sequence whose score is NaN gets posteriors of 0 and adds nothing.
    """
    forward = _group_forward(width, keep=True)
    multiply = lane_product(width, tropical=False, backward=True)
    size, n_sums = width * LANES, width * width * LANES

    @flushing_kernel
    @variant(width)
    def smooth_lanes(
        chain: Chain, start: Floats, steps: Steps, scores: Floats, out: Backward, work: Floats
    ) -> int:
        (columns, n_states, fade_level), (_, _, _, order, bounds) = chain, steps
        weights, _, posteriors, products = out
        firsts, lasts = local(LANES, np.int64), local(LANES, np.int64)
        lengths, factors = local(LANES, np.float64), local(LANES, np.float64)
        beta, message = local(size, np.float64), local(size, np.float64)
        offsets, sums = local(LANES, np.int64), local(n_sums, np.float64)
        used = states_used(width, n_states)
        nothing, n_untrusted = splat(0.0, LANES), 0
        for k in range(used * used):
            store(sums, k * LANES, nothing)
        for head in range(0, len(order), LANES):
            longest = enter_group(order, head, bounds, firsts, lasts, lengths)
            members = order[head : head + LANES]
            group = members, firsts, lasts, lengths, longest
            n_untrusted += forward(chain, start, steps, group, scores, at(work, 0))
            store(factors, 0, nothing)
            for g in range(len(members)):
                if not math.isnan(scores[members[g]]):
                    factors[g] = weights[members[g]] if len(weights) else 1.0
            for j in range(used):
                store(message, j * LANES, nothing)
                store(beta, j * LANES, nothing)
            for step in range(longest - 1, -1, -1):
                alpha = at(work, LATTICES * step * size)
                if step + 1 < longest:
                    multiply(at(columns, 0), message, beta, n_states)
                # A lane's beta is 0 until its last step, where this makes it 1.
                weight = load(factors, 0, LANES)
                ending = select((load(lengths, 0, LANES) == step + 1) & has_bits(weight), 1.0, 0.0)
                mass = nothing
                for j in range(used):
                    store(beta, j * LANES, load(beta, j * LANES, LANES) + ending)
                    mass = fma(load(alpha, j * LANES, LANES), load(beta, j * LANES, LANES), mass)
                factor = select(mass > 0.0, weight / mass, 0.0)
                for g in range(LANES):
                    offsets[g] = min(firsts[g] + step, lasts[g]) * width
                for j in range(0, used * LANES, 2 * LANES):
                    first = load(alpha, j, LANES) * load(beta, j, LANES)
                    second = load(alpha, j + LANES, LANES) * load(beta, j + LANES, LANES)
                    first, second = fma(first, factor, 0.0), fma(second, factor, 0.0)
                    store_states(posteriors, offsets, j // LANES, first, second)
                for j in range(used, width, 2):
                    store_states(posteriors, offsets, j, nothing, nothing)
                if fade_level == LIFTED:
                    _step_back_lifted(alpha, size, beta, message, used, mass, weight)
                    continue
                # The scaled emissions are used up here, and make room for the onward weights.
                for j in range(0, used * LANES, LANES):
                    emission = select(
                        load(alpha, j, LANES) > 0.0, load(alpha, size + j, LANES), 0.0
                    )
                    store(alpha, size + j, load(message, j, LANES) * factor)
                    store(message, j, emission * load(beta, j, LANES))
            if len(products):
                onward = at(work, size)
                add_lane_products(at(work, 0), onward, longest - 1, LATTICES * size, used, sums)
        for i in range(used if len(products) else 0):
            for j in range(used):
                products[i, j] += lane(total(load(sums, (i * used + j) * LANES, LANES)), 0)
        return n_untrusted

    return smooth_lanes
