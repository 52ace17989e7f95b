"""How a transition matrix is laid out for the product kernels."""

import math
from typing import NamedTuple

from fasthmm.arrays import Floats
from fasthmm.kernels.jit import kernel

#: A row this wide stays in registers, and kernels are compiled for its exact width.
NARROW_WIDTHS = (2, 4, 8, 12, 16, 24, 32)
#: Wider matrices are stored as panels of this many columns, a cache line each.
PANEL = 8
#: The most sequences that advance together, and the rows that a tile may overshoot them by.
GROUP = 48
SLACK = 4
WORK_ROWS = 2 * (GROUP + SLACK)


class Layout(NamedTuple):
    """A way to store the matrix, and the vector width for passes over a row of states."""

    kind: str
    lanes: int

    @property
    def narrow(self) -> bool:
        """Whether one vector holds a whole row."""
        return self.kind == "narrow"


WIDE = Layout("wide", PANEL)
SPARSE = Layout("sparse", PANEL)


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


@kernel
def pack(matrix: Floats, transpose: bool, logs: bool, packed: Floats) -> None:
    """Lay out `matrix` (K, K), its transpose or their logarithms in `packed` (width, width).

    A narrow matrix holds ``A[i ^ (j % 4), j]`` at (i, j), so that the product needs only cheap
    swaps of neighbouring lanes. A wide one holds its panels one after another.
    """
    n_states, width = len(matrix), len(packed)
    flat = packed.reshape(-1)
    flat[:] = -math.inf if logs else 0.0
    swaps = min(width, 4) - 1
    for first in range(0, n_states, PANEL):
        for i in range(n_states):
            for j in range(first, min(first + PANEL, n_states)):
                value = matrix[j, i] if transpose else matrix[i, j]
                if width <= NARROW_WIDTHS[-1]:
                    place = (i ^ (j & swaps)) * width + j
                else:
                    place = first * width + i * PANEL + j - first
                flat[place] = math.log(value) if logs else value


@kernel
def unpack_columns(packed: Floats, columns: Floats) -> None:
    """Write each column of the matrix in `packed` (width, width) as a row of `columns` (K, width)."""
    width = len(packed)
    flat = packed.reshape(-1)
    swaps = min(width, 4) - 1
    for j in range(len(columns)):
        for i in range(width):
            if width <= NARROW_WIDTHS[-1]:
                columns[j, i] = flat[(i ^ (j & swaps)) * width + j]
            else:
                columns[j, i] = flat[(j - j % PANEL) * width + i * PANEL + j % PANEL]
