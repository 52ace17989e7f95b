"""Matrices that are given for each step: their check, and the forms that the recursions read."""

import functools
from collections.abc import Callable

from fasthmm.arrays import Bools, Floats, Ints
from fasthmm.jit import kernel, variant
from fasthmm.jit.vector import any_of, at, lane, load, select, store, total
from fasthmm.kernels.recursions.layout import LANE_NUMBERS, Layout
from fasthmm.kernels.recursions.tables import marked_exp
from fasthmm.kernels.stepwise.products import SPILL


@functools.cache
def first_bad_move(layout: Layout) -> Callable[..., int]:
    """Make the kernel that checks the matrices of `table` (m, K, K), but the `unused` (m,).

    A row has no negative entry, and sums to 0, or to within `slack` of 1 with or without its exit
    in `exits` (K,). The kernel returns ``t * K + i`` for the first row that fails, or -1.
    """
    lanes, narrow = layout.lanes, layout.narrow

    @kernel
    @variant(*layout)
    def first_bad(table: Floats, unused: Bools, exits: Floats, slack: float) -> int:
        n_states = table.shape[1]
        last = 0 if narrow else (n_states - 1) // lanes * lanes
        real = load(LANE_NUMBERS, 0, lanes) < n_states - last
        for t in range(len(table)):
            for i in range(0 if unused[t] else n_states):
                row = at(table, (t * n_states + i) * n_states)
                sums = select(real, load(row, last, lanes), 0.0)
                negative = sums < 0.0
                for j in range(0, last, lanes):
                    sums += load(row, j, lanes)
                    negative = negative | (load(row, j, lanes) < 0.0)
                mass = lane(total(sums), 0)
                whole = abs(mass - 1.0) <= slack or abs(mass + exits[i] - 1.0) <= slack
                if any_of(negative) or not (whole or mass == 0.0):
                    return int(t * n_states + i)
        return -1

    return first_bad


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
