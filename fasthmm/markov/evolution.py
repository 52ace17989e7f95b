"""The distribution after a number of steps, and its running average."""

import numpy as np
from scipy import sparse

from fasthmm.arrays import Floats
from fasthmm.markov import memory
from fasthmm.markov.matrix import Matrix, dense

# In multiply-adds of a matrix product: Python's share of one step, and one entry's.
_STEP_COST = 100_000
_ENTRY_COST = 10


def evolve(matrix: Matrix, start: Floats, n_steps: int) -> tuple[Floats, Floats]:
    """Return the distribution at step `n_steps`, and a multiple of the sum of those before it."""
    n = len(start)
    entries = matrix.nnz if sparse.issparse(matrix) else n * n
    stepping_cost = n_steps * (_STEP_COST + _ENTRY_COST * entries)
    if stepping_cost > n_steps.bit_length() * n**3 and 8 * 3 * n * n <= memory.LIMIT:
        return _by_squaring(dense(matrix), start, n_steps)
    current, total = start, np.zeros(n)
    backwards = matrix.T
    for _ in range(n_steps):
        total += current
        current = backwards @ current
    return current / current.sum(), total


def _by_squaring(power: Floats, start: Floats, n_steps: int) -> tuple[Floats, Floats]:
    current, total = start, np.zeros(len(start))
    # With power = P^m, `window` averages the first m distributions.
    window = start
    while n_steps:
        if n_steps & 1:
            current, total = current @ power, window + total @ power
        n_steps >>= 1
        if n_steps:
            # Halving both keeps them finite for any number of steps, and in proportion.
            window, total = (window + window @ power) / 2, total / 2
            power = power @ power
            # Squaring doubles the rounding error of a row's sum.
            power /= power.sum(axis=1, keepdims=True)
    return current / current.sum(), total
