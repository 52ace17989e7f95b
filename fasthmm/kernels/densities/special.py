"""Special functions on vectors, for the formulas of `univariate`."""

import math

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel
from fasthmm.jit.vector import Vector, any_of, fma, lane, select, splat
from fasthmm.jit.vector_math import log

# Each series has its highest power first.
_SINE = tuple((-1) ** j / math.factorial(2 * j + 1) for j in range(10, -1, -1))
_COSINE = tuple((-1) ** j / math.factorial(2 * j) for j in range(11, -1, -1))
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
# From here on, Stirling's series is exact to rounding.
_STIRLING_FROM = 8


@inline
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    value = fma(x, coefficients[0], coefficients[1])
    for coefficient in coefficients[2:]:
        value = fma(value, x, coefficient)
    return value


@inline
def unchanged(x: Vector) -> Vector:
    """For a family whose states share no work."""
    return x


@inline
def log_positive(x: Vector) -> Vector:
    """The logarithm of any positive number, even a subnormal one."""
    tiny = x < 1e-300
    return log(x * select(tiny, 2.0**64, 1.0)) - select(tiny, 64 * math.log(2), 0.0)


@inline
def log_ratio(ratio: Vector, excess: Vector) -> Vector:
    """The logarithm of `ratio`. Near 1, it has the digits of `excess`, which is ``ratio - 1``."""
    near = excess > -0.5
    rounded = select(near, excess + 1.0, ratio)
    return log(rounded) + select(near, (excess - (rounded - 1.0)) / rounded, 0.0)


@inline
def log1p(x: Vector) -> Vector:
    """``log(1 + x)``, for x above -1."""
    return log_ratio(x + 1.0, x)


@inline
def cos_and_sin(x: Vector) -> tuple[Vector, Vector]:
    """For angles within a turn of 0: the series of a quarter of the angle, doubled twice."""
    quarter = x * 0.25
    square = quarter * quarter
    cos, sin = _polynomial(square, _COSINE), _polynomial(square, _SINE) * quarter
    for _ in range(2):
        cos, sin = (cos - sin) * (cos + sin), 2.0 * sin * cos
    return cos, sin


@inline
def stirling_remainder(z: Vector) -> Vector:
    """``log Γ(z) - (z - ½) log z + z - ½ log 2π``. A small z is moved up by Γ(z + 1) = z Γ(z)."""
    small, far = z < _STIRLING_FROM, z + _STIRLING_FROM
    inverse = 1.0 / select(small, far, z)
    series = _polynomial(inverse * inverse, _STIRLING) * inverse
    if not any_of(small):
        return series
    product = z + 1.0
    for j in range(2, _STIRLING_FROM):
        product = product * (z + j)
    moved = (far - 0.5) * log(far) - (z + 0.5) * log(z) - log(product) - _STIRLING_FROM
    return series + select(small, moved, 0.0)


@kernel
def stirling_remainders(values: Floats) -> None:
    """Replace each of `values` (n,) by its `stirling_remainder`."""
    for i in range(len(values)):
        values[i] = lane(stirling_remainder(splat(values[i], 8)), 0)
