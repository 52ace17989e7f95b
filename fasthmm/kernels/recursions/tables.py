"""Emission values, brought into the padded rows that the recursions read."""

import functools
import math
from collections.abc import Callable

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import inline, kernel, variant
from fasthmm.jit.vector import Vector, at, lane, load, maximum, peak, select, splat, store
from fasthmm.jit.vector_math import EXP_FLOOR, ceil, exp
from fasthmm.kernels.recursions.layout import PANEL, Layout

# Rows that pass through the first-level cache together.
_STRIP = 64


@kernel
def gather_columns(probabilities: Floats, symbols: Ints, table: Floats) -> None:
    """Set row r of `table` (m, width) to column ``symbols[r]`` of `probabilities` (K, V).

    The symbol V stands for a missing observation, which every state explains with probability 1.
    """
    n_states, n_symbols = probabilities.shape
    width = table.shape[1]
    for first in range(0, len(symbols), PANEL):
        for k in range(width):
            source, out = at(probabilities, k * n_symbols), at(table, k)
            for r in range(first, min(first + PANEL, len(symbols))):
                if k >= n_states:
                    out[r * width] = 0.0
                else:
                    out[r * width] = source[symbols[r]] if symbols[r] < n_symbols else 1.0


@kernel
def pad_logs(logs: Floats, table: Floats) -> None:
    """Copy `logs` (m, K) into `table` (m, width), with -inf as padding."""
    n_states = logs.shape[1]
    for r in range(len(logs)):
        for k in range(table.shape[1]):
            table[r, k] = logs[r, k] if k < n_states else -math.inf


@kernel
def restrict_logs(table: Floats, rows: Ints, labels: Ints, out: Floats) -> None:
    """Set ``out[t]`` to ``table[rows[t]]``, with -inf for all but a known label's state."""
    for t in range(len(rows)):
        for k in range(out.shape[1]):
            out[t, k] = table[rows[t], k] if labels[t] < 0 or labels[t] == k else -math.inf


@inline
def marked_exp(logs: Vector) -> Vector:
    """The exponentials, with -0.0 for those that underflow."""
    return select((logs < EXP_FLOOR) & (logs > -math.inf), -0.0, exp(logs))


@functools.cache
def exponentiate_rows(layout: Layout) -> Callable[[Floats, Floats, Floats], None]:
    """Make the kernel that sets `table` to ``exp(logs - shifts[:, None])``, in place if need be.

    It fills `shifts` (m,) with each row's maximum, rounded up so that sums of them are exact.
    A value that underflows becomes -0.0.
    """
    lanes, narrow = layout.lanes, layout.narrow

    @kernel
    @variant(lanes, narrow)
    def exponentiate(logs: Floats, table: Floats, shifts: Floats) -> None:
        width = lanes if narrow else logs.shape[1]
        for first in range(0, len(logs), _STRIP):
            end = min(first + _STRIP, len(logs))
            for r in range(first, end):
                top = splat(-math.inf, lanes)
                for j in range(r * width, (r + 1) * width, lanes):
                    top = maximum(top, load(logs, j, lanes))
                top = peak(top)
                shift = select(top > -math.inf, ceil(top), 0.0)
                at(shifts, r)[0] = lane(shift, 0)
                for j in range(r * width, (r + 1) * width, lanes):
                    store(table, j, load(logs, j, lanes) - shift)
            whole = end * width - (end - first) * width % 8
            for j in range(first * width, whole, 8):
                store(table, j, marked_exp(load(table, j, 8)))
            for j in range(whole, end * width, 2):
                store(table, j, marked_exp(load(table, j, 2)))

    return exponentiate
