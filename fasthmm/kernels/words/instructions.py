"""Machine operations that Numba has no name for. None checks bounds."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fasthmm.kernels.vector import data_of

_EIGHT_FLOATS = ir.VectorType(ir.FloatType(), 8)


def _pointer(context: Any, builder: Any, kind: Any, to: Any, array: Any, index: Any) -> Any:
    element = builder.gep(data_of(context, builder, kind, array), [index])
    return builder.bitcast(element, to.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def eight_bytes(typing: Any, data: Any, index: Any) -> Any:
    """Read ``data[index : index + 8]`` as one little-endian number."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, data, ir.IntType(64), *arguments), align=1)

    return types.uint64(data, types.int64), build


@intrinsic  # type: ignore[untyped-decorator]
def add_eight(typing: Any, totals: Any, i: Any, values: Any, j: Any) -> Any:
    """Do ``totals[i : i + 8] += values[j : j + 8]`` on float32 arrays."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        target = _pointer(context, builder, totals, _EIGHT_FLOATS, *arguments[:2])
        source = _pointer(context, builder, values, _EIGHT_FLOATS, *arguments[2:])
        total = builder.fadd(builder.load(target, align=4), builder.load(source, align=4))
        builder.store(total, target, align=4)

    return types.void(totals, types.int64, values, types.int64), build
