"""A row of states times one step's own matrix, which is read where it lies.

The matrix is not padded, so a vector that is loaded from one of its rows may run into the next.
Those lanes are masked, but `SPILL` values after the last matrix must be there to read.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import inline, subroutine, variant
from fasthmm.jit.vector import Pointer, Vector, at, fma, load, maximum, select, splat, store, total
from fasthmm.jit.vector_math import exp, log
from fasthmm.kernels.recursions.layout import LANE_NUMBERS, Layout

SPILL = 8


class Matrices(NamedTuple):
    """The moves that follow some steps. The matrix after a sequence's last step is never used."""

    #: (M, K, K). The move after step t has the matrix ``table[rows[t]]``.
    table: Floats
    #: (n,), or (n - 1,) if no sequence goes on.
    rows: Ints


@inline
def matrix_after(matrices: Matrices, step: int) -> Pointer:
    """The matrix of the move after `step`."""
    table, rows = matrices
    return at(table, at(rows, step)[0] * table.shape[1] * table.shape[2])


@functools.cache
def row_times(layout: Layout, tropical: bool) -> Callable[..., None]:
    """Make ``(row, matrix, out, n_states, width)``, which sets `out` to ``row @ matrix``.

    If `tropical`, that is the maximum over i of ``row[i] + matrix[i, j]``.
    """
    lanes, narrow = layout.lanes, layout.narrow
    nothing = -math.inf if tropical else 0.0
    # Unlike 0.0, adding this changes no number, so the compiler leaves that addition out.
    neutral = -math.inf if tropical else -0.0

    @inline
    @variant(lanes, tropical)
    def two_terms(row: Pointer, columns: Pointer, i: int, n_states: int) -> Vector:
        first = load(columns, min(i, n_states - 1) * n_states, lanes)
        second = load(columns, min(i + 1, n_states - 1) * n_states, lanes)
        if tropical:
            return maximum(first + row[i], second + row[i + 1])
        return fma(first, row[i], second * row[i + 1])

    @inline
    @variant(lanes, tropical)
    def joined(first: Vector, second: Vector) -> Vector:
        return maximum(first, second) if tropical else first + second

    @inline
    @variant(*layout, tropical)
    def row_times_matrix(
        row: Pointer, matrix: Pointer, out: Pointer, n_states: int, width: int
    ) -> None:
        last = 0 if narrow else width - lanes
        for j in range(0, last + 1, lanes):
            store(out, j, splat(neutral, lanes))
        for i in range(0, lanes if narrow else n_states, 4):
            for j in range(0, last + 1, lanes):
                terms = two_terms(row, at(matrix, j), i, n_states)
                if lanes > 2:
                    terms = joined(terms, two_terms(row, at(matrix, j), i + 2, n_states))
                store(out, j, joined(load(out, j, lanes), terms))
        real = load(LANE_NUMBERS, 0, lanes) < n_states - last
        store(out, last, select(real, load(out, last, lanes), nothing))

    return row_times_matrix


@functools.cache
def times_column(layout: Layout) -> Callable[..., None]:
    """Make ``(matrix, stride, column, out, n_states, width)``: `out` is ``matrix @ column``.

    The matrix's rows are `stride` apart. The padding of `out` repeats the last state's value.
    """
    lanes, narrow = layout.lanes, layout.narrow

    @inline
    @variant(*layout)
    def matrix_times_column(
        matrix: Pointer, stride: int, column: Pointer, out: Pointer, n_states: int, width: int
    ) -> None:
        last, numbers = 0 if narrow else width - lanes, load(LANE_NUMBERS, 0, lanes)
        real = numbers < n_states - last
        for first in range(0, last + 1, lanes):
            results = splat(0.0, lanes)
            for i in range(lanes):
                row = at(matrix, min(first + i, n_states - 1) * stride)
                sums = select(real, load(row, last, lanes), 0.0) * load(column, last, lanes)
                for j in range(0, last, lanes):
                    sums = fma(load(row, j, lanes), load(column, j, lanes), sums)
                results = select(numbers == i, total(sums), results)
            store(out, first, results)

    return matrix_times_column


@functools.cache
def log_row_times(layout: Layout) -> Callable[..., None]:
    """Make ``(logs, matrix, out, shares, n_states, width)``, the product of logarithms.

        out[j] = log(sum_i exp(logs[i] + matrix[i, j]))

    `shares` (K, width) gets each term over its sum: the chance that state j was reached from i.
    """
    lanes, largest = layout.lanes, row_times(layout, True)

    @subroutine
    @variant(*layout)
    def log_row_times_matrix(
        logs: Pointer, matrix: Pointer, out: Pointer, shares: Pointer, n_states: int, width: int
    ) -> None:
        largest(logs, matrix, out, n_states, width)
        for j in range(0, width, lanes):
            top, mass = load(out, j, lanes), splat(0.0, lanes)
            possible = top > -math.inf
            for i in range(n_states):
                term = exp(load(matrix, i * n_states + j, lanes) + logs[i] - top)
                term = select(possible, term, 0.0)
                store(shares, i * width + j, term)
                mass += term
            store(out, j, select(possible, top + log(mass), -math.inf))
            inverse = select(possible, 1.0 / mass, 0.0)
            for place in range(j, n_states * width, width):
                store(shares, place, load(shares, place, lanes) * inverse)

    return log_row_times_matrix
