"""The scaled backward recursion over the lattice of `forward`, with a stretch in each lane.

A lane's first message comes from a run over the `margin` steps that follow its stretch. If that
does not agree with what the next lane finds there in the end, the lanes run again with the latter.
"""

import functools
from collections.abc import Callable

import numpy as np

from fasthmm.jit import flushing_kernel, inline, subroutine, variant
from fasthmm.jit.gather import LANES, load_states, store_states
from fasthmm.jit.instructions import prefetch
from fasthmm.jit.vector import (
    Pointer,
    Vector,
    at,
    fma,
    lane,
    load,
    local,
    maximum,
    select,
    splat,
    store,
    total,
)
from fasthmm.kernels.recursions.lanes import add_lane_products, lane_product, states_used
from fasthmm.kernels.recursions.records import Backward, Chain, Forward, Steps
from fasthmm.kernels.recursions.underflow import LIFT, LIFTED, boost_for
from fasthmm.kernels.stretches.forward import stretch_length
from fasthmm.kernels.stretches.seams import TOLERANCE, lanes_agree

# The steps whose moves are summed together, while their rows are in the first-level cache.
_STRIP = 16
# The values in a line of the cache.
_LINE = 8


@inline
def _lower(alpha: Pointer, message: Pointer, mass: Vector, pitch: int, out: Pointer) -> Vector:
    """Set `out` to a lifted row's factor of the moves, and return the boost that it took."""
    largest = splat(0.0, LANES)
    for j in range(0, pitch, LANES):
        largest = maximum(largest, load(message, j, LANES))
    boost = boost_for(largest)
    for j in range(0, pitch, LANES):
        store(out, j, load(alpha, j, LANES) * (boost / mass))
    return boost


def _sweep(width: int) -> Callable[..., None]:
    """Make the loop back over the first `n_steps` of lanes that lie `apart`.

    It updates `state`, the messages (width, LANES), which it does not read if the sequence `ends`.
    """
    multiply, size = lane_product(width, tropical=False, backward=True), width * LANES
    n_onward, steps_in_line = _STRIP * size, max(1, _LINE // width)
    ahead = 16 * _LINE // width

    @subroutine
    @variant(width)
    def sweep_backward(
        model: tuple[Pointer, int, bool, Pointer],
        place: tuple[Pointer, int, int, Pointer, Pointer],
        state: Pointer,
        goal: tuple[float, Pointer, bool, Pointer],
        ends: bool,
    ) -> None:
        (columns, n_states, lifted, table), (rows, apart, n_steps, lattice, scales) = model, place
        (weight, posteriors, counts, sums), used = goal, states_used(width, n_states)
        offsets, places = local(LANES, np.int64), local(LANES, np.int64)
        beta, message = local(size, np.float64), local(size, np.float64)
        onward, nothing, pitch = local(n_onward, np.float64), splat(0.0, LANES), used * LANES
        lowered = local(n_onward, np.float64)
        for j in range(0, pitch, LANES):
            store(message, j, nothing if ends else load(state, j, LANES))
        for end in range(n_steps, 0, -_STRIP):
            begin = max(0, end - _STRIP)
            for step in range(end - 1, begin - 1, -1):
                alpha, mass = at(lattice, step * pitch), nothing
                multiply(columns, message, beta, n_states)
                for j in range(0, pitch if ends else 0, LANES):
                    store(beta, j, splat(1.0, LANES))
                ends = False
                for j in range(0, pitch, LANES):
                    mass = fma(load(alpha, j, LANES), load(beta, j, LANES), mass)
                factor, scale = weight / mass, load(scales, step * LANES, LANES)
                onward_factor = factor
                if lifted:
                    row = at(lowered, (step - begin) * pitch)
                    scale, onward_factor = (
                        LIFT / mass,
                        weight / _lower(alpha, message, mass, pitch, row),
                    )
                for g in range(LANES):
                    places[g] = (g * apart + step) * width
                    offsets[g] = rows[g * apart + step] * width
                # The CPU does not foresee so many streams that run backwards.
                for g in range(LANES if step % steps_in_line == 0 and step >= ahead else 0):
                    for j in range(0, width, _LINE):
                        prefetch(posteriors, places[g] - ahead * width + j)
                        prefetch(table, rows[g * apart + step - ahead] * width + j)
                for j in range(0, used, 2):
                    here = j * LANES
                    prefetch(alpha, here - ahead * pitch)
                    prefetch(alpha, here + LANES - ahead * pitch)
                    first, second = load(alpha, here, LANES), load(alpha, here + LANES, LANES)
                    upper, lower = load(beta, here, LANES), load(beta, here + LANES, LANES)
                    joint = fma(first * upper, factor, 0.0), fma(second * lower, factor, 0.0)
                    store_states(posteriors, places, j, joint[0], joint[1])
                    for k in range(here, here + 2 * LANES, LANES):
                        store(
                            onward,
                            (step - begin) * pitch + k,
                            load(message, k, LANES) * onward_factor,
                        )
                    pair = load_states(table, offsets, j)
                    store(message, here, select(first > 0.0, pair[0] * scale, 0.0) * upper)
                    store(message, here + LANES, select(second > 0.0, pair[1] * scale, 0.0) * lower)
                for j in range(used, width, 2):
                    store_states(posteriors, places, j, nothing, nothing)
            if counts:
                alphas = lowered if lifted else at(lattice, begin * pitch)
                add_lane_products(alphas, onward, end - begin, pitch, used, sums)
        for j in range(0, pitch, LANES):
            store(state, j, load(message, j, LANES))

    return sweep_backward


@functools.cache
def backward_in_stretches(width: int) -> Callable[..., None]:
    """Make the kernel. As `smooth_in_lanes` does, it takes sums of moves in place of `onward`."""
    sweep, size = _sweep(width), width * LANES
    n_sums, n_tail = width * size, LANES * (size + LANES)

    @flushing_kernel
    @variant(width)
    def backward_stretches(
        chain: Chain, steps: Steps, done: Forward, out: Backward, margin: int
    ) -> None:
        (columns, n_states, fade_level), (table, _, all_rows, order, bounds) = chain, steps
        (lattice, scales, _, _), (weights, later, posteriors, products) = done, out
        model = at(columns, 0), n_states, fade_level == LIFTED, at(table, 0)
        used = states_used(width, n_states)
        state, guess = local(size, np.float64), local(size, np.float64)
        sums, tail = local(n_sums, np.float64), local(n_tail, np.float64)
        # Numba would compile the sweep again for a literal.
        counts, no, tail_scales = len(products) > 0, len(products) < 0, at(tail, LANES * size)
        for s in order:
            first, weight = bounds[s], weights[s] if len(weights) else 1.0
            length = stretch_length(bounds[s + 1] - first)
            rest = first + LANES * length
            for t in range(bounds[s + 1] - rest):
                store(tail_scales, t * LANES, splat(scales[rest + t], LANES))
                for j in range(used):
                    store(tail, (t * used + j) * LANES, splat(lattice[rest + t, j], LANES))
            for j in range(len(later)):
                store(guess, j * LANES, splat(later[j], LANES))
            for k in range(used * used):
                store(sums, k * LANES, splat(0.0, LANES))
            place = at(all_rows, rest), 0 * length, bounds[s + 1] - rest, tail, tail_scales
            goal = weight, at(posteriors, rest * width), counts, sums
            sweep(model, place, guess, goal, not len(later))
            for k in range(used * used if counts else 0):
                products[k // used, k % used] += sums[k * LANES]
            if not length:
                continue
            rows, alphas = at(all_rows, first), at(lattice, first * width)
            place = rows, length, min(margin, length), alphas, at(scales, first)
            sweep(model, place, state, (weight, at(posteriors, first * width), no, sums), not no)
            place = rows, length, length, alphas, at(scales, first)
            goal = weight, at(posteriors, first * width), counts, sums
            # Each turn makes one more lane exact.
            for turn in range(LANES):
                for j in range(0, used * LANES, LANES):
                    for g in range(j, j + LANES - 1):
                        state[g] = state[g + 1]
                    state[j + LANES - 1] = guess[j + LANES - 1]
                if turn and lanes_agree(state, guess, used, TOLERANCE):
                    break
                for j in range(0, used * LANES, LANES):
                    store(guess, j, load(state, j, LANES))
                for k in range(used * used):
                    store(sums, k * LANES, splat(0.0, LANES))
                sweep(model, place, state, goal, no)
            for k in range(used * used if counts else 0):
                products[k // used, k % used] += lane(total(load(sums, k * LANES, LANES)), 0)

    return backward_stretches
