"""One step in log space, exact for every state however far it has fallen behind.

The product is still taken on exponentials, at full speed. Only a prediction that comes out faint
is summed again from logarithms, over the nonzeros of its column.

`columns` is (starts, sources, log values) of the transitions into each state. It is empty when
no transition is small enough for a prediction to be faint.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from fasthmm.arrays import Floats
from fasthmm.jit import inline, subroutine, variant
from fasthmm.jit.vector import (
    Pointer,
    any_of,
    at,
    lane,
    load,
    maximum,
    peak,
    select,
    splat,
    store,
    total,
)
from fasthmm.jit.vector_math import EXP_FLOOR, ceil, exp, log
from fasthmm.kernels.recursions.layout import LANE_NUMBERS, PANEL, Layout
from fasthmm.kernels.recursions.products import Matrix, product
from fasthmm.kernels.recursions.rebase import rebase
from fasthmm.kernels.recursions.records import GuardedChain
from fasthmm.kernels.recursions.underflow import FAINT

# A term this far below the largest, in logarithms, does not change a float64 sum.
_NEGLIGIBLE = -50.0
# A plain sum of this size would round the prediction by more than 1e-13.
_LARGE_SHIFT = 512.0


@subroutine
def _run_log_sum(logs: Pointer, values: Pointer, count: int) -> float:
    """The logarithm of the sum of ``exp(logs + values)`` over at least `PANEL` neighbours."""
    last, tops, masses = count - PANEL, splat(-math.inf, PANEL), splat(0.0, PANEL)
    for k in range(0, count, PANEL):
        tops = maximum(tops, load(logs, min(k, last), PANEL) + load(values, min(k, last), PANEL))
    tops = peak(tops)
    for k in range(0, count, PANEL):
        first = min(k, last)
        gaps = load(logs, first, PANEL) + load(values, first, PANEL) - tops
        counted = (gaps > _NEGLIGIBLE) & (load(LANE_NUMBERS, 0, PANEL) >= k - first)
        if any_of(counted):
            masses += select(counted, exp(gaps), 0.0)
    return float(lane(tops, 0) + math.log(lane(total(masses), 0)))


@inline
def column_log_sum(logs: Pointer, columns: Matrix, state: int) -> float:
    """The logarithm of the sum over i of ``exp(logs[i]) * A[i, state]``."""
    starts, sources, values = at(columns[0], 0), at(columns[1], 0), at(columns[2], 0)
    first, count = starts[state], starts[state + 1] - starts[state]
    if count >= 2 * PANEL and sources[first + count - 1] - sources[first] == count - 1:
        return _run_log_sum(at(logs, sources[first]), at(values, first), count)
    top = -math.inf
    for k in range(starts[state], starts[state + 1]):
        top = max(top, logs[sources[k]] + values[k])
    if top == -math.inf:
        return top
    mass = 0.0
    for k in range(starts[state], starts[state + 1]):
        gap = logs[sources[k]] + values[k] - top
        if gap > _NEGLIGIBLE:
            mass += math.exp(gap) if gap else 1.0
    return top if mass == 1.0 else top + math.log(mass)


class LogStep(NamedTuple):
    """The parts of a step, for one layout. Each takes pointers to rows."""

    absorb: Callable[..., float]
    exponentiate: Callable[..., float]
    predict: Callable[..., None]
    smooth: Callable[..., None]


@functools.cache
def log_step(layout: Layout) -> LogStep:
    """Make the parts of a step for `layout`."""
    lanes, narrow = layout.lanes, layout.narrow
    multiply = product(layout, False)

    @inline
    @variant(*layout)
    def absorb(predicted: Pointer, emission: Pointer, logs: Pointer, width: int) -> float:
        """Set `logs` to predicted + emission - shift, and return the shift; -inf if impossible.

        The shift is a whole number, so that a sum of shifts is exact.
        """
        width = lanes if narrow else width
        top = splat(-math.inf, lanes)
        for j in range(0, width, lanes):
            top = maximum(top, load(predicted, j, lanes) + load(emission, j, lanes))
        shift = ceil(peak(top))
        finite = select(shift > -math.inf, shift, 0.0)
        if abs(lane(finite, 0)) > _LARGE_SHIFT:
            return rebase(predicted, emission, logs, width)
        for j in range(0, width, lanes):
            store(logs, j, load(predicted, j, lanes) + load(emission, j, lanes) - finite)
        return float(lane(shift, 0))

    @inline
    @variant(*layout)
    def exponentiate(logs: Pointer, values: Pointer, width: int) -> float:
        """Set `values` to exp(logs), and return their sum."""
        mass = splat(0.0, lanes)
        for j in range(0, lanes if narrow else width, lanes):
            value = exp(load(logs, j, lanes))
            store(values, j, value)
            mass += value
        return float(lane(total(mass), 0))

    @inline
    @variant(*layout)
    def predict(
        matrix: Matrix,
        columns: Matrix,
        logs: Pointer,
        values: Pointer,
        predicted: Pointer,
        n_states: int,
        width: int,
        step: int,
    ) -> None:
        """Set `predicted` to log(values @ A), where `values` is exp(logs)."""
        multiply(matrix, values, predicted, 1, n_states, width, step)
        for j in range(0, lanes if narrow else width, lanes):
            value = load(predicted, j, lanes)
            store(predicted, j, select(value >= FAINT, log(value), -math.inf))
        for j in range(n_states if len(columns[0]) else 0):
            if predicted[j] == -math.inf:
                predicted[j] = column_log_sum(logs, columns, j)

    @subroutine
    @variant(*layout)
    def smooth(
        chain: GuardedChain,
        logs: Pointer,
        values: Pointer,
        later: Pointer,
        posterior: Pointer,
        ratios: Pointer,
        faint_counts: Floats,
        width: int,
    ) -> None:
        """Set `posterior` from the filter at this step and `later`, the next step's posterior.

        The move from i to j has the probability ``values[i] * A[i, j] * ratios[j]``. Moves into a
        faint state are instead added to `faint_counts`, in the order of `columns`, if it has any.
        """
        matrix, transposed, columns, n_states = chain
        multiply(matrix, values, ratios, 1, n_states, width, 0)
        for j in range(0, width, lanes):
            predicted = load(ratios, j, lanes)
            store(ratios, j, select(predicted >= FAINT, load(later, j, lanes) / predicted, -0.0))
        multiply(transposed, ratios, posterior, 1, n_states, width, 0)
        for j in range(0, width, lanes):
            store(posterior, j, load(posterior, j, lanes) * load(values, j, lanes))
        starts, sources, entries = columns
        for j in range(n_states if len(starts) else 0):
            if later[j] != 0.0 and ratios[j] == 0.0 and math.copysign(1.0, ratios[j]) < 0.0:
                log_predicted = column_log_sum(logs, columns, j)
                for k in range(starts[j], starts[j + 1]):
                    share = logs[sources[k]] + entries[k] - log_predicted
                    if share < EXP_FLOOR:
                        continue
                    move = math.exp(share) * later[j]
                    posterior[sources[k]] += move
                    if len(faint_counts):
                        faint_counts[k] += move

    return LogStep(absorb, exponentiate, predict, smooth)
