"""The second largest modulus among a chain's eigenvalues.

Rounding can move the eigenvalues of a matrix that is far from symmetric by most of their size. So
each is found twice, once with noise added, and counts only if the two agree.
"""

import contextlib
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import ArpackError, aslinearoperator, eigs

from fasthmm.arrays import Array
from fasthmm.markov.balancing import with_even_flows
from fasthmm.markov.matrix import Matrix, block, compressed, dense
from fasthmm.markov.memory import require_floats
from fasthmm.markov.structure import Structure

_ALWAYS_DENSE = 2000
# Well above LAPACK's own rounding, so that it moves an eigenvalue further than that did.
_NOISE = 1e-14
_AGREEMENT = 1e-6
_SAME_ENTRY = 4 * np.finfo(np.float64).eps


class _Range(NamedTuple):
    """Where a modulus lies. The ends are equal if it is known."""

    low: float
    high: float


def second_modulus(matrix: Matrix, structure: Structure) -> float:
    """Return the modulus, or raise a ValueError if rounding would decide it."""
    low, high = _chain_range(matrix, structure, split_restarts=True)
    if high - low > _AGREEMENT:
        raise ValueError(
            "the second eigenvalue is too sensitive to rounding to be computed; "
            f"its modulus is at most about {min(high, 1):.3g}"
        )
    return min(float(low), 1.0)


def _chain_range(matrix: Matrix, structure: Structure, split_restarts: bool) -> _Range:
    """Take each class apart, as an eigenvalue that classes share is ill-conditioned."""
    closed = structure.closed
    if closed.sum() > 1 or structure.periods[closed][0] > 1:
        return _Range(1, 1)
    alone = structure.sizes == 1
    low = high = matrix.diagonal()[structure.roots[alone & ~closed]].max(initial=0)
    states, bounds = structure.grouped(~alone)
    grouped = block(matrix, states, states)
    for label, (first, end) in zip(np.flatnonzero(~alone), pairwise(bounds), strict=True):
        rates = grouped[first:end, first:end]
        if structure.balanced[label]:
            found = _reversible_range(rates, closed[label])
        elif split_restarts and closed[label] and (rest := _without_restarts(rates)) is not None:
            share = rest.sum(axis=1).max()
            rest = rest / share
            inner = _chain_range(rest, Structure(rest), split_restarts=False)
            found = _Range(share * inner.low, share * inner.high)
        else:
            found = _checked_range(rates, closed[label])
        low, high = max(low, found.low), max(high, found.high)
    return _Range(low, high)


def _without_restarts(rates: Matrix) -> Matrix | None:
    """Take out the moves that are as likely from every state; None if that frees few entries.

    Subtracting one row from all rows changes no eigenvalue but 1 (Brauer's theorem). What is left
    of success runs is triangular, and what is left of a walk with restarts is reversible.
    """
    rest = compressed(rates).copy()
    floors = dense(rest.min(axis=0)).ravel()
    excess = rest.data - floors[rest.indices]
    freed = excess <= _SAME_ENTRY * rest.data
    rest.data = np.where(freed, 0, excess)
    rest.eliminate_zeros()
    if freed.sum() <= np.count_nonzero(floors) or not np.diff(rest.indptr).all():
        return None
    return rest if sparse.issparse(rates) else dense(rest)


def _reversible_range(rates: Matrix, closed: bool) -> _Range:
    # This has the same eigenvalues, and a drift cannot make them ill-conditioned.
    roots = rates**0.5
    modulus = _modulus(_eigenvalues(roots * roots.T, symmetric=True), closed)
    return _Range(modulus, modulus)


def _checked_range(rates: Matrix, closed: bool) -> _Range:
    found = _range_under_noise(rates, closed)
    if found.low < found.high:
        _require_dense(rates.shape[0])
        found = min(found, _range_under_noise(with_even_flows(rates), closed), key=_width)
    return found


def _width(found: _Range) -> float:
    return found.high - found.low


def _range_under_noise(rates: Matrix, closed: bool) -> _Range:
    clean, noisy = (_modulus(_eigenvalues(rates, noisy=noisy), closed) for noisy in (False, True))
    if abs(clean - noisy) <= _AGREEMENT:
        return _Range(clean, clean)
    # Noise scatters ill-conditioned eigenvalues around their true place, so the largest grows.
    return _Range(0, max(clean, noisy))


def _modulus(eigenvalues: Array, closed: bool) -> float:
    """Return the largest modulus, leaving out the eigenvalue 1 of a closed class."""
    if closed:
        eigenvalues = np.delete(eigenvalues, np.argmin(abs(eigenvalues - 1)))
    return float(abs(eigenvalues).max())


def _eigenvalues(rates: Matrix, symmetric: bool = False, noisy: bool = False) -> Array:
    """Return all eigenvalues of a class, or at least the largest two."""
    n = rates.shape[0]
    guess, left, right = np.random.default_rng(int(noisy)).normal(size=(3, n, 1))
    if sparse.issparse(rates) and n > _ALWAYS_DENSE:
        operator = aslinearoperator(rates)
        if noisy:
            operator += aslinearoperator(_NOISE * left) @ aslinearoperator(right.T)
        # Where the leading eigenvalues crowd together ARPACK stalls, so its work is bounded.
        options = {"ncv": 40, "maxiter": min(200, 10 + 10**7 // n), "tol": 1e-12}
        with contextlib.suppress(ArpackError):
            return np.asarray(eigs(operator, v0=guess[:, 0], return_eigenvectors=False, **options))
    _require_dense(n)
    entries = dense(rates) + _NOISE * left * right.T if noisy else dense(rates)
    return np.asarray((linalg.eigvalsh if symmetric else linalg.eigvals)(entries))


def _require_dense(n: int) -> None:
    require_floats(3 * n * n, f"the eigenvalues of {n:,} states")
