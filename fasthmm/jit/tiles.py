"""Matrix products small enough to keep their results in registers.

Each works in either semiring: sums of products, or with `tropical` maxima of sums.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fasthmm.jit.vector import (
    BITS,
    DOUBLE,
    VectorType,
    broadcast,
    called,
    data_of,
    halves_swapped,
    instruction,
    larger,
    loaded,
    shuffled,
    stored,
)


def _hidden_one(builder: Any, width: int) -> Any:
    """Emit ones that LLVM will not optimise away.

    AMD cores add and take maxima in the same units. Adding as ``x * 1 + y``, which rounds exactly
    as ``x + y`` does, moves half of a max-plus product to the idle multipliers.
    """
    ones = ir.Constant(ir.VectorType(DOUBLE, 4), [1.0] * 4)
    return shuffled(builder, called(builder, "arithmetic.fence", ones), [*range(4)] * (width // 4))


def _accumulated(builder: Any, tropical: bool, one: Any, so_far: Any, left: Any, right: Any) -> Any:
    if tropical:
        term = (
            builder.fadd(left, right)
            if one is None
            else called(builder, "fmuladd", left, one, right)
        )
        return term if so_far is None else larger(builder, term, so_far)
    if so_far is None:
        return builder.fmul(left, right)
    return called(builder, "fmuladd", left, right, so_far)


@instruction
def row_product(_: Any, row: Any, packed: Any, tropical: Any) -> Any:
    """``row_product(row, packed, tropical)``: a vector times a narrow packed matrix."""
    width, is_tropical = row.width, tropical.literal_value
    swaps = min(width, 4) - 1

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix = data_of(context, builder, packed, arguments[1])
        # Terms whose source lies in the other half of a register are summed there, and cross once.
        sums: list[Any] = [None, None]
        # Up to four states the chain's latency matters more, and an addition is the quicker.
        one = _hidden_one(builder, width) if is_tropical and width > 4 else None
        for i in range(width):
            left = shuffled(builder, arguments[0], [(i & ~2) ^ (j & swaps) for j in range(width)])
            right = loaded(builder, matrix, BITS(i * width), width)
            sums[i >> 1 & 1] = _accumulated(
                builder, is_tropical, one, sums[i >> 1 & 1], left, right
            )
        near, far = sums
        if far is None:
            return near
        far = halves_swapped(builder, far)
        return larger(builder, near, far) if is_tropical else builder.fadd(near, far)

    return VectorType(width)(row, packed, tropical), lower


def tile(
    n_rows: int, n_panels: int, n_lanes: int, tropical: bool, add: bool = False, n_parts: int = 1
) -> Any:
    """Make the operation ``(depth, left, right, out)`` that computes one block of a product.

    The block has `n_rows` rows of `n_panels` vectors, and with `add` it is added to `out`. Every
    element deals its terms in order to `n_parts` partial sums, so its bits do not depend on the
    block's shape. The depth is rounded up to a multiple of `n_parts`. The operands:

    left : (pointer, row stride, depth stride)
    right : (pointer, panel stride, depth stride)
    out : (pointer, row stride)
    """
    cells = [(row, panel) for row in range(n_rows) for panel in range(n_panels)]
    kind = ir.VectorType(DOUBLE, n_lanes)
    nothing = ir.Constant(kind, [float("-inf") if tropical else 0.0] * n_lanes)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def offset(count: int, stride: Any, base: Any) -> Any:
            return builder.add(builder.mul(BITS(count), stride), base)

        lefts, row_stride, left_step = cgutils.unpack_tuple(builder, arguments[1])
        rights, panel_stride, right_step = cgutils.unpack_tuple(builder, arguments[2])
        outs, out_stride = cgutils.unpack_tuple(builder, arguments[3])
        parts = [
            {cell: cgutils.alloca_once_value(builder, nothing) for cell in cells}
            for _ in range(n_parts)
        ]
        one = _hidden_one(builder, n_lanes) if tropical else None

        def add_terms(sums: dict[tuple[int, int], Any], index: Any) -> None:
            left_base, right_base = (builder.mul(index, s) for s in (left_step, right_step))
            vectors = [
                loaded(builder, rights, offset(panel, panel_stride, right_base), n_lanes)
                for panel in range(n_panels)
            ]
            for row, panel in cells:
                value = builder.load(builder.gep(lefts, [offset(row, row_stride, left_base)]))
                factors = broadcast(builder, value, n_lanes), vectors[panel]
                so_far = builder.load(sums[row, panel])
                builder.store(
                    _accumulated(builder, tropical, one, so_far, *factors), sums[row, panel]
                )

        with cgutils.for_range_slice(builder, BITS(0), arguments[0], BITS(n_parts)) as (first, _):
            for k, sums in enumerate(parts):
                add_terms(sums, builder.add(first, BITS(k)))
        for row, panel in cells:
            place = offset(row, out_stride, BITS(panel * n_lanes))
            result, *others = (builder.load(sums[row, panel]) for sums in parts)
            for other in others:
                result = larger(builder, result, other) if tropical else builder.fadd(result, other)
            if add:
                result = builder.fadd(result, loaded(builder, outs, place, n_lanes))
            stored(builder, outs, place, result)
        return context.get_dummy_value()

    def block(_: Any, depth: Any, left: Any, right: Any, out: Any) -> Any:
        return types.none(types.int64, left, right, out), lower

    return instruction(block)
