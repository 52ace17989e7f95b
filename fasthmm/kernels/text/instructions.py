"""Operations on sixteen bytes at once. None checks bounds, so buffers end in padding."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fasthmm.kernels.vector import broadcast, data_of

STRIDE = 16

_BYTE = ir.IntType(8)
_BYTES = ir.VectorType(_BYTE, STRIDE)


def _bytes_at(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    first = builder.gep(data_of(context, builder, kind, array), [index])
    return builder.bitcast(first, _BYTES.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def bytes_above(typing: Any, data: Any, index: Any, limit: Any) -> Any:
    """Count the bytes from ``data[index]`` on that exceed `limit`, up to STRIDE."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        found = builder.load(_bytes_at(context, builder, data, *arguments[:2]), align=1)
        limits = broadcast(builder, builder.trunc(arguments[2], _BYTE), STRIDE)
        flags = builder.bitcast(builder.icmp_unsigned("<=", found, limits), ir.IntType(STRIDE))
        return builder.zext(builder.cttz(flags, ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(data, types.int64, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def copy_stride(typing: Any, target: Any, i: Any, source: Any, j: Any) -> Any:
    """Do ``target[i : i + STRIDE] = source[j : j + STRIDE]``."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        found = builder.load(_bytes_at(context, builder, source, *arguments[2:]), align=1)
        builder.store(found, _bytes_at(context, builder, target, *arguments[:2]), align=1)

    return types.void(target, types.int64, source, types.int64), build
