"""Operations on many bytes at once. None checks bounds, so buffers end in padding."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fasthmm.kernels.vector import broadcast, data_of

STRIDE = 16
WINDOW = 64

_BYTE = ir.IntType(8)


def _bytes_at(context: Any, builder: Any, size: int, kind: Any, array: Any, index: Any) -> Any:
    first = builder.gep(data_of(context, builder, kind, array), [index])
    return builder.bitcast(first, ir.VectorType(_BYTE, size).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def low_bytes(typing: Any, data: Any, index: Any, limit: Any) -> Any:
    """Return a bit for each of the WINDOW bytes from ``data[index]`` that is at most `limit`."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        found = builder.load(_bytes_at(context, builder, WINDOW, data, *arguments[:2]), align=1)
        limits = broadcast(builder, builder.trunc(arguments[2], _BYTE), WINDOW)
        return builder.bitcast(builder.icmp_unsigned("<=", found, limits), ir.IntType(WINDOW))

    return types.uint64(data, types.int64, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def pop_bit(typing: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set, or 64, and the bits without it."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.cttz(arguments[0], ir.IntType(1)(0))
        rest = builder.and_(arguments[0], builder.sub(arguments[0], arguments[0].type(1)))
        return context.make_tuple(builder, signature.return_type, [place, rest])

    return types.Tuple([types.int64, types.uint64])(types.uint64), build


@intrinsic  # type: ignore[untyped-decorator]
def copy_stride(typing: Any, target: Any, i: Any, source: Any, j: Any) -> Any:
    """Do ``target[i : i + STRIDE] = source[j : j + STRIDE]``."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        found = builder.load(_bytes_at(context, builder, STRIDE, source, *arguments[2:]), align=1)
        builder.store(found, _bytes_at(context, builder, STRIDE, target, *arguments[:2]), align=1)

    return types.void(target, types.int64, source, types.int64), build
