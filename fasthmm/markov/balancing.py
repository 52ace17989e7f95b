"""Take the drift out of a class by a diagonal similarity, which keeps its eigenvalues."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from fasthmm.arrays import Floats
from fasthmm.markov.matrix import Matrix, dense

_MAX_STEPS = 100


def with_even_flows(rates: Matrix) -> Matrix:
    """Return ``rates[i, j] * exp(x[j] - x[i])``, with each row's sum near its column's.

    Newton's method finds the x that minimises the sum of all entries. Any x keeps the eigenvalues,
    so stopping early is safe. LAPACK's own balancing looks at one state at a time, and cannot see
    a drift that is the same everywhere.
    """
    flows = sparse.coo_array(rates, copy=True)
    for _ in range(_MAX_STEPS):
        step = _newton_step(flows)
        change = step[flows.col] - step[flows.row]
        change /= max(1, abs(change).max() / 4)
        while abs(change).max() > 1e-4 and flows.data @ np.expm1(change) >= 0:
            change /= 2
        if not abs(change).max() > 1e-4:
            break
        flows.data *= np.exp(change)
    return flows.tocsr() if sparse.issparse(rates) else dense(flows)


def _newton_step(flows: Matrix) -> Floats:
    n = flows.shape[0]
    hessian = sparse.csc_array(csgraph.laplacian(flows + flows.T))
    # Adding a constant to x changes nothing, so the Laplacian alone is singular.
    hessian += 1e-13 * hessian.diagonal().max() * sparse.eye_array(n, format="csc")
    surplus = flows.sum(axis=1) - flows.sum(axis=0)
    if hessian.nnz > n * n / 20:
        return np.asarray(linalg.lu_solve(linalg.lu_factor(dense(hessian)), surplus))
    return np.asarray(spsolve(hessian, surplus))
