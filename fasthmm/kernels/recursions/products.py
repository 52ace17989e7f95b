"""The step that every recursion shares: rows of states times the transition matrix."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from fasthmm.jit import inline, subroutine, variant
from fasthmm.jit.tiles import row_product, tile
from fasthmm.jit.vector import Pointer, at, load, scalar_fma, store
from fasthmm.kernels.recursions.layout import PANEL, SPARSE, Layout

#: A packed array, or for the sparse layout the columns' (starts, sources, values).
Matrix: TypeAlias = Any
Product: TypeAlias = Callable[[Matrix, Pointer, Pointer, int, int, int, int], None]

_ROW_PANELS = 4


@functools.cache
def product(layout: Layout, tropical: bool) -> Product:
    """Make ``product(matrix, source, out, n_rows, n_states, width, step)``.

    It sets ``out[r, j]`` to the sum over i of ``source[r, i] * A[i, j]`` or, if `tropical`, to the
    maximum of ``source[r, i] + A[i, j]``. With more than two rows it may run `SLACK` rows over.
    """
    if layout.narrow:
        return _narrow(layout.lanes, tropical)
    return _sparse(tropical) if layout == SPARSE else _wide(tropical)


def _narrow(lanes: int, tropical: bool) -> Product:
    @inline
    @variant(lanes, tropical)
    def narrow_product(
        matrix: Matrix, source: Pointer, out: Pointer, n_rows: int, _: int, __: int, ___: int
    ) -> None:
        for place in range(0, n_rows * lanes, lanes):
            store(out, place, row_product(load(source, place, lanes), matrix, tropical))

    return narrow_product


def _wide(tropical: bool) -> Product:
    one_row = tile(1, _ROW_PANELS, PANEL, tropical)
    short_row = tile(1, _ROW_PANELS - 1, PANEL, tropical)
    four_rows = tile(4, 1, PANEL, tropical)
    # A max-plus tile needs more registers for its terms.
    most = 5 if tropical else 6
    most_rows = tile(most, 1, PANEL, tropical)
    span = _ROW_PANELS * PANEL

    @subroutine
    @variant(tropical)
    def wide_product(
        matrix: Matrix,
        source: Pointer,
        out: Pointer,
        n_rows: int,
        n_states: int,
        width: int,
        step: int,
    ) -> None:
        # Odd steps cross the matrix backwards, and so begin with what is still in the cache.
        if n_rows <= 2 and width < span:
            for row in range(n_rows):
                left, right = (at(source, row * width), 0, 1), (at(matrix, 0), PANEL * width, PANEL)
                short_row(n_states, left, right, (at(out, row * width), 0))
            return
        if n_rows <= 2:
            for row in range(n_rows):
                for done in range(0, width, span):
                    column = min(done, width - span)
                    if (step + row) & 1:
                        column = width - span - column
                    left = (at(source, row * width), 0, 1)
                    right = (at(matrix, column * width), PANEL * width, PANEL)
                    one_row(n_states, left, right, (at(out, row * width + column), 0))
            return
        for done in range(0, width, PANEL):
            column = width - PANEL - done if step & 1 else done
            right = (at(matrix, column * width), 0, PANEL)
            row = 0
            while row < n_rows:
                rows = (at(source, row * width), width, 1)
                place = (at(out, row * width + column), width)
                if n_rows - row <= 4 or 7 <= n_rows - row <= 8:
                    four_rows(n_states, rows, right, place)
                    row += 4
                else:
                    most_rows(n_states, rows, right, place)
                    row += most

    return wide_product


def _sparse(tropical: bool) -> Product:
    nothing = -math.inf if tropical else 0.0

    @subroutine
    @variant(tropical)
    def sparse_product(
        matrix: Matrix,
        source: Pointer,
        out: Pointer,
        n_rows: int,
        n_states: int,
        width: int,
        _: int,
    ) -> None:
        starts, sources, values = at(matrix[0], 0), at(matrix[1], 0), at(matrix[2], 0)
        for place in range(0, n_rows * width, width):
            row = at(source, place)
            k = 0
            for j in range(n_states):
                result = nothing
                while k < starts[j + 1]:
                    if tropical:
                        result = max(result, row[sources[k]] + values[k])
                    else:
                        result = scalar_fma(row[sources[k]], values[k], result)
                    k += 1
                out[place + j] = result
            for j in range(n_states, width):
                out[place + j] = nothing

    return sparse_product
