"""Subtraction-free elimination of a dense matrix, in blocks so that BLAS does the work.

The matrices hold I - Q. Their off-diagonal entries are never positive, so that each minus sign
below adds magnitudes, as does each step of a triangular solve.
"""

import numpy as np
from scipy.linalg import blas

from fasthmm.arrays import Floats

_LEAF = 24
# An underflow moves an entry by under 1e-323; this leaves room for many, at full precision.
_UNDERFLOW = 1e-300
_NEGLIGIBLE = 1e-280


def solve_dense(rates: Floats, exits: Floats, sources: Floats, transposed: bool) -> Floats | None:
    """Return N @ sources, or N.T @ sources, or None if float64's range may have spoilt it."""
    factors = np.negative(rates, order="F")
    # A column of ones measures how far each component magnifies an error in the matrix.
    x = np.ones((len(sources), sources.shape[1] + 1), order="F")
    x[:, 1:] = sources
    with np.errstate(all="ignore"):
        _factor(factors, exits.copy())
        for lower in (False, True) if transposed else (True, False):
            x = blas.dtrsm(
                1, factors, x, lower=lower, diag=lower, trans_a=transposed, overwrite_b=1
            )
        solution = x[:, 1:]
        noise = np.outer(_UNDERFLOW * x[:, 0], 1 + solution.sum(axis=0))
        trusted = np.isfinite(x).all() and ((solution > noise) | (noise < _NEGLIGIBLE)).all()
    return solution if trusted else None


def _factor(a: Floats, exits: Floats) -> None:
    """Replace `a` by its factors L and U, taking each pivot as the sum of what leaves its state."""
    if len(a) <= _LEAF:
        for k in range(len(a)):
            row, column = a[k, k + 1 :], a[k + 1 :, k]
            a[k, k] = exits[k] - row.sum()
            column /= a[k, k]
            a[k + 1 :, k + 1 :] -= column[:, None] * row
            exits[k + 1 :] -= column * exits[k]
        return
    head, tail = slice(len(a) // 2), slice(len(a) // 2, None)
    _factor(a[head, head], exits[head] - a[head, tail].sum(axis=1))
    corner = np.asfortranarray(a[head, head])
    a[head, tail] = upper = blas.dtrsm(1, corner, a[head, tail], lower=1, diag=1)
    a[tail, head] = lower = blas.dtrsm(1, corner, a[tail, head], side=1)
    a[tail, tail] = blas.dgemm(-1, lower, upper, 1, a[tail, tail])
    head_exits = blas.dtrsv(corner, exits[head], lower=1, diag=1)
    del corner, upper
    _factor(a[tail, tail], blas.dgemv(-1, lower, head_exits, 1, exits[tail]))
