"""Single passes that check input, or measure it."""

import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import kernel
from fasthmm.jit.vector import lane, load, maximum, peak, splat, total

_LANES = 16


@kernel
def first_bad_row(matrix: Floats, slack: float, zero_rows: bool) -> int:
    """The first row of `matrix` (m, n) that is no distribution to within `slack`, or -1."""
    n_rows, n_columns = matrix.shape
    whole = n_columns - n_columns % _LANES
    for i in range(n_rows):
        sums = deficits = splat(0.0, _LANES)
        for j in range(0, whole, _LANES):
            values = load(matrix, i * n_columns + j, _LANES)
            sums += values
            deficits = maximum(deficits, 0.0 - values)
        mass, lowest = lane(total(sums), 0), -lane(peak(deficits), 0)
        for j in range(whole, n_columns):
            mass += matrix[i, j]
            lowest = min(lowest, matrix[i, j])
        if lowest < 0.0 or not (abs(mass - 1.0) <= slack or (zero_rows and mass == 0.0)):
            return i
    return -1


@kernel
def smallest(matrix: Floats) -> float:
    """The smallest entry of `matrix` (m, n)."""
    flat = matrix.reshape(-1)
    whole = len(flat) - len(flat) % _LANES
    negated = splat(-math.inf, _LANES)
    for k in range(0, whole, _LANES):
        negated = maximum(negated, 0.0 - load(flat, k, _LANES))
    lowest: float = -lane(peak(negated), 0)
    for k in range(whole, len(flat)):
        lowest = min(lowest, flat[k])
    return lowest


@kernel
def all_below(symbols: Ints, limit: int) -> bool:
    """Whether every one of `symbols` (n,) is in ``range(limit)``."""
    signs = 0
    for t in range(len(symbols)):
        signs |= symbols[t] | (limit - 1 - symbols[t])
    return signs >= 0


@kernel
def all_between(values: Floats, least: float, limit: float) -> bool:
    """Whether every one of `values` (n,) is at least `least` and under `limit`."""
    good = True
    for k in range(len(values)):
        good &= (values[k] >= least) & (values[k] < limit)
    return good


@kernel
def misalignment(buffer: Array) -> int:
    """How many elements of `buffer` (n,) come before its first cache line boundary."""
    return int(-np.int64(buffer.ctypes.data) % 64 // 8)
