"""Ask the CPU for memory ahead of its use."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fasthmm.kernels.vector import data_of


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start fetching ``array[index]`` into the cache. An index out of range does no harm."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        element = builder.gep(data_of(context, builder, array, arguments[0]), [arguments[1]])
        builder.call(function, [builder.bitcast(element, kind.args[0]), word(0), word(3), word(1)])

    return types.void(array, types.int64), build
