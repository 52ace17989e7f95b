"""The step that every recursion shares: rows of states times the transition matrix."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from fasthmm.jit import inline, subroutine, variant
from fasthmm.jit.target import HAS_AVX512
from fasthmm.jit.tiles import row_product, tile
from fasthmm.jit.vector import Pointer, at, load, scalar_fma, store
from fasthmm.kernels.recursions.layout import PANEL, SPARSE, Layout

#: A packed array, or for the sparse layout the columns' (starts, sources, values).
Matrix: TypeAlias = Any
Product: TypeAlias = Callable[[Matrix, Pointer, Pointer, int, int, int, int], None]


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


def _one_row(tropical: bool) -> Callable[..., None]:
    """Make the product of a single row, in blocks of three or four panels."""
    # So few registers would wait for their own sums, unless each sum is taken in two parts.
    three = tile(1, 3, PANEL, tropical, n_parts=2 if HAS_AVX512 else 1)
    four = tile(1, 4, PANEL, tropical, n_parts=2 if HAS_AVX512 else 1)

    @inline
    @variant(tropical)
    def multiply_row(
        matrix: Pointer, source: Pointer, out: Pointer, n_states: int, width: int, step: int
    ) -> None:
        done = 0
        while done < width:
            span = 3 * PANEL if (width - done) % (4 * PANEL) else 4 * PANEL
            column = min(done, width - span)
            column = width - span - column if step & 1 else column
            right, place = (at(matrix, column * width), PANEL * width, PANEL), (at(out, column), 0)
            if span == 3 * PANEL:
                three(n_states, (source, 0, 1), right, place)
            else:
                four(n_states, (source, 0, 1), right, place)
            done += span

    return multiply_row


def _tall_blocks(tropical: bool) -> Callable[..., None]:
    """Make the product of several rows for registers that hold a few rows of one panel."""
    # A max-plus tile needs more registers for its terms.
    most = 5 if tropical else 6
    four_rows, most_rows = tile(4, 1, PANEL, tropical), tile(most, 1, PANEL, tropical)

    @inline
    @variant(tropical)
    def multiply_tall(
        matrix: Pointer,
        source: Pointer,
        out: Pointer,
        n_rows: int,
        n_states: int,
        width: int,
        step: int,
    ) -> None:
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

    return multiply_tall


def _square_blocks(tropical: bool) -> Callable[..., None]:
    """Make the product of several rows for registers that hold four rows of several panels."""
    two, three, four = (tile(4, n_panels, PANEL, tropical) for n_panels in (2, 3, 4))

    @inline
    @variant(tropical)
    def multiply_square(
        matrix: Pointer,
        source: Pointer,
        out: Pointer,
        n_rows: int,
        n_states: int,
        width: int,
        step: int,
    ) -> None:
        done = 0
        while done < width:
            # One panel alone would wait for its own sums, so none is left over.
            span = 3 * PANEL if width - done == 5 * PANEL else min(width - done, 4 * PANEL)
            column = width - span - done if step & 1 else done
            right = (at(matrix, column * width), PANEL * width, PANEL)
            for row in range(0, n_rows, 4):
                rows = (at(source, row * width), width, 1)
                place = (at(out, row * width + column), width)
                if span == 4 * PANEL:
                    four(n_states, rows, right, place)
                elif span == 3 * PANEL:
                    three(n_states, rows, right, place)
                else:
                    two(n_states, rows, right, place)
            done += span

    return multiply_square


def _wide(tropical: bool) -> Product:
    one_row = _one_row(tropical)
    many_rows = (_square_blocks if HAS_AVX512 else _tall_blocks)(tropical)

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
        packed = at(matrix, 0)
        if n_rows > 2:
            many_rows(packed, source, out, n_rows, n_states, width, step)
            return
        for r in range(n_rows):
            one_row(packed, at(source, r * width), at(out, r * width), n_states, width, step + r)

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
