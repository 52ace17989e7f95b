"""Viterbi's product for many states, without the sources that cannot win.

The columns are taken in strips. A few leading sources give each column a first score. Any other is
skipped if its delta, plus its largest transition into the strip, does not pass the strip's weakest
column. Rounding never reverses an order, so no skipped term is above the maximum, and the result
has the same bits.

Those largest transitions, the ceilings, are the rows that follow the packed matrix: one a strip.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel, subroutine, variant
from fasthmm.jit.gather import load_apart
from fasthmm.jit.instructions import pop_bit
from fasthmm.jit.vector import (
    Pointer,
    at,
    bits_of,
    lane,
    load,
    local,
    maximum,
    peak,
    select,
    splat,
    store,
)
from fasthmm.kernels.recursions.layout import LANE_NUMBERS, PANEL, WIDE, Layout
from fasthmm.kernels.recursions.products import Matrix, product

_STRIP_PANELS = 4
_STRIP = _STRIP_PANELS * PANEL
_COLUMN_NUMBERS = np.arange(float(_STRIP))
# The sources that are tested at once. Narrower matrices are not pruned.
_SOURCES = 64

# Costs are in visits of one source to one strip. A strip costs this much before any visit.
_STRIP_COST = 16
# The widths up to which a matrix stays in the first and the second level of a usual cache.
_FIRST_LEVEL, _SECOND_LEVEL = 72, 360
# What pruning may lose, in rows of the plain product: at once, and for each row after that.
_MOST_DEBT = 4.0
_ALLOWANCE = 1 / 64


def n_ceilings(width: int) -> int:
    """How many rows of ceilings follow a packed matrix of logarithms."""
    return -(-width // _STRIP) if width >= _SOURCES else 0


@kernel
def fill_ceilings(packed: Floats) -> None:
    """Fill the last rows of `packed` (width + n_ceilings, width) from the matrix before them."""
    width = packed.shape[1]
    for strip in range(len(packed) - width):
        panels = at(packed, min(strip * _STRIP, width - _STRIP) * width)
        for i in range(width):
            moves = load_apart(panels, i * PANEL, PANEL * width, _STRIP_PANELS)
            packed[width + strip, i] = lane(peak(moves), 0)


@inline
def _take_leaders(delta: Pointer, width: int, leaders: Pointer, scores: Pointer) -> None:
    """Move the best source of each lane out of `delta`, into `leaders` and `scores` (PANEL,)."""
    best, blocks = load(delta, 0, PANEL), splat(0.0, PANEL)
    for i in range(PANEL, width, PANEL):
        blocks = select(load(delta, i, PANEL) > best, i, blocks)
        best = maximum(load(delta, i, PANEL), best)
    store(scores, 0, best)
    store(leaders, 0, blocks + load(LANE_NUMBERS, 0, PANEL))
    for k in range(PANEL):
        delta[leaders[k]] = -math.inf


@subroutine
def _pruned_row(matrix: Pointer, delta: Pointer, out: Pointer, n_states: int, width: int) -> int:
    """Set `out` to the max-plus product of `delta`, which is spoilt, and return what that cost."""
    leaders, scores = local(PANEL, np.int32), local(PANEL, np.float64)
    _take_leaders(delta, width, leaders, scores)
    ceilings, stride, cost = at(matrix, width * width), PANEL * width, 0
    for done in range(0, width, _STRIP):
        column = min(done, width - _STRIP)
        panels = at(matrix, column * width)
        # The padding must not count as the weakest column.
        real = load(_COLUMN_NUMBERS, 0, _STRIP) < n_states - column
        best = select(real, splat(-math.inf, _STRIP), math.inf)
        for k in range(PANEL):
            moves = load_apart(panels, leaders[k] * PANEL, stride, _STRIP_PANELS)
            best = maximum(moves + scores[k], best)
        weakest = -lane(peak(0.0 - best), 0)
        for tested in range(0, width, _SOURCES):
            first = min(tested, width - _SOURCES)
            reach = load(delta, first, _SOURCES) + load(ceilings, first, _SOURCES)
            hopeful = np.uint64(bits_of(reach > weakest)) >> np.uint64(tested - first)
            if hopeful:
                while hopeful:
                    k, hopeful = pop_bit(hopeful)
                    moves = load_apart(panels, (tested + k) * PANEL, stride, _STRIP_PANELS)
                    best = maximum(moves + delta[tested + k], best)
                    cost += 1
                weakest = -lane(peak(0.0 - best), 0)
        store(out, column, select(real, best, -math.inf))
        ceilings = at(ceilings, width)
        cost += _STRIP_COST
    return cost


@inline
def _plain_cost(n_rows: int, width: int) -> float:
    """What a row of the plain product costs. Its visits are cheaper: in order, and shared."""
    streamed = n_rows <= 2 and width > _FIRST_LEVEL
    gain = (3.5 if width <= _SECOND_LEVEL else 6.0) / (2.0 if streamed else 1.0)
    return width * width / _STRIP / gain


@functools.cache
def pruned_product(layout: Layout) -> Callable[..., float]:
    """Make a max-plus `product` that may spoil its source, and also takes and returns a debt.

    The debt, at first 0, is what pruning has lately cost over the plain product. While it is high,
    the plain one runs.
    """
    multiply, prunes = product(layout, True), layout == WIDE

    @inline
    @variant(*layout)
    def multiply_pruned(
        matrix: Matrix,
        source: Pointer,
        out: Pointer,
        n_rows: int,
        n_states: int,
        width: int,
        step: int,
        debt: float,
    ) -> float:
        done = 0
        if prunes and width >= _SOURCES:
            while done < n_rows and debt < _MOST_DEBT:
                rows = at(source, done * width), at(out, done * width)
                cost = _pruned_row(at(matrix, 0), *rows, n_states, width)
                debt = max(0.0, debt + cost / _plain_cost(n_rows, width) - 1.0)
                done += 1
        rows = at(source, done * width), at(out, done * width)
        multiply(matrix, *rows, n_rows - done, n_states, width, step)
        return debt - (n_rows - done) * _ALLOWANCE

    return multiply_pruned
