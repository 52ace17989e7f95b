"""Move a strip of steps between rows of steps and the vectors that run along them."""

import math

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, subroutine
from fasthmm.jit.gather import transpose
from fasthmm.jit.target import HAS_AVX512
from fasthmm.jit.vector import Pointer, at, load, store

#: The values in one of the CPU's registers, and the steps in one vector.
REGISTER = 8 if HAS_AVX512 else 4
LANES = 4 * REGISTER


@subroutine
def to_columns(rows: Pointer, n_steps: int, width: int, columns: Pointer, pitch: int) -> None:
    """Transpose `rows` (n_steps, width) into `columns`, `pitch` apart; pad to `LANES` with 0."""
    whole = n_steps & -8
    for t in range(0, whole, 8):
        source, target, d = at(rows, t * width), at(columns, t), width & -8
        for first in range(0, d, 8):
            transpose(8, 8, (at(source, first), width), (at(target, first * pitch), pitch))
        if width & 4:
            transpose(8, 4, (at(source, d), width), (at(target, d * pitch), pitch))
        if width & 2:
            d = width & -4
            transpose(8, 2, (at(source, d), width), (at(target, d * pitch), pitch))
        if width == 1:
            store(target, 0, load(source, 0, 8))
        elif width & 1:
            d = width - 1
            transpose(8, 1, (at(source, d), width), (at(target, d * pitch), pitch))
    for t in range(whole, n_steps + -n_steps % LANES):
        for d in range(width):
            columns[d * pitch + t] = rows[t * width + d] if t < n_steps else 0.0


@inline
def read_strip(X: Floats, first: int, strip: Floats) -> None:
    """Set `strip` (D, LANES) to ``X[first : first + LANES].T``, with 0 past the end."""
    to_columns(
        at(X, first * X.shape[1]), min(LANES, len(X) - first), X.shape[1], at(strip, 0), LANES
    )


@inline
def new_strip(table: Floats, n_states: int) -> Floats:
    """Room (width, LANES) for a strip of `table`, whose padding is -inf already."""
    strip = np.empty((table.shape[1], LANES))
    for k in range(n_states * LANES, strip.size):
        at(strip, k)[0] = -math.inf
    return strip


@subroutine
def _to_rows(columns: Pointer, n_steps: int, width: int, rows: Pointer) -> None:
    whole = n_steps & -8
    for t in range(0, whole, 8):
        source, target = at(columns, t), at(rows, t * width)
        if width == 2:
            transpose(2, 8, (source, LANES), (target, 2))
        elif width == 4:
            transpose(4, 8, (source, LANES), (target, 4))
        for k in range(0, width & -8, 8):
            transpose(8, 8, (at(source, k * LANES), LANES), (at(target, k), width))
    for t in range(whole, n_steps):
        for k in range(width):
            rows[t * width + k] = columns[k * LANES + t]


@inline
def write_strip(strip: Floats, first: int, table: Floats) -> None:
    """Set ``table[first : first + LANES]`` to ``strip.T``, as far as it goes."""
    _to_rows(
        at(strip, 0), min(LANES, len(table) - first), len(strip), at(table, first * len(strip))
    )
