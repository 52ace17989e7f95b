"""When a row that came from a guess may stand for the true one.

Hilbert's projective distance between two rows is the spread of the logarithms of their ratios. No
step of a recursion enlarges it, so rows that agree at a seam agree ever after. A tiny component
counts as much as a large one, and a zero agrees only with a zero.
"""

import functools
from collections.abc import Callable

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import flushing_kernel, inline, kernel, subroutine, variant
from fasthmm.jit.gather import LANES
from fasthmm.jit.vector import Pointer, at, bits_of, load, maximum, splat, store, total
from fasthmm.jit.vector_math import unit_scale
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.products import product
from fasthmm.kernels.recursions.records import Chain
from fasthmm.kernels.recursions.underflow import LIFT

#: How far a ratio may be from that of the rows' peaks. Their distance is at most twice this, and
#: a posterior moves by at most half of it. Rounding alone can reach a quarter, with many states.
TOLERANCE = 2.0**-45
ALL_LANES = 2**LANES - 1


@inline
def other_guess(state: int) -> float:
    """A state's weight in a second guess, which is far from even and has no period."""
    return 1.0 / (1 << state * 7 % 11) + 1e-3 / (1 + state)


@subroutine
def _agree(first: Pointer, second: Pointer, n_states: int) -> bool:
    ours = theirs = 0.0
    for j in range(n_states):
        ours, theirs = max(ours, first[j]), max(theirs, second[j])
    ratio, same = ours / theirs, True
    for j in range(n_states):
        same &= abs(first[j] - second[j] * ratio) <= TOLERANCE * abs(first[j])
        same &= (first[j] == 0.0) == (second[j] == 0.0)
    return same


@kernel
def rows_agree(first: Floats, second: Floats) -> bool:
    """Whether each row of `first` is in proportion to that of `second`; both are (m, width)."""
    width, same = first.shape[1], True
    for r in range(len(first)):
        same &= _agree(at(first, r * width), at(second, r * width), width)
    return same


@subroutine
def lanes_agree(first: Pointer, second: Pointer, n_states: int, tolerance: float) -> bool:
    """Whether two (n_states, LANES) arrays are in proportion in every lane."""
    ours = theirs = splat(0.0, LANES)
    for j in range(0, n_states * LANES, LANES):
        ours, theirs = maximum(load(first, j, LANES), ours), maximum(load(second, j, LANES), theirs)
    ratio, same = ours / theirs, ALL_LANES
    for j in range(0, n_states * LANES, LANES):
        ours, theirs = load(first, j, LANES), load(second, j, LANES)
        gap = ours - theirs * ratio
        same &= bits_of(ours * tolerance >= maximum(gap, 0.0 - gap))
        same &= ~(bits_of(ours == 0.0) ^ bits_of(theirs == 0.0))
    return bool(same == ALL_LANES)


@functools.cache
def time_to_forget(layout: Layout) -> Callable[..., int]:
    """Make the kernel that runs an even guess until it agrees with a filter, again and again.

    It returns the most steps that this took, and stops once that passes `limit`. The result only
    chooses a margin, and vouches for nothing.
    """
    multiply, lanes = product(layout, False), layout.lanes

    @flushing_kernel
    @variant(*layout)
    def forget(chain: Chain, table: Floats, rows: Ints, limit: int, work: Floats) -> int:
        (matrix, n_states, _), width = chain, table.shape[1]
        predicted, alphas = at(work, 0), at(work, 2 * width)
        taken = longest = 0
        for j in range(width):
            predicted[width + j] = other_guess(j) if j < n_states else 0.0
        for t in range(len(rows)):
            for j in range(0 if taken else width):
                predicted[j] = 1.0 if j < n_states else 0.0
            emission = at(table, rows[t] * width)
            for row in range(0, 2 * width, width):
                mass = splat(0.0, lanes)
                for j in range(0, width, lanes):
                    mass += load(predicted, row + j, lanes)
                scale = unit_scale(total(mass)) * LIFT
                for j in range(0, width, lanes):
                    scaled = load(emission, j, lanes) * scale
                    store(alphas, row + j, load(predicted, row + j, lanes) * scaled)
            multiply(matrix, alphas, predicted, 2, n_states, width, t)
            taken += 1
            longest = max(longest, taken)
            if longest > limit:
                break
            if t % 4 == 3 and _agree(predicted, at(predicted, width), n_states):
                taken = 0
        return longest

    return forget
