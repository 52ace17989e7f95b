"""The one vector operation of the Viterbi recursion."""

from typing import Any

from llvmlite import ir
from numba import types

from fasthmm.kernels.vector import broadcast, data_of, instruction

_WORD = ir.IntType(32)


@instruction
def relax(
    typing: Any, width: Any, best: Any, target: Any, source: Any, steps: Any, at: Any, delta: Any
) -> Any:
    """Set ``best[target + i] = max(best[source + i], delta + 8 * steps[at + i])`` for i < width.

    `width` is a constant, `best` is int32 and `steps` int16. Nothing checks bounds.
    """
    size = width.literal_value

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def lanes(array: int, index: int) -> Any:
            data = data_of(context, builder, signature.args[array], arguments[array])
            vector = ir.VectorType(context.get_data_type(signature.args[array].dtype), size)
            return builder.bitcast(builder.gep(data, [arguments[index]]), vector.as_pointer())

        step = builder.sext(builder.load(lanes(4, 5), align=2), ir.VectorType(_WORD, size))
        base = broadcast(builder, builder.trunc(arguments[6], _WORD), size)
        new = builder.add(base, builder.shl(step, broadcast(builder, _WORD(3), size)))
        old = builder.load(lanes(1, 3), align=4)
        larger = builder.select(builder.icmp_signed(">", new, old), new, old)
        builder.store(larger, lanes(1, 2), align=4)

    index = types.int64
    return types.void(width, best, index, index, steps, index, index), build
