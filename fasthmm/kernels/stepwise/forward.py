"""The scaled forward recursion of `recursions.forward`, with a matrix for each step.

    alpha[t] = predicted[t] * (emission[t] * scale[t]),    predicted[t + 1] = alpha[t] @ A[t + 1]

No bound on the transitions is known, so every prediction is watched. A sequence is trusted if none
is faint but those of states that nothing leads to; see `underflow`. A transition that underflowed
is -0.0, as an emission is. `members` describes the order of the steps, and `known_states` `known`.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, inline, subroutine, variant
from fasthmm.jit.vector import Pointer, any_of, at, has_bits, lane, load, local, splat, store, total
from fasthmm.jit.vector_math import exponent_of, unit_scale
from fasthmm.kernels.recursions.layout import LANE_NUMBERS, Layout
from fasthmm.kernels.recursions.records import Forward, Steps
from fasthmm.kernels.recursions.underflow import COLLAPSE_EXPONENT, FAINT, any_faint
from fasthmm.kernels.stepwise.members import (
    PATIENCE,
    Place,
    agree,
    enter_group,
    group_size,
    place_of,
    shared_steps,
)
from fasthmm.kernels.stepwise.products import Matrices, fetch_ahead, row_times

_LN2 = math.log(2)
_COLLAPSED = 2.0**COLLAPSE_EXPONENT
# Runs that join differ in size by less than this, which keeps the backward pass in range.
_NEAR = 16.0


@inline
def _is_possible(value: float) -> bool:
    return bool(any_of(has_bits(splat(value, 2))))


@subroutine
def _any_lost(
    before: Pointer, emission: Pointer, matrix: Pointer, after: Pointer, n_states: int
) -> bool:
    """Whether a possible state leads to one whose prediction, `after`, is faint."""
    for j in range(n_states):
        for i in range(n_states if after[j] < FAINT else 0):
            possible = _is_possible(before[i]) and _is_possible(emission[i])
            if possible and _is_possible(matrix[i * n_states + j]):
                return True
    return False


@inline
def _row_sum(row: Pointer, n_states: int) -> float:
    mass = 0.0
    for j in range(n_states):
        mass += row[j]
    return mass


@subroutine
def _log_factor(scales: Pointer, shifts: Floats, rows: Pointer, first: int, end: int) -> float:
    """The logarithm of what the steps ``first:end`` divided out."""
    exponent, shift = 0, 0.0
    for t in range(first, end):
        exponent -= exponent_of(scales[t])
        shift += at(shifts, rows[t])[0] if len(shifts) else 0.0
    return shift + exponent * _LN2


def _forward_step(layout: Layout, known: int) -> Callable[..., bool]:
    """Make the step t, which returns whether it can be trusted.

    `state` has the prediction and, after it, the scale. Without `moves` the sequence ends here.
    """
    lanes, narrow, multiply = layout.lanes, layout.narrow, row_times(layout, False)

    @inline
    @variant(*layout, known)
    def step_forward(place: Place, t: int, moves: bool, state: Pointer) -> bool:
        matrices, picks, table, rows, lattice, scales, spare, _, n_states, width = place
        following = local(lanes, np.float64) if narrow else spare
        n_states, width = known or n_states, lanes if narrow else width
        emission, alpha = at(table, rows[t] * width), at(lattice, t * width)
        scale, mass = state[width], splat(-0.0, lanes)
        for j in range(0, width, lanes):
            weighted = load(state, j, lanes) * (load(emission, j, lanes) * scale)
            store(alpha, j, weighted)
            mass += weighted
        mass = total(mass)
        scales[t], state[width] = scale, lane(unit_scale(mass), 0)
        trusted, faint = bool(lane(mass, 0) >= _COLLAPSED), False
        if moves:
            matrix = at(matrices, picks[t] * n_states * n_states)
            fetch_ahead(matrix, n_states, 1)
            multiply(alpha, matrix, following, n_states, width)
            for j in range(0, width, lanes):
                states = load(LANE_NUMBERS, 0, lanes)
                faint |= any_faint(load(following, j, lanes), states, n_states - j)
            if faint:
                # A narrow row stays in registers only if no subroutine sees it.
                for j in range(0, width, lanes):
                    store(spare, j, load(following, j, lanes))
                trusted &= not _any_lost(state, emission, matrix, spare, n_states)
            for j in range(0, width, lanes):
                store(state, j, load(following, j, lanes))
        return trusted

    return step_forward


@functools.cache
def scaled_forward(layout: Layout, known: int) -> Callable[..., int]:
    """Make the kernel, which needs a lattice. It returns how many scores it left NaN, in doubt."""
    lanes, narrow, step = layout.lanes, layout.narrow, _forward_step(layout, known)
    size = group_size(layout)

    @subroutine
    @variant(*layout, known)
    def run_alone(
        place: Place, steps: tuple[int, int, int, int], state: Pointer
    ) -> tuple[bool, float]:
        """Run some steps from the true `state`, until they join an earlier run.

        `steps` is their range, the last that the earlier run cannot vouch for, and where the moves
        end. Return whether they joined, and the logarithm of the runs' ratio, or NaN for a doubt.
        """
        (first, end, doubt, n_moves), old, n_states = steps, place.old, place.n_states
        for t in range(first, end):
            alpha = at(place.lattice, t * place.width)
            due = t > doubt and t % PATIENCE == 0 and t + 1 < end
            for j in range(n_states if due else 0):
                old[j] = alpha[j]
            if not step(place, t, t < n_moves, state):
                return False, math.nan
            ratio = _row_sum(alpha, n_states) / _row_sum(old, n_states) if due else 0.0
            if 1.0 / _NEAR < ratio < _NEAR and agree(alpha, old, ratio, n_states):
                return True, math.log(ratio)
        return False, 0.0

    @flushing_kernel
    @variant(*layout, known)
    def forward_stepwise(
        matrices: Matrices, start: Floats, steps: Steps, out: Forward, work: Floats
    ) -> int:
        (table, shifts, _, order, bounds), (lattice, _, scores, carry) = steps, out
        n_states, goes_on = known or matrices.table.shape[1], len(carry) > 0
        width = lanes if narrow else table.shape[1]
        place, states = place_of(matrices, steps, out, work), at(work, 2 * width)
        firsts, ends = local(size, np.int64), local(size, np.int64)
        doubts, head, n_untrusted = local(size, np.int64), 0, 0
        while head < len(order):
            count = enter_group(order[head:], bounds, size, firsts, ends)
            for g in range(size):
                state, doubts[g] = at(states, 2 * g * width), -1
                for j in range(width):
                    state[j] = start[j] if count or not g else 1.0 if j < n_states else 0.0
                state[width] = 1.0
            shared = shared_steps(size, firsts, ends)
            for k in range(shared):
                for g in range(size):
                    if not step(place, firsts[g] + k, True, at(states, 2 * g * width)):
                        doubts[g] = firsts[g] + k
            # Each member takes its remaining steps alone.
            for g in range(count or size):
                n_moves = ends[g if count else size - 1] - 1 + goes_on
                rest = firsts[g] + shared, ends[g], ends[g], n_moves
                if math.isnan(run_alone(place, rest, at(states, 2 * g * width))[1]):
                    doubts[g] = ends[g]
            # Each sequence gets its score, once its stretches are joined.
            for member in range(max(count, 1)):
                s, state = order[head + member], at(states, 2 * member * width)
                score, end = 0.0 if doubts[member] < 0 else math.nan, bounds[s + 1]
                for g in range(1, 1 if count else size):
                    if not math.isnan(score):
                        stretch = firsts[g], ends[g], doubts[g], end - 1 + goes_on
                        joined, gain = run_alone(place, stretch, state)
                        score, state = score + gain, at(states, 2 * g * width) if joined else state
                score += _log_factor(place.scales, shifts, place.rows, bounds[s], end)
                for j in range(len(carry)):
                    carry[j] = state[j] * state[width]
                mass = _row_sum(at(lattice, (end - 1) * width), n_states)
                scores[s] = score + math.log(1.0 / state[width] if goes_on else mass)
                n_untrusted += math.isnan(score)
            head += max(count, 1)
        return n_untrusted

    return forward_stepwise
