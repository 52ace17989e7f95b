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
from fasthmm.jit.target import HAS_AVX512
from fasthmm.jit.tiles import tile
from fasthmm.jit.vector import Pointer, at, fma, load, local, store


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
    height = min(width, 8 if HAS_AVX512 else 4)
    block = tile(height, 1, LANES, tropical)
    row_step, depth_step = (1, width) if backward else (width, 1)

    @inline
    @variant(width, tropical, backward)
    def multiply_lanes(columns: Pointer, source: Pointer, out: Pointer, n_states: int) -> None:
        # A depth that is known at compile time lets the smallest models stay in registers.
        depth = width if width <= 4 else n_states
        for j in range(0, depth, height):
            left = (at(columns, j * row_step), row_step, depth_step)
            block(depth, left, (source, 0, LANES), (at(out, j * LANES), LANES))

    return multiply_lanes


def _product_block(n_columns: int) -> Callable[..., None]:
    n_values = 2 * n_columns * LANES

    @inline
    @variant(n_columns)
    def add_block(
        alphas: Pointer, onwards: Pointer, n_steps: int, pitch: int, used: int, sums: Pointer
    ) -> None:
        block = local(n_values, np.float64)
        for k in range(2 * n_columns):
            store(block, k * LANES, load(sums, (k % 2 * used + k // 2) * LANES, LANES))
        for step in range(n_steps):
            alpha, onward = at(alphas, step * pitch), at(onwards, step * pitch)
            for k in range(2 * n_columns):
                factors = load(alpha, k % 2 * LANES, LANES), load(onward, k // 2 * LANES, LANES)
                store(block, k * LANES, fma(factors[0], factors[1], load(block, k * LANES, LANES)))
        for k in range(2 * n_columns):
            store(sums, (k % 2 * used + k // 2) * LANES, load(block, k * LANES, LANES))

    return add_block


_BLOCK_COLUMNS = 4 if HAS_AVX512 else 2
_add_square = _product_block(2)
_add_block = _product_block(_BLOCK_COLUMNS) if HAS_AVX512 else _add_square


@inline
def add_lane_products(
    alphas: Pointer, onwards: Pointer, n_steps: int, pitch: int, used: int, sums: Pointer
) -> None:
    """Add alpha[i] * onward[j], of steps `pitch` apart, to `sums` (used, used, LANES)."""
    whole = used - used % _BLOCK_COLUMNS
    for i in range(0, used, 2):
        alpha, row = at(alphas, i * LANES), at(sums, i * used * LANES)
        for j in range(0, whole * LANES, _BLOCK_COLUMNS * LANES):
            _add_block(alpha, at(onwards, j), n_steps, pitch, used, at(row, j))
        for j in range(whole * LANES, used * LANES, 2 * LANES):
            _add_square(alpha, at(onwards, j), n_steps, pitch, used, at(row, j))
