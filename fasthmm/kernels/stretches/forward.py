"""The scaled forward recursion, with a stretch of one sequence in each lane.

Every lane but the first begins from a guess. Each then runs again from where its neighbour ended,
until it agrees with what it found before. The last 1 to `LANES` steps, the tail, follow alone.

A sequence's part of the lattice is (step, state, lane), and then has plain rows for the tail. Its
scales are (step, lane) likewise. The chain's matrix is as `lanes` describes, and
the rows may be lifted as `underflow` does.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import flushing_kernel, inline, kernel, subroutine, variant
from fasthmm.jit.gather import LANES, load_states, store_states
from fasthmm.jit.instructions import prefetch
from fasthmm.jit.vector import Pointer, Vector, any_of, at, lane, load, local, splat, store, total
from fasthmm.jit.vector_math import exponents, log, unit_scale
from fasthmm.kernels.recursions.lanes import lane_product, states_used
from fasthmm.kernels.recursions.records import Chain, Forward, Steps
from fasthmm.kernels.recursions.underflow import COLLAPSE_EXPONENT, FAINT, lift_of, losing_lanes
from fasthmm.kernels.stretches.seams import TOLERANCE, lanes_agree, other_guess

_LN2 = math.log(2)
_COLLAPSED = 2.0**COLLAPSE_EXPONENT
# Blocks grow by a quarter, so this many hold a stretch of over a million steps.
_MOST_BLOCKS = 56
_TAIL_SCALES = LANES * LANES
# The lanes give up unless two guesses come this close within this part of a stretch.
_NEARLY, _TRIAL_SHARE = 2.0**-8, 8
# A stretch this short is cheap even if every lane has to wait for the one before.
_SHORT = 64
# How many values of the lattice are fetched before they are needed.
_AHEAD = 512


@inline
def stretch_length(n_steps: int) -> int:
    """The steps in each lane."""
    return (n_steps - 1) // LANES


@inline
def _block_end(step: int, length: int) -> int:
    return min(step + 4 + step // 4, length)


@inline
def _lane_sums(states: Pointer, n_states: int) -> Vector:
    """Each lane's sum of `states` (n_states, LANES)."""
    sums = splat(0.0, LANES)
    for j in range(n_states):
        sums += load(states, j * LANES, LANES)
    return sums


def _sweep(width: int) -> Callable[..., bool]:
    """Make the loop over the steps ``begin:end`` of lanes that lie `apart`.

    `state` (width + 2, LANES) holds the prediction and its scale, and gets the logarithm of what
    was divided out: of the prediction, or of the last alpha if the sequence `ends`. The loop
    returns whether underflow has done no harm.
    """
    multiply, size = lane_product(width, tropical=False, backward=False), width * LANES

    @subroutine
    @variant(width)
    def sweep_forward(
        model: tuple[Pointer, int, float, Pointer],
        place: tuple[Pointer, int, int, int],
        state: Pointer,
        kept: tuple[bool, Pointer, Pointer],
        ends: bool,
    ) -> bool:
        (columns, n_states, fade_level, table), (rows, apart, begin, end) = model, place
        (keep, lattice, scales), used = kept, states_used(width, n_states)
        offsets = local(LANES, np.int64)
        predicted, alpha = local(size, np.float64), local(size, np.float64)
        for j in range(0, used * LANES, LANES):
            store(predicted, j, load(state, j, LANES))
        scale, mass, exponent = load(state, size, LANES), splat(1.0, LANES), splat(0.0, LANES)
        at_risk, drop = mass < 0.0, 1.0 / lift_of(fade_level)
        for step in range(begin, end):
            for g in range(LANES):
                offsets[g] = rows[g * apart + step] * width
            fading, mass = exponent > math.inf, splat(-0.0, LANES)
            for j in range(0, used, 2):
                pair = load_states(table, offsets, j)
                for k in range(2):
                    emission = pair[1] if k else pair[0]
                    before = load(predicted, (j + k) * LANES, LANES)
                    weighted = before * (emission * scale)
                    store(alpha, (j + k) * LANES, weighted)
                    mass += weighted
                    if keep:
                        prefetch(lattice, (step * used + j + k) * LANES + _AHEAD)
                        store(lattice, (step * used + j + k) * LANES, weighted)
                    if fade_level > 0.0:
                        fading = fading | losing_lanes(before, emission, weighted, fade_level)
            if keep:
                store(scales, step * LANES, scale)
            mass = mass * drop
            scale = unit_scale(mass)
            exponent += exponents(mass)
            at_risk = at_risk | (mass < _COLLAPSED)
            multiply(columns, alpha, predicted, n_states)
            for j in range(n_states if fade_level > 0.0 else 0):
                at_risk = at_risk | (fading & (load(predicted, j * LANES, LANES) < FAINT / drop))
        for j in range(0, used * LANES, LANES):
            store(state, j, load(predicted, j, LANES))
        mass = mass if ends else _lane_sums(state, used) * drop
        store(state, size, 1.0 / mass)
        store(state, size + LANES, exponent * _LN2 + log(mass * scale))
        return not any_of(at_risk | (mass < _COLLAPSED))

    return sweep_forward


@inline
def _copy(source: Pointer, target: Pointer, n_values: int) -> None:
    for j in range(0, n_values, LANES):
        store(target, j, load(source, j, LANES))


@inline
def _shift_sum(shifts: Floats, rows: Pointer, n_steps: int) -> float:
    """The shifts are whole numbers, so the order of their sum is free."""
    values, a, b, c, d = at(shifts, 0), 0.0, 0.0, 0.0, 0.0
    for t in range(0, n_steps - 3, 4):
        a, b = a + values[rows[t]], b + values[rows[t + 1]]
        c, d = c + values[rows[t + 2]], d + values[rows[t + 3]]
    for t in range(n_steps - n_steps % 4, n_steps):
        a += values[rows[t]]
    return (a + b) + (c + d)


@functools.cache
def forward_in_stretches(width: int) -> Callable[..., int]:
    """Make the kernel, which returns the most steps that a lane took to forget its guess.

    It returns -1, and nothing of use, if they forget too slowly or underflow may have done harm.
    """
    sweep, size = _sweep(width), width * LANES
    n_values = size + 2 * LANES
    n_marks, n_tail = _MOST_BLOCKS * n_values, LANES * size

    @flushing_kernel
    @variant(width)
    def forward_stretches(chain: Chain, start: Floats, steps: Steps, out: Forward) -> int:
        (columns, n_states, fade_level), (lattice, scales, scores, carry) = chain, out
        table, shifts, all_rows, order, bounds = steps
        model, used = (
            (at(columns, 0), n_states, fade_level, at(table, 0)),
            states_used(width, n_states),
        )
        state, other = local(n_values, np.float64), local(n_values, np.float64)
        marks, tail = local(n_marks, np.float64), local(n_tail, np.float64)
        keep, slowest, lift = len(lattice) > 0, 0, lift_of(fade_level)
        # Numba would compile the sweep again for a literal.
        zero, no = 0 * n_states, n_states < 0
        for s in order:
            first, n_steps = bounds[s], bounds[s + 1] - bounds[s]
            rows, length = at(all_rows, first), stretch_length(n_steps)
            kept = keep, at(lattice, first * width), at(scales, first)
            for j in range(width):
                store(state, j * LANES, splat(1.0 / n_states, LANES))
                store(other, j * LANES, splat(other_guess(j), LANES))
            store(state, size, splat(lift, LANES))
            store(other, size, splat(lift, LANES))
            last, forgets, settled = state, length < _SHORT, length == 0
            for turn in range(LANES if length else 0):
                for j in range(width + 1):
                    for g in range(LANES - 1 if turn else 0):
                        state[j * LANES + g + 1] = last[j * LANES + g]
                    state[j * LANES] = start[j] if j < width else lift
                begin, mark = zero, marks
                while begin < length and not settled:
                    place = rows, length, begin, _block_end(begin, length)
                    if not sweep(model, place, state, kept, no):
                        return -1
                    if not forgets:
                        sweep(model, place, other, (no, tail, tail), no)
                        forgets = lanes_agree(state, other, used, _NEARLY)
                        if not forgets and place[3] > length // _TRIAL_SHARE:
                            return -1
                    settled = turn > 0 and lanes_agree(state, mark, used, TOLERANCE)
                    _copy(state, mark, n_values)
                    last = mark if place[3] == length else last
                    begin, mark = place[3], at(mark, n_values)
                if settled:
                    slowest = max(slowest, begin)
                    break
                if turn and length >= _SHORT:
                    return -1
            sums, begin, mark = splat(0.0, LANES), zero, marks
            while begin < length:
                sums += load(mark, size + LANES, LANES)
                begin, mark = _block_end(begin, length), at(mark, n_values)
            for j in range(width + 1):
                value = start[j] if j < width else lift
                store(
                    state, j * LANES, splat(last[j * LANES + LANES - 1] if length else value, LANES)
                )
            done = LANES * length
            place = at(rows, done), zero, zero, n_steps - done
            tail_scales = local(_TAIL_SCALES, np.float64)
            if not sweep(model, place, state, (keep, tail, tail_scales), not len(carry)):
                return -1
            for t in range(n_steps - done if keep else 0):
                scales[first + done + t] = tail_scales[t * LANES]
                for j in range(width):
                    lattice[first + done + t, j] = tail[(t * used + j) * LANES] if j < used else 0.0
            for j in range(len(carry)):
                carry[j] = state[j * LANES] * state[size] / lift if j < used else 0.0
            shift = _shift_sum(shifts, rows, n_steps) if len(shifts) else 0.0
            scores[s] = shift + (lane(total(sums), 0) + state[size + LANES])
        return slowest

    return forward_stretches


@functools.cache
def lattice_as_rows(width: int) -> Callable[..., None]:
    """Make the kernel that copies the lattice into `out` (n, width), a row for each step."""

    @kernel
    @variant(width)
    def as_rows(lattice: Floats, n_states: int, bounds: Ints, out: Floats) -> None:
        used, offsets = states_used(width, n_states), local(LANES, np.int64)
        for s in range(len(bounds) - 1):
            first, length = bounds[s], max(0, stretch_length(bounds[s + 1] - bounds[s]))
            for step in range(length):
                alpha = at(lattice, first * width + step * used * LANES)
                for g in range(LANES):
                    offsets[g] = (first + g * length + step) * width
                for j in range(0, used, 2):
                    pair = load(alpha, j * LANES, LANES), load(alpha, (j + 1) * LANES, LANES)
                    store_states(out, offsets, j, pair[0], pair[1])
            for t in range(first + LANES * length, bounds[s + 1]):
                store(out, t * width, load(lattice, t * width, width))

    return as_rows
