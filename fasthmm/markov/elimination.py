"""Solve with N = (I - Q)⁻¹, where Q holds the moves within a set of states that is left for sure.

Every pivot is taken as the sum of the probabilities of leaving its state, never as 1 minus that of
staying. Nothing is subtracted, so every component has a small relative error however slow the
chain is (Grassmann, Taksar and Heyman, "Regenerative analysis and steady state distributions for
Markov chains", Operations Research 33, 1985).
"""

import numpy as np
from scipy import sparse

from fasthmm.arrays import Floats, Ints
from fasthmm.markov import memory
from fasthmm.markov.band_solver import Band
from fasthmm.markov.dense_solver import solve_dense
from fasthmm.markov.matrix import Matrix, block, dense

_ALWAYS_DENSE = 500
# About how many of BLAS's multiply-adds fit in the time of one in wide numbers.
_WIDE_COST = 40


def accumulated(matrix: Matrix, inside: Ints, rewards: Matrix) -> Floats:
    """Return the expected total of each reward until the chain leaves `inside`.

    `rewards` is (len(inside), m), what each step from a state earns. So is the result, by start.
    """
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(np.ldexp(*solve(matrix, inside, rewards, transposed=False)))


def solve(matrix: Matrix, inside: Ints, sources: Matrix, transposed: bool) -> tuple[Floats, Ints]:
    """Return N @ sources, or N.T @ sources, as mantissas and binary exponents.

    The cheaper solver goes first, and the band solver takes over if float64's range fell short.
    """
    n, m = sources.shape
    if not n:
        return np.zeros((n, m)), np.zeros((n, m), dtype=np.int64)
    job = f"solving for {n:,} states" + (f" and {m:,} columns" if m > 1 else "")
    outside = np.ones(matrix.shape[0])
    outside[inside] = 0
    exits = (matrix @ outside)[inside]
    rates = block(matrix, inside, inside)

    links = rates.nnz if sparse.issparse(rates) else np.count_nonzero(rates)
    band = Band(rates) if n > _ALWAYS_DENSE and links < n * n / 10 else None
    dense_floats = n * (3 * n + 4 * m)
    if band is None or (
        _WIDE_COST * band.width * (band.width + 2 * m) > n * (n / 3 + m)
        and (8 * dense_floats <= memory.LIMIT or dense_floats < _band_floats(band, n, m))
    ):
        memory.require_floats(dense_floats, job)
        solution = solve_dense(dense(rates), exits, dense(sources), transposed)
        if solution is not None:
            return solution, np.zeros((n, m), dtype=np.int64)
    band = band or Band(rates)
    memory.require_floats(_band_floats(band, n, m), job)
    return band.solve(exits, dense(sources), transposed)


def _band_floats(band: Band, n: int, m: int) -> int:
    return n * (2 * (2 * band.width + 1) + 4 * m)
