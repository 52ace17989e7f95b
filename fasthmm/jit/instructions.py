"""Machine operations on bytes and integers that Numba has no name for.

None checks bounds, so buffers end in padding.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fasthmm.jit.vector import broadcast, data_of, instruction

STRIDE = 16
WINDOW = 64

_BYTE, _WORD = ir.IntType(8), ir.IntType(32)


def _lanes(context: Any, builder: Any, size: int, kind: Any, array: Any, index: Any) -> Any:
    """Emit a pointer to ``array[index : index + size]`` as one vector."""
    first = builder.gep(data_of(context, builder, kind, array), [index])
    return builder.bitcast(
        first, ir.VectorType(context.get_data_type(kind.dtype), size).as_pointer()
    )


@instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching ``array[index]`` into the cache. An index out of range does no harm."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _WORD, _WORD, _WORD])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        place = builder.gep(data_of(context, builder, array, arguments[0]), arguments[1:])
        place = builder.bitcast(place, cgutils.voidptr_t)
        builder.call(function, [place, _WORD(0), _WORD(3), _WORD(1)])

    return types.void(array, types.int64), lower


@instruction
def low_bytes(_: Any, data: Any, index: Any, limit: Any) -> Any:
    """Return a bit for each of the WINDOW bytes from ``data[index]`` that is at most `limit`."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        found = builder.load(_lanes(context, builder, WINDOW, data, *arguments[:2]), align=1)
        limits = broadcast(builder, builder.trunc(arguments[2], _BYTE), WINDOW)
        return builder.bitcast(builder.icmp_unsigned("<=", found, limits), ir.IntType(WINDOW))

    return types.uint64(data, types.int64, types.int64), lower


@instruction
def pop_bit(_: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set, or 64, and the bits without it."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.cttz(arguments[0], ir.IntType(1)(0))
        rest = builder.and_(arguments[0], builder.sub(arguments[0], arguments[0].type(1)))
        return context.make_tuple(builder, signature.return_type, [place, rest])

    return types.Tuple([types.int64, types.uint64])(types.uint64), lower


@instruction
def count_bits(_: Any, bits: Any) -> Any:
    """Count the bits that are set."""
    return types.int64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(*arguments)


@instruction
def copy_stride(_: Any, target: Any, i: Any, source: Any, j: Any) -> Any:
    """Do ``target[i : i + STRIDE] = source[j : j + STRIDE]`` on bytes."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        found = builder.load(_lanes(context, builder, STRIDE, source, *arguments[2:]), align=1)
        builder.store(found, _lanes(context, builder, STRIDE, target, *arguments[:2]), align=1)

    return types.void(target, types.int64, source, types.int64), lower


@instruction
def eight_bytes(_: Any, data: Any, index: Any) -> Any:
    """Read the bytes ``data[index : index + 8]`` as one little-endian number."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        found = builder.load(_lanes(context, builder, 8, data, *arguments), align=1)
        return builder.bitcast(found, ir.IntType(64))

    return types.uint64(data, types.int64), lower


@instruction
def add_eight(_: Any, totals: Any, i: Any, values: Any, j: Any) -> Any:
    """Do ``totals[i : i + 8] += values[j : j + 8]`` on float32 arrays."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        target = _lanes(context, builder, 8, totals, *arguments[:2])
        source = _lanes(context, builder, 8, values, *arguments[2:])
        total = builder.fadd(builder.load(target, align=4), builder.load(source, align=4))
        builder.store(total, target, align=4)

    return types.void(totals, types.int64, values, types.int64), lower


@instruction
def relax(
    _: Any, width: Any, best: Any, target: Any, source: Any, steps: Any, at: Any, delta: Any
) -> Any:
    """Set ``best[target + i] = max(best[source + i], delta + 8 * steps[at + i])`` for i < width.

    `width` is a constant, `best` is int32 and `steps` int16.
    """
    size, index = width.literal_value, types.int64

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        step = builder.load(_lanes(context, builder, size, steps, *arguments[4:6]), align=2)
        step = builder.sext(step, ir.VectorType(_WORD, size))
        base = broadcast(builder, builder.trunc(arguments[6], _WORD), size)
        new = builder.add(base, builder.shl(step, broadcast(builder, _WORD(3), size)))
        old = builder.load(_lanes(context, builder, size, best, *arguments[1:4:2]), align=4)
        larger = builder.select(builder.icmp_signed(">", new, old), new, old)
        builder.store(larger, _lanes(context, builder, size, best, *arguments[1:3]), align=4)

    return types.void(width, best, index, index, steps, index, index), lower
