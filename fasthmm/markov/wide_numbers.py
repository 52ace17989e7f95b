"""Non-negative numbers of unlimited range: mantissa · 2^(LEVEL_BITS · level).

A complex128 serves as the pair (mantissa, level), so that one array holds both. The mantissa stays
within 2^±(LEVEL_BITS / 2), where no product overflows. Zero has the level -inf.
"""

from fasthmm.jit import inline

LEVEL_BITS = 512

_LEVEL = 2.0**LEVEL_BITS
_HALF_LEVEL = 2.0 ** (LEVEL_BITS // 2)


@inline
def _normalised(mantissa: float, level: float) -> complex:
    if mantissa > _HALF_LEVEL:
        return complex(mantissa / _LEVEL, level + 1)
    if mantissa < 1 / _HALF_LEVEL:
        return complex(mantissa * _LEVEL, level - 1)
    return complex(mantissa, level)


@inline
def plus(a: complex, b: complex) -> complex:
    """Return a + b."""
    if a.imag == b.imag:
        return _normalised(a.real + b.real, a.imag)
    if a.imag < b.imag:
        a, b = b, a
    return _normalised(a.real + b.real / _LEVEL, a.imag) if a.imag == b.imag + 1 else a


@inline
def times(a: complex, b: complex) -> complex:
    """Return a · b."""
    return _normalised(a.real * b.real, a.imag + b.imag)


@inline
def over(a: complex, b: complex) -> complex:
    """Return a / b."""
    return _normalised(a.real / b.real, a.imag - b.imag)
