"""How a transition matrix is laid out for the product kernels."""

import math
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel
from fasthmm.jit.vector import at

#: A row this wide stays in registers, and kernels are compiled for its exact width.
NARROW_WIDTHS = (2, 4, 8, 16)
#: Up to this width, a batch is faster with a sequence in each lane than as a matrix product.
LANE_WIDTH = 24
#: A matrix that is not narrow is stored as panels of this many columns, a cache line each.
PANEL = 8
#: The most sequences that advance together, and the rows that a tile may overshoot them by.
GROUP = 48
SLACK = 4
WORK_ROWS = 2 * (GROUP + SLACK)
LANE_NUMBERS = np.arange(16.0)


class Layout(NamedTuple):
    """A way to store the matrix, and the vector width for passes over a row of states."""

    kind: str
    lanes: int
    #: Whether one vector holds a whole row.
    narrow: bool


WIDE = Layout("wide", PANEL, False)
SPARSE = Layout("sparse", PANEL, False)


def padded_width(n_states: int) -> int:
    """The length of a row that holds `n_states` values."""
    for width in NARROW_WIDTHS:
        if n_states <= width:
            return width
    return n_states + -n_states % PANEL


@kernel
def exact_logs(values: Floats, logs: Floats) -> None:
    """Fill `logs` (n,) by the C library's logarithm, which decides hmmlearn's Viterbi ties."""
    for k in range(len(values)):
        logs[k] = math.log(values[k])


@inline
def _place(i: int, j: int, width: int) -> int:
    """Where a packed matrix holds its entry (i, j)."""
    if width > NARROW_WIDTHS[-1]:
        return (j & -PANEL) * width + i * PANEL + (j & (PANEL - 1))
    term = i ^ (j & (min(width, 4) - 1))
    return term * width + (j ^ (term & 2))


@kernel
def pack(matrix: Floats, transpose: bool, logs: bool, packed: Floats) -> None:
    """Lay out `matrix` (K, K), its transpose or their logarithms in `packed` (width, width).

    A narrow matrix is stored by its diagonals, in the order in which `row_product` meets them when
    it swaps neighbouring lanes. A wide one holds its panels one after another.
    """
    n_states, width = len(matrix), packed.shape[1]
    source, out = at(matrix, 0), at(packed, 0)
    for k in range(width * width if n_states < width else 0):
        out[k] = -math.inf if logs else 0.0
    row_step, column_step = (1, n_states) if transpose else (n_states, 1)
    for first in range(0, n_states, PANEL):
        for i in range(n_states):
            for j in range(first, min(first + PANEL, n_states)):
                value = source[i * row_step + j * column_step]
                out[_place(i, j, width)] = math.log(value) if logs else value


@kernel
def unpack_columns(packed: Floats, columns: Floats) -> None:
    """Set `columns` to the plain transpose of the matrix in `packed`; both are (width, width)."""
    width, source, out = len(columns), at(packed, 0), at(columns, 0)
    for j in range(width):
        for i in range(width):
            out[j * width + i] = source[_place(i, j, width)]
