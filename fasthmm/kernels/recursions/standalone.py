"""The recursions for one sequence on plain (n, K) arrays, each in a single call from Python.

hmmlearn asks for one sequence at a time, so the checks, padding and packing that the inference
layer does once for a batch happen here, in compiled code. Shapes are taken on trust. A kernel
returns NaN or False, and fills nothing, for a value that is NaN or out of range.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import inline, kernel, subroutine, variant
from fasthmm.jit.vector import at
from fasthmm.kernels.recursions.counts import normalise_rows, outer_sum
from fasthmm.kernels.recursions.forward import forward_in_groups, forward_in_registers
from fasthmm.kernels.recursions.layout import WORK_ROWS, Layout
from fasthmm.kernels.recursions.log_forward import log_forward
from fasthmm.kernels.recursions.log_smooth import log_smooth
from fasthmm.kernels.recursions.memo import (
    LOG_COLUMNS,
    LOGS,
    PLAIN,
    TRANSPOSED,
    fade_level,
    forms,
    guard_columns,
    remember,
)
from fasthmm.kernels.recursions.products import product
from fasthmm.kernels.recursions.records import Backward, Chain, Forward, GuardedChain, Steps
from fasthmm.kernels.recursions.scans import all_between
from fasthmm.kernels.recursions.tables import exponentiate_rows
from fasthmm.kernels.recursions.viterbi import OUTSIZED, viterbi_in_groups, viterbi_in_registers

# The forward guard takes emissions to be about 1 at most; this leaves it a wide margin.
_LARGEST_EMISSION = 2.0**40


@inline
def _are_logs(values: Floats) -> bool:
    return all_between(values.ravel(), -math.inf, math.inf)


@inline
def _are_weights(values: Floats) -> bool:
    return all_between(values.ravel(), 0.0, math.inf)


@subroutine
def _padded(values: Floats, width: int, fill: float) -> Floats:
    table = np.empty((len(values), width))
    for t in range(len(values)):
        for k in range(width):
            table[t, k] = values[t, k] if k < values.shape[1] else fill
    return table


@subroutine
def _first_row(start: Floats, width: int, logs: bool) -> Floats:
    """`start` (K,) or its logarithms, padded."""
    row = np.empty(width)
    for k in range(width):
        value = start[k] if k < len(start) else 0.0
        row[k] = math.log(value) if logs else value
    return row


@subroutine
def _alone(values: Floats, width: int, fill: float) -> tuple[Steps, Forward, Floats]:
    """The (steps, out, work) for the emission `values` of one sequence."""
    n_steps = len(values)
    # On a short sequence, each allocation costs as much as several steps.
    integers, reals = np.empty(n_steps + 2, np.int64), np.empty(n_steps + 1)
    rows, bounds, unused = integers[2:], integers[:2], reals[:0]
    for t in range(n_steps):
        rows[t] = t
    bounds[0], bounds[1], reals[0] = 0, n_steps, 0.0
    steps = Steps(_padded(values, width, fill), unused, rows, bounds[:1], bounds)
    room = np.empty((n_steps + WORK_ROWS, width))
    return steps, Forward(room[:n_steps], reals[1:], reals[:1], unused), room[n_steps:]


@functools.cache
def log_lattice(layout: Layout, reverse: bool) -> Callable[..., float]:
    """Make the kernel that fills `out` with log alpha or log beta, and returns the score."""
    recursion, form_of = log_forward(layout, reverse), forms(layout)
    form = TRANSPOSED if reverse else PLAIN

    @kernel
    @variant(*layout, reverse)
    def fill_log_lattice(
        start: Floats, transmat: Floats, memo: Floats, logs: Floats, out: Floats
    ) -> float:
        if not (_are_weights(start) and _are_logs(logs) and remember(transmat, memo)):
            return math.nan
        n_states, width = len(start), memo.shape[2]
        steps, done, work = _alone(logs, width, -math.inf)
        chain = Chain(form_of(transmat, memo, form), n_states, fade_level(memo))
        first = _first_row(start, width, True)
        recursion(chain, guard_columns(transmat, memo, form), first, steps, done, work)
        for t in range(len(out)):
            for k in range(n_states):
                out[t, k] = done.lattice[t, k] + done.scales[t]
        return float(done.scores[0])

    return fill_log_lattice


@functools.cache
def best_path(layout: Layout, trace: Callable[..., None]) -> Callable[..., float]:
    """Make the kernel that fills `path` (n,) by Viterbi's two passes, and returns its score.

    Logarithms that could add up to an outsized score count as out of range.
    """
    advance = (viterbi_in_registers if layout.narrow else viterbi_in_groups)(layout)
    form_of = forms(layout)

    @kernel
    @variant(*layout)
    def fill_best_path(
        start: Floats, transmat: Floats, memo: Floats, logs: Floats, path: Ints
    ) -> float:
        modest = all_between(logs.ravel(), -math.inf, OUTSIZED / len(logs))
        if not (modest and _are_weights(start) and remember(transmat, memo)):
            return math.nan
        n_states, width = len(start), memo.shape[2]
        steps, unused, work = _alone(logs, width, -math.inf)
        done = Forward(steps.table, *unused[1:])
        chain = Chain(form_of(transmat, memo, LOGS), n_states, 0.0)
        advance(chain, _first_row(start, width, True), steps, done, work)
        columns = Chain(form_of(transmat, memo, LOG_COLUMNS), n_states, 0.0)
        trace(columns, steps, done, np.int64(-1), path)
        return float(done.scores[0])

    return fill_best_path


@functools.cache
def normalised_forward(layout: Layout) -> Callable[..., float]:
    """Make the kernel that fills `out` with the filter and `factors` (n,) with what normalised it.

    It returns the score, which is also NaN if underflow may have changed the results.
    """
    recursion = (forward_in_registers if layout.narrow else forward_in_groups)(layout)
    form_of = forms(layout)

    @kernel
    @variant(*layout)
    def fill_filter(
        start: Floats,
        transmat: Floats,
        memo: Floats,
        emissions: Floats,
        out: Floats,
        factors: Floats,
    ) -> float:
        modest = all_between(emissions.ravel(), 0.0, _LARGEST_EMISSION)
        if not (modest and _are_weights(start) and remember(transmat, memo)):
            return math.nan
        (n_steps, n_states), width = emissions.shape, memo.shape[2]
        steps, done, work = _alone(emissions, width, 0.0)
        chain = Chain(form_of(transmat, memo, PLAIN), n_states, fade_level(memo))
        recursion(chain, _first_row(start, width, False), steps, done, work)
        (lattice, scales, scores, _), before = done, 1.0
        for t in range(n_steps):
            mass = 0.0
            for k in range(n_states):
                mass += lattice[t, k]
            inverse = 1.0 / mass
            for k in range(n_states):
                out[t, k] = lattice[t, k] * inverse
            factors[t] = scales[t] * (before * inverse)
            before = mass
        return float(scores[0])

    return fill_filter


@functools.cache
def normalised_backward(layout: Layout) -> Callable[..., bool]:
    """Make the kernel for ``out[t] = factors[t] * (A @ (emissions[t + 1] * out[t + 1]))``."""
    multiply, form_of = product(layout, False), forms(layout)

    @kernel
    @variant(*layout)
    def fill_scaled_beta(
        transmat: Floats, memo: Floats, emissions: Floats, factors: Floats, out: Floats
    ) -> bool:
        if not (_are_weights(emissions) and _are_weights(factors) and remember(transmat, memo)):
            return False
        (n_steps, n_states), width = emissions.shape, memo.shape[2]
        transposed = form_of(transmat, memo, TRANSPOSED)
        message, beta = np.zeros(width), np.ones(width)
        for t in range(n_steps - 1, -1, -1):
            for k in range(n_states):
                out[t, k] = beta[k] * factors[t]
                message[k] = out[t, k] * emissions[t, k]
            multiply(transposed, at(message, 0), at(beta, 0), 1, n_states, width, t)
        return True

    return fill_scaled_beta


@inline
def _fill_moves(sums: Floats, transmat: Floats, moves: Floats) -> None:
    for i in range(len(moves)):
        for j in range(len(moves)):
            moves[i, j] = sums[i, j] * transmat[i, j]


@functools.cache
def scaled_moves(dense_layout: Layout) -> Callable[..., bool]:
    """Make the kernel that sets `moves` to ``A * (alpha[:-1].T @ (emissions * beta)[1:])``."""
    add_products = outer_sum(dense_layout)

    @kernel
    @variant(*dense_layout)
    def fill_scaled_moves(
        transmat: Floats, width: int, alpha: Floats, beta: Floats, emissions: Floats, moves: Floats
    ) -> bool:
        lattices = _are_weights(alpha) and _are_weights(beta) and _are_weights(emissions)
        if not (lattices and _are_weights(transmat)):
            return False
        onward, sums = _padded(beta[1:], width, 0.0), np.zeros((width, width))
        for t in range(len(onward)):
            for k in range(len(moves)):
                onward[t, k] *= emissions[t + 1, k]
        add_products(_padded(alpha[:-1], width, 0.0), onward, sums)
        _fill_moves(sums, transmat, moves)
        return True

    return fill_scaled_moves


@functools.cache
def moves_from_logs(layout: Layout, dense_layout: Layout) -> Callable[..., bool]:
    """Make the kernel that smooths log `alpha`, and fills the expected `moves` (K, K)."""
    smooth, add_products, form_of = log_smooth(layout), outer_sum(dense_layout), forms(layout)

    @kernel
    @variant(*layout)
    def fill_log_moves(transmat: Floats, memo: Floats, alpha: Floats, moves: Floats) -> bool:
        if not (_are_logs(alpha) and remember(transmat, memo)):
            return False
        (n_steps, n_states), width = alpha.shape, memo.shape[2]
        steps, (onward, _, scores, unused), work = _alone(alpha, width, -math.inf)
        lattice = steps.table
        for t in range(n_steps):
            top = -math.inf
            for k in range(n_states):
                top = max(top, lattice[t, k])
            for k in range(n_states if top > -math.inf else 0):
                lattice[t, k] -= top
        starts, sources, _ = columns = guard_columns(transmat, memo, PLAIN)
        matrices = form_of(transmat, memo, PLAIN), form_of(transmat, memo, TRANSPOSED)
        chain, faint_counts = GuardedChain(*matrices, columns, n_states), np.zeros(len(sources))
        out, sums = (
            Backward(unused, unused, np.empty_like(onward), onward),
            np.zeros((width, width)),
        )
        smooth(chain, steps, Forward(lattice, unused, scores, unused), out, faint_counts, work)
        add_products(lattice, onward, sums)
        _fill_moves(sums, transmat, moves)
        for j in range(len(starts) - 1):
            for k in range(starts[j], starts[j + 1]):
                moves[sources[k], j] += faint_counts[k]
        return True

    return fill_log_moves


@functools.cache
def shares_of_logs(dense_layout: Layout) -> Callable[..., None]:
    """Make the kernel that sets the rows of `out` to ``exp(logs)`` over its sum. It checks none."""
    exponentiate = exponentiate_rows(dense_layout)

    @kernel
    @variant(*dense_layout)
    def fill_shares(logs: Floats, width: int, out: Floats) -> None:
        table = _padded(logs, width, -math.inf)
        exponentiate(table, table, np.empty(len(table)))
        normalise_rows(table, out)

    return fill_shares
