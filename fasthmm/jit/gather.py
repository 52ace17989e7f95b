"""Move values between rows in memory and vectors that have one of those rows in each lane."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple

from fasthmm.jit.vector import BITS, VectorType, data_of, instruction, loaded, shuffled, stored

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
def load_apart(_: Any, memory: Any, offset: Any, stride: Any, count: Any) -> Any:
    """``load_apart(memory, offset, stride, count)``: join `count` runs of `LANES` values."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, (first, step) = data_of(context, builder, memory, arguments[0]), arguments[1:3]
        places = (
            builder.add(first, builder.mul(step, BITS(k))) for k in range(count.literal_value)
        )
        return _joined(builder, [loaded(builder, data, place, LANES) for place in places])

    return VectorType(count.literal_value * LANES)(memory, types.int64, types.int64, count), lower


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


@instruction
def transpose(_: Any, n_rows: Any, n_columns: Any, source: Any, target: Any) -> Any:
    """``transpose(n_rows, n_columns, source, target)``: copy a block, rows to columns.

    The sizes are constant powers of two, and one is `LANES`. Each place is (pointer, row stride).
    """
    height, width = n_rows.literal_value, n_columns.literal_value
    zips = [[first + j // 2 + LANES * (j & 1) for j in range(LANES)] for first in (0, LANES // 2)]

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (old, old_stride), (new, new_stride) = (unpack_tuple(builder, a) for a in arguments[2:])
        rows = [
            loaded(builder, old, builder.mul(BITS(i), old_stride), width) for i in range(height)
        ]
        size = LANES // width
        parts = [_joined(builder, rows[i : i + size]) for i in range(0, height, size)]
        # Each round interleaves the two halves, which moves one bit of the row to the low end.
        for _ in range(height.bit_length() - 1 if len(parts) > 1 else 0):
            pairs = zip(parts[: len(parts) // 2], parts[len(parts) // 2 :], strict=True)
            parts = [shuffled(builder, low, lanes, high) for low, high in pairs for lanes in zips]
        for j in range(width):
            part, first = divmod(j * height, LANES)
            column = shuffled(builder, parts[part], [*range(first, first + height)])
            stored(builder, new, builder.mul(BITS(j), new_stride), column)
        return context.get_dummy_value()

    return types.none(n_rows, n_columns, source, target), lower
