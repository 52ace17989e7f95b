"""A row of states times one step's own matrix, which is read where it lies.

The matrix is not padded, so a vector that is loaded from one of its rows may run into the next.
Those lanes are masked, but `SPILL` values after the last matrix must be there to read.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import inline, subroutine, variant
from fasthmm.jit.gather import LANES, transpose
from fasthmm.jit.instructions import prefetch
from fasthmm.jit.vector import (
    Pointer,
    Vector,
    at,
    fma,
    load,
    local,
    maximum,
    scalar_fma,
    select,
    splat,
    store,
)
from fasthmm.jit.vector_math import exp, log
from fasthmm.kernels.recursions.layout import LANE_NUMBERS, Layout

SPILL = 8
# How many values ahead the matrices are fetched, and the most of one that are.
_AHEAD, _MOST_FETCHED = 128, 1024
_BLOCK = LANES * LANES


class Matrices(NamedTuple):
    """The moves that follow some steps. The matrix after a sequence's last step is never used."""

    #: (M, K, K). The move after step t has the matrix ``table[rows[t]]``.
    table: Floats
    #: (n,), or (n - 1,) if no sequence goes on.
    rows: Ints


def known_states(n_states: int, layout: Layout) -> int:
    """The number of states if kernels are compiled for it, and else 0.

    With so few, finding a matrix's rows would cost more than the product.
    """
    return n_states if n_states <= 4 or (layout.narrow and n_states == layout.lanes) else 0


@inline
def matrix_after(matrices: Matrices, step: int) -> Pointer:
    """The matrix of the move after `step`."""
    table, rows = matrices
    return at(table, at(rows, step)[0] * table.shape[1] * table.shape[2])


@inline
def fetch_ahead(matrix: Pointer, n_states: int, direction: int) -> None:
    """Fetch what soon follows `matrix` in a `direction`. The CPU alone does so far too late."""
    size = n_states * n_states
    ahead = at(matrix, direction * (_AHEAD + min(4 * size, _MOST_FETCHED)))
    for k in range(0, min(size, _MOST_FETCHED), LANES):
        prefetch(ahead, k)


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
        # On the stack, a narrow row's sums stay in registers.
        sums, last = (local(lanes, np.float64), 0) if narrow else (out, width - lanes)
        for j in range(0, last + 1, lanes):
            store(sums, j, splat(neutral, lanes))
        for i in range(0, lanes if narrow else n_states, 4):
            for j in range(0, last + 1, lanes):
                terms = two_terms(row, at(matrix, j), i, n_states)
                if lanes > 2:
                    terms = joined(terms, two_terms(row, at(matrix, j), i + 2, n_states))
                store(sums, j, joined(load(sums, j, lanes), terms))
        real = load(LANE_NUMBERS, 0, lanes) < n_states - last
        store(out, last, select(real, load(sums, last, lanes), nothing))

    return row_times_matrix


@functools.cache
def times_column(layout: Layout) -> Callable[..., None]:
    """Make ``(matrix, stride, column, out, n_states, width)``: `out` is ``matrix @ column``.

    The matrix's rows are `stride` apart. The padding of `out` is finite, and means nothing.
    """
    if layout.lanes < LANES:
        return _short_columns(layout.lanes)
    whole = layout.lanes if layout.narrow else 0

    @inline
    @variant(whole)
    def matrix_times_column(
        matrix: Pointer, stride: int, column: Pointer, out: Pointer, n_states: int, width: int
    ) -> None:
        last, block = (whole or width) - LANES, local(_BLOCK, np.float64)
        real = load(LANE_NUMBERS, 0, LANES) < n_states - last
        for first in range(0, last + 1, LANES):
            for i in range(LANES):
                row = at(matrix, min(first + i, n_states - 1) * stride)
                sums = select(real, load(row, last, LANES) * load(column, last, LANES), 0.0)
                for j in range(0, last, LANES):
                    sums = fma(load(row, j, LANES), load(column, j, LANES), sums)
                store(block, i * LANES, sums)
            transpose(LANES, LANES, (block, np.int64(LANES)), (block, np.int64(LANES)))
            results = splat(-0.0, LANES)
            for i in range(0, _BLOCK, 2 * LANES):
                results += load(block, i, LANES) + load(block, i + LANES, LANES)
            store(out, first, results)

    return matrix_times_column


def _short_columns(lanes: int) -> Callable[..., None]:
    """Make `times_column` for rows so short that summing across a vector would not pay."""

    @inline
    @variant(lanes)
    def matrix_times_short_column(
        matrix: Pointer, stride: int, column: Pointer, out: Pointer, n_states: int, _: int
    ) -> None:
        results = splat(0.0, lanes)
        for i in range(n_states):
            result = matrix[i * stride] * column[0]
            for j in range(1, n_states):
                result = scalar_fma(matrix[i * stride + j], column[j], result)
            results = select(load(LANE_NUMBERS, 0, lanes) == i, result, results)
        store(out, 0, results)

    return matrix_times_short_column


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
