"""Sequences side by side: for a narrow model, each lane of a vector follows its own sequence.

A group is `LANES` sequences of similar length. Its values are stored as (step, state, lane), so no
operation crosses lanes, and its lattice is small enough to stay in the first-level cache. A lane
whose sequence has ended repeats its last step, and the result is ignored; so does a spare lane.

The chain's matrix, `columns` (width, width), is the plain transpose of the transition matrix.
"""

import functools
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Ints
from fasthmm.jit import inline, variant
from fasthmm.jit.gather import LANES
from fasthmm.jit.tiles import tile
from fasthmm.jit.vector import Pointer, at, fma, load, store


@inline
def states_used(width: int, n_states: int) -> int:
    """The states to work on: they go in pairs, and a small number is fixed at compile time."""
    return width if width <= 4 else n_states + -n_states % 2


@inline
def enter_group(
    order: Ints, head: int, bounds: Ints, firsts: Pointer, lasts: Pointer, lengths: Pointer
) -> int:
    """Give each lane its sequence's first step, last step and length; return the longest length."""
    for lane in range(LANES):
        s = at(order, min(head + lane, len(order) - 1))[0]
        firsts[lane], lasts[lane] = at(bounds, s)[0], at(bounds, s)[1] - 1
        lengths[lane] = np.float64(lasts[lane] + 1 - firsts[lane])
    return int(lasts[0] + 1 - firsts[0])


@functools.cache
def lane_product(width: int, tropical: bool, backward: bool) -> Callable[..., None]:
    """Make ``product(columns, source, out, n_states)`` for (width, LANES) states.

    It multiplies by the transition matrix, or with `backward` by its transpose.
    """
    height = min(width, 4)
    block = tile(height, 1, LANES, tropical)
    row_step, depth_step = (1, width) if backward else (width, 1)

    @inline
    @variant(width, tropical, backward)
    def multiply_lanes(columns: Pointer, source: Pointer, out: Pointer, n_states: int) -> None:
        # A depth that is known at compile time lets the smallest models stay in registers.
        depth = width if width == height else n_states
        for j in range(0, depth, height):
            left = (at(columns, j * row_step), row_step, depth_step)
            block(depth, left, (source, 0, LANES), (at(out, j * LANES), LANES))

    return multiply_lanes


@inline
def add_lane_products(
    alphas: Pointer, onwards: Pointer, n_steps: int, pitch: int, used: int, sums: Pointer
) -> None:
    """Add alpha[i] * onward[j], of steps `pitch` apart, to `sums` (used, used, LANES)."""
    for i in range(0, used, 2):
        for j in range(0, used, 2):
            upper, lower = at(sums, (i * used + j) * LANES), at(sums, ((i + 1) * used + j) * LANES)
            a, b = load(upper, 0, LANES), load(upper, LANES, LANES)
            c, d = load(lower, 0, LANES), load(lower, LANES, LANES)
            for step in range(n_steps):
                alpha = at(alphas, step * pitch + i * LANES)
                onward = at(onwards, step * pitch + j * LANES)
                top, bottom = load(alpha, 0, LANES), load(alpha, LANES, LANES)
                left, right = load(onward, 0, LANES), load(onward, LANES, LANES)
                a, b = fma(top, left, a), fma(top, right, b)
                c, d = fma(bottom, left, c), fma(bottom, right, d)
            store(upper, 0, a)
            store(upper, LANES, b)
            store(lower, 0, c)
            store(lower, LANES, d)
