"""The second largest modulus among a chain's eigenvalues."""

import contextlib
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import ArpackNoConvergence, eigs

from fasthmm.arrays import Floats
from fasthmm.markov.matrix import Matrix, block, dense
from fasthmm.markov.memory import require_floats
from fasthmm.markov.structure import Structure

_ALWAYS_DENSE = 2000


def second_modulus(matrix: Matrix, structure: Structure) -> float:
    """Return the modulus, taking each class apart, as repeated eigenvalues are ill-conditioned."""
    closed = structure.closed
    if closed.sum() > 1 or structure.periods[closed][0] > 1:
        return 1.0
    alone = structure.sizes == 1
    modulus = matrix.diagonal()[structure.roots[alone & ~closed]].max(initial=0)
    states, bounds = structure.grouped(~alone)
    grouped = block(matrix, states, states)
    for label, (first, end) in zip(np.flatnonzero(~alone), pairwise(bounds), strict=True):
        moduli = _leading_moduli(grouped[first:end, first:end], structure.balanced[label])
        modulus = max(modulus, moduli[-2 if closed[label] else -1])
    return min(float(modulus), 1.0)


def _leading_moduli(rates: Matrix, balanced: bool) -> Floats:
    """Return the largest moduli of a class's eigenvalues, in rising order."""
    n = rates.shape[0]
    if balanced:
        # This has the same eigenvalues, and a drift cannot make them ill-conditioned.
        roots = rates**0.5
        rates = roots * roots.T
    if sparse.issparse(rates) and n > _ALWAYS_DENSE:
        guess = np.random.default_rng(0).random(n)
        # Where the leading eigenvalues crowd together ARPACK stalls, so its work is bounded.
        options = {"ncv": 40, "maxiter": min(200, 10 + 10**7 // n), "tol": 1e-12}
        with contextlib.suppress(ArpackNoConvergence):
            found = eigs(rates, v0=guess, return_eigenvectors=False, **options)
            return np.sort(abs(found))
    require_floats(3 * n * n, f"the eigenvalues of {n:,} states")
    return np.sort(abs((linalg.eigvalsh if balanced else linalg.eigvals)(dense(rates))))
