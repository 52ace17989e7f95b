"""A float64 vector type for kernels, whose width is a power of two known at compile time.

LLVM cuts a vector into whatever registers the CPU has. Arithmetic and comparisons use Python's
operators and broadcast a number on either side. Memory is addressed by flat offset into a
C-contiguous array, or from a pointer made by `at`; nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# These exist only inside compiled code; the names document signatures.
Vector: TypeAlias = Any
Pointer: TypeAlias = Any

DOUBLE = ir.DoubleType()
INDEX = ir.IntType(32)
BITS = ir.IntType(64)


class VectorType(types.Type):  # type: ignore[misc]
    """Numba's type for `width` float64 values, or for as many flags."""

    def __init__(self, width: int, flags: bool = False) -> None:
        self.width = width
        self.flags = flags
        super().__init__(f"{'Mask' if flags else 'Vector'}{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = ir.IntType(1) if kind.flags else DOUBLE
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def instruction(typer: Callable[..., Any]) -> Any:
    """Declare an operation that emits LLVM IR in place. Integer constants arrive as literals."""
    return intrinsic(prefer_literal=True)(typer)


def shuffled(builder: Any, vector: Any, lanes: list[int], second: Any = None) -> Any:
    """Emit the vector of the given lanes of `vector`, followed by those of `second`."""
    choice = ir.Constant(ir.VectorType(INDEX, len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector if second is None else second, choice)


def broadcast(builder: Any, value: Any, width: int) -> Any:
    """Emit a vector with `value` in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    return shuffled(builder, builder.insert_element(empty, value, INDEX(0)), [0] * width)


def loaded(builder: Any, pointer: Any, offset: Any, width: int) -> Any:
    """Emit a load of `width` values."""
    kind = ir.VectorType(DOUBLE, width)
    return builder.load(builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer()), align=8)


def stored(builder: Any, pointer: Any, offset: Any, vector: Any) -> None:
    """Emit a store of a vector."""
    place = builder.bitcast(builder.gep(pointer, [offset]), vector.type.as_pointer())
    builder.store(vector, place, align=4)


def called(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit a call of one of LLVM's lane-wise functions."""
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    name = f"llvm.{name}.v{kind.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def halves_swapped(builder: Any, vector: Any) -> Any:
    """Emit the vector with lane j moved to lane j ^ 2."""
    width = vector.type.count
    # Given what looks like two sources, LLVM picks a swap that is twice as fast on AMD cores.
    lanes = [j ^ 2 if j & 2 == 0 else width + (j ^ 2) for j in range(width)]
    return shuffled(builder, vector, lanes, called(builder, "arithmetic.fence", vector))


def larger(builder: Any, left: Any, right: Any) -> Any:
    """Emit the lane-wise maximum, in the form that becomes one instruction."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def as_bits(builder: Any, vector: Any) -> Any:
    """Emit the vector's bit patterns as integers."""
    return builder.bitcast(vector, ir.VectorType(BITS, vector.type.count))


def data_of(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Emit the address of an array's first element, or pass a pointer through."""
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    return value


def _place(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    offset = context.cast(builder, arguments[1], signature.args[1], types.int64)
    return data_of(context, builder, signature.args[0], arguments[0]), offset


def _width_of(kinds: Any) -> int:
    return next((kind.width for kind in kinds if isinstance(kind, VectorType)), 0)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap ``emit(builder, *vectors)`` so that numbers among the operands are broadcast."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width = _width_of(signature.args)
        vectors = [
            value
            if isinstance(kind, VectorType)
            else broadcast(builder, context.cast(builder, value, kind, types.float64), width)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return emit(builder, *vectors)

    return lower


def lanewise(emit: Callable[..., Any], *kinds: Any, flags: bool = False) -> tuple[Any, Any]:
    """Type and lower an operation whose result is as wide as its vector operands."""
    return VectorType(_width_of(kinds), flags)(*kinds), _lowering(emit)


def _define_operator(symbol: Any, emit: Callable[..., Any], flags: bool) -> None:
    def typer(left: Any, right: Any) -> VectorType | None:
        width = _width_of((left, right))
        return VectorType(width, flags) if width else None

    type_callable(symbol)(lambda context: typer)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(symbol, *kinds)(_lowering(emit))


def _comparison(relation: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(relation, left, right)


for _symbol, _emit, _flags in (
    (operator.add, ir.IRBuilder.fadd, False),
    (operator.iadd, ir.IRBuilder.fadd, False),
    (operator.sub, ir.IRBuilder.fsub, False),
    (operator.mul, ir.IRBuilder.fmul, False),
    (operator.truediv, ir.IRBuilder.fdiv, False),
    (operator.and_, ir.IRBuilder.and_, True),
    (operator.or_, ir.IRBuilder.or_, True),
    (operator.lt, _comparison("<"), True),
    (operator.gt, _comparison(">"), True),
    (operator.ge, _comparison(">="), True),
    (operator.eq, _comparison("=="), True),
):
    _define_operator(_symbol, _emit, _flags)


@instruction
def at(_: Any, memory: Any, offset: Any) -> Any:
    """``at(memory, offset)``: a pointer to that element. The array must outlive it."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, index = _place(context, builder, signature, arguments)
        return builder.gep(pointer, [index])

    return types.CPointer(memory.dtype)(memory, offset), lower


@instruction
def local(_: Any, size: Any, dtype: Any) -> Any:
    """``local(size, dtype)``: a pointer to `size` uninitialised elements on the stack."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = cgutils.alloca_once(
            builder, context.get_data_type(dtype.dtype), size.literal_value
        )
        memory.align = 64
        return memory

    return types.CPointer(dtype.dtype)(size, dtype), lower


@instruction
def load(_: Any, memory: Any, offset: Any, width: Any) -> Any:
    """``load(memory, offset, width)``: `width` consecutive values."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return loaded(builder, *_place(context, builder, signature, arguments), width.literal_value)

    return VectorType(width.literal_value)(memory, offset, width), lower


@instruction
def store(_: Any, memory: Any, offset: Any, vector: Any) -> Any:
    """``store(memory, offset, vector)``: write the lanes, truncated if `memory` holds integers."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = arguments[2]
        if isinstance(memory.dtype, types.Integer):
            element = context.get_data_type(memory.dtype)
            values = builder.fptosi(values, ir.VectorType(element, vector.width))
        stored(builder, *_place(context, builder, signature, arguments), values)
        return context.get_dummy_value()

    return types.none(memory, offset, vector), lower


@instruction
def splat(_: Any, value: Any, width: Any) -> Any:
    """``splat(value, width)``: a vector with `value` in every lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return broadcast(builder, arguments[0], width.literal_value)

    return VectorType(width.literal_value)(types.float64, width), lower


@instruction
def lane(_: Any, vector: Any, index: Any) -> Any:
    """``lane(vector, index)``: one of the values."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float64(vector, types.int64), lower


@instruction
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """``fma(left, right, addend)``: ``left * right + addend``, fused where the CPU can."""
    return lanewise(lambda builder, *terms: called(builder, "fmuladd", *terms), left, right, addend)


@instruction
def scalar_fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """``scalar_fma(left, right, addend)``: `fma` for numbers, rounded as it is for vectors."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(DOUBLE, [DOUBLE] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, "llvm.fmuladd.f64")
        return builder.call(fused, arguments)

    return types.float64(types.float64, types.float64, types.float64), lower


@instruction
def maximum(_: Any, left: Any, right: Any) -> Any:
    """``maximum(left, right)``: lane by lane; `right` where either is NaN."""
    return lanewise(larger, left, right)


@instruction
def select(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """``select(mask, chosen, otherwise)``: lane by lane."""
    return lanewise(ir.IRBuilder.select, mask, chosen, otherwise)


@instruction
def has_bits(_: Any, vector: Any) -> Any:
    """``has_bits(vector)``: the lanes that are not +0.0. Unlike a comparison, it sees -0.0."""

    def emit(builder: Any, values: Any) -> Any:
        bits = as_bits(builder, values)
        return builder.icmp_unsigned("!=", bits, ir.Constant(bits.type, None))

    return lanewise(emit, vector, flags=True)


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), BITS)


@instruction
def any_of(_: Any, mask: Any) -> Any:
    """``any_of(mask)``: whether any lane is set."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.icmp_unsigned("!=", _mask_bits(builder, arguments[0]), BITS(0))

    return types.boolean(mask), lower


@instruction
def bits_of(_: Any, mask: Any) -> Any:
    """``bits_of(mask)``: an integer whose bit j is lane j."""
    return types.int64(mask), lambda _, builder, __, arguments: _mask_bits(builder, arguments[0])


@instruction
def last_of(_: Any, mask: Any) -> Any:
    """``last_of(mask)``: the highest lane that is set. One must be."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(_mask_bits(builder, arguments[0]), cgutils.true_bit)
        return builder.xor(zeros, BITS(63))

    return types.int64(mask), lower


def _across_lanes(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        width = vector.type.count
        size = min(width, 4)
        parts = [shuffled(builder, vector, [*range(i, i + size)]) for i in range(0, width, size)]
        while len(parts) > 1:
            parts.append(combine(builder, parts.pop(0), parts.pop(0)))
        result = parts[0]
        result = combine(builder, result, shuffled(builder, result, [i ^ 1 for i in range(size)]))
        if size == 4:
            result = combine(builder, result, halves_swapped(builder, result))
        return shuffled(builder, result, [i % size for i in range(width)])

    return emit


@instruction
def total(_: Any, vector: Any) -> Any:
    """``total(vector)``: the sum of the lanes, in every lane."""
    return lanewise(_across_lanes(ir.IRBuilder.fadd), vector)


@instruction
def peak(_: Any, vector: Any) -> Any:
    """``peak(vector)``: the largest lane, in every lane."""
    return lanewise(_across_lanes(larger), vector)
