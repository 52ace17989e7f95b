"""Exponentials, logarithms and powers of two on vectors, within two units in the last place."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from fasthmm.jit.vector import BITS, DOUBLE, as_bits, called, instruction, lanewise

# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -0.00021219444005469057
# Adding this rounds a number to an integer, which then stands in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_EXPONENT_FIELD = 0x7FF << 52
_EXP_SERIES = [1 / math.factorial(power) for power in range(2, 14)]
_ATANH_SERIES = [2 / (2 * power + 1) for power in range(1, 11)]

#: `exp` gives zero below this, so that it never makes a subnormal number.
EXP_FLOOR = -708.0


def _like(vector: Any, value: float) -> Any:
    return ir.Constant(vector.type, [value] * vector.type.count)


def _as_floats(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.VectorType(DOUBLE, bits.type.count))


def _fma(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    operands = (_like(left, x) if isinstance(x, float) else x for x in (left, right, addend))
    return called(builder, "fmuladd", *operands)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Emit a polynomial by Estrin's scheme, whose chain of dependent steps is short."""
    terms = [_like(x, coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [_fma(builder, x, high, low) for low, high in pairs] + terms[len(terms) & ~1 :]
        x = builder.fmul(x, x)
    return terms[0]


def _exp(builder: Any, x: Any) -> Any:
    rounded = _fma(builder, x, 1 / math.log(2), _ROUNDER)
    power = builder.fsub(rounded, _like(x, _ROUNDER))
    rest = _fma(builder, power, -_LN2_LOW, _fma(builder, power, -_LN2_HIGH, x))
    tail = _polynomial(builder, rest, _EXP_SERIES)
    near_one = builder.fadd(_fma(builder, builder.fmul(rest, rest), tail, rest), _like(x, 1.0))
    bits = as_bits(builder, rounded)
    scaled = builder.add(as_bits(builder, near_one), builder.shl(bits, _like(bits, 52)))
    in_range = builder.fcmp_ordered(">=", x, _like(x, EXP_FLOOR))
    return builder.select(in_range, _as_floats(builder, scaled), _like(x, 0.0))


def _exponents(builder: Any, x: Any) -> Any:
    bits = as_bits(builder, x)
    field = builder.lshr(bits, _like(bits, 52))
    biased = _as_floats(builder, builder.or_(field, as_bits(builder, _like(x, 2.0**52))))
    return builder.fsub(biased, _like(x, 2.0**52 + 1023))


def _log(builder: Any, x: Any) -> Any:
    # Write x as m * 2**power with m between sqrt(1/2) and sqrt(2).
    bits = as_bits(builder, x)
    offset = as_bits(builder, _like(x, math.sqrt(0.5)))
    moved = builder.add(builder.sub(bits, offset), _like(bits, 1023 << 52))
    power = _exponents(builder, _as_floats(builder, moved))
    m = _as_floats(builder, builder.add(builder.and_(moved, _like(bits, 2**52 - 1)), offset))
    # log m = 2 atanh(s) for s = f / (2 + f) and f = m - 1; and 2 s = f - s f.
    f = builder.fsub(m, _like(x, 1.0))
    s = builder.fdiv(f, builder.fadd(m, _like(x, 1.0)))
    square = builder.fmul(s, s)
    tail = _fma(builder, square, _polynomial(builder, square, _ATANH_SERIES), builder.fneg(f))
    small = _fma(builder, s, tail, builder.fmul(power, _like(x, _LN2_LOW)))
    return _fma(builder, power, _LN2_HIGH, builder.fadd(f, small))


@instruction
def exp(_: Any, vector: Any) -> Any:
    """``exp(vector)`` for values under 709. It is 0 below `EXP_FLOOR`, and for NaN."""
    return lanewise(_exp, vector)


@instruction
def log(_: Any, vector: Any) -> Any:
    """``log(vector)`` for positive, normal values; other lanes get a meaningless number."""
    return lanewise(_log, vector)


@instruction
def ceil(_: Any, vector: Any) -> Any:
    """``ceil(vector)``: lane by lane."""
    return lanewise(lambda builder, x: called(builder, "ceil", x), vector)


@instruction
def unit_scale(_: Any, vector: Any) -> Any:
    """``unit_scale(vector)``: the power of two that brings each lane into [1, 2)."""

    def emit(builder: Any, x: Any) -> Any:
        bits = as_bits(builder, x)
        field = builder.and_(bits, _like(bits, _EXPONENT_FIELD))
        return _as_floats(builder, builder.sub(_like(bits, 2046 << 52), field))

    return lanewise(emit, vector)


@instruction
def exponents(_: Any, vector: Any) -> Any:
    """``exponents(vector)``: floor(log2) of each positive, normal lane; -1023 for 0.0."""
    return lanewise(_exponents, vector)


@instruction
def exponent_of(_: Any, value: Any) -> Any:
    """``exponent_of(value)``: the integer floor(log2(value)) of a positive, normal number."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(builder.lshr(builder.bitcast(arguments[0], BITS), BITS(52)), BITS(1023))

    return types.int64(types.float64), lower


@instruction
def rough_inverse_root(_: Any, vector: Any) -> Any:
    """``rough_inverse_root(vector)``: ``1 / sqrt(x)`` within 4%, for a positive, normal x."""

    def emit(builder: Any, values: Any) -> Any:
        # The bits of a float are nearly linear in its logarithm.
        bits = as_bits(builder, values)
        half = builder.lshr(bits, _like(bits, 1))
        return _as_floats(builder, builder.sub(_like(bits, 0x5FE6E8 << 40), half))

    return lanewise(emit, vector)
