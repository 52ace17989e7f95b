"""Matrices that are given for each step: their check, and the forms that the recursions read."""

import functools
import math
from collections.abc import Callable

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, variant
from fasthmm.jit.instructions import prefetch
from fasthmm.jit.vector import at, lane, load, select, splat, store, total
from fasthmm.kernels.recursions.tables import marked_exp
from fasthmm.kernels.stepwise.products import SPILL

_LANES, _AHEAD = 8, 1024


@functools.cache
def row_masses(known: int) -> Callable[[Floats, float, Floats], int]:
    """Make the kernel that fills `masses` (m, K) with the sums of the rows of `table` (m, K, K).

    A row with a negative entry gets NaN. It returns how many are neither 0 nor within `slack` of 1.
    """

    @kernel
    @variant(known)
    def sum_rows(table: Floats, slack: float, masses: Floats) -> int:
        n_states, values, out, n_bad = known or table.shape[1], at(table, 0), at(masses, 0), 0
        whole = n_states - n_states % _LANES
        for r in range(masses.size):
            row, mass = at(values, r * n_states), -0.0
            if whole:
                sums = splat(-0.0, _LANES)
                for j in range(0, whole, _LANES):
                    prefetch(row, j + _AHEAD)
                    sums += select(load(row, j, _LANES) < 0.0, math.nan, load(row, j, _LANES))
                mass = lane(total(sums), 0)
            for j in range(whole, n_states):
                mass += math.nan if row[j] < 0.0 else row[j]
            out[r] = mass
            n_bad += not ((abs(mass - 1.0) <= slack) | (mass == 0.0))
        return n_bad

    return sum_rows


@kernel
def shift_matrices(scores: Floats, shifts: Floats, exponentiate: bool, out: Floats) -> None:
    """Set `out` (m, K, K) to `scores` less each matrix's shift, or to the exponentials of that.

    One that underflows becomes -0.0. `out` has `SPILL` values to spare.
    """
    size = out.shape[1] * out.shape[2]
    for t in range(len(out)):
        source, target = at(scores, t * size), at(out, t * size)
        for k in range(size):
            target[k] = source[k] - shifts[t]
    for k in range(0, out.size if exponentiate else 0, SPILL):
        store(out, k, marked_exp(load(out, k, SPILL)))


@kernel
def transpose_matrices(table: Floats, rows: Ints, out: Floats) -> None:
    """Set matrix t of `out` (m, K, K) to the transpose of ``table[rows[t]]``."""
    for t in range(len(out)):
        for j in range(out.shape[1]):
            for i in range(out.shape[1]):
                out[t, j, i] = table[rows[t], i, j]
