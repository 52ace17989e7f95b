"""Sequences side by side: for a narrow model, each lane of a vector follows its own sequence.

A group is `LANES` sequences of similar length. Its values are stored as (step, state, lane), so no
operation crosses lanes, and its lattice is small enough to stay in the first-level cache. A lane
whose sequence has ended repeats its last step, and the result is ignored; so does a spare lane.

`columns` (width, width) is the plain transpose of the transition matrix.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from fasthmm.arrays import Ints
from fasthmm.kernels.jit import inline, variant
from fasthmm.kernels.recursions.tiles import tile
from fasthmm.kernels.vector import (
    BITS,
    Pointer,
    VectorType,
    at,
    data_of,
    instruction,
    loaded,
    shuffled,
    stored,
)

LANES = 8


def _lane_places(builder: Any, offsets: Any, state: Any) -> list[Any]:
    values = (builder.load(builder.gep(offsets, [BITS(lane)])) for lane in range(LANES))
    return [builder.add(builder.sext(value, BITS), state) for value in values]


def _joined(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        lanes = [*range(2 * parts[0].type.count)]
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffled(builder, low, lanes, high) for low, high in pairs]
    return parts[0]


def _interleaved(builder: Any, even: Any, odd: Any) -> list[ir.Value]:
    """Transpose the 2 × 2 blocks that two vectors form."""
    picks = ([(j & ~1) + which + LANES * (j & 1) for j in range(LANES)] for which in (0, 1))
    return [shuffled(builder, even, lanes, odd) for lanes in picks]


@instruction
def load_states(_: Any, memory: Any, offsets: Any, state: Any) -> Any:
    """``load_states(memory, offsets, j)``: states j and j + 1 of the row at each lane's offset."""
    result = types.UniTuple(VectorType(LANES), 2)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = data_of(context, builder, memory, arguments[0])
        places = _lane_places(builder, arguments[1], arguments[2])
        pairs = [loaded(builder, data, place, 2) for place in places]
        vectors = _interleaved(builder, _joined(builder, pairs[::2]), _joined(builder, pairs[1::2]))
        return context.make_tuple(builder, result, vectors)

    return result(memory, offsets, types.int64), lower


@instruction
def store_states(_: Any, memory: Any, offsets: Any, state: Any, first: Any, second: Any) -> Any:
    """``store_states(memory, offsets, j, first, second)``: the reverse of `load_states`.

    Where lanes share a row, the lowest one wins.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = data_of(context, builder, memory, arguments[0])
        places = _lane_places(builder, arguments[1], arguments[2])
        vectors = _interleaved(builder, arguments[3], arguments[4])
        for lane in reversed(range(LANES)):
            pair = shuffled(builder, vectors[lane & 1], [lane & ~1, lane | 1])
            stored(builder, data, places[lane], pair)
        return context.get_dummy_value()

    return types.none(memory, offsets, types.int64, first, second), lower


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
