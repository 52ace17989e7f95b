"""The recursions for one sequence on plain (n, K) arrays, each in a single call from Python.

hmmlearn asks for one sequence at a time, so the padding and bookkeeping that the inference layer
does once for a batch happen here, in compiled code.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.kernels.jit import kernel, subroutine, variant
from fasthmm.kernels.recursions.backtrace import backtrace_in_groups
from fasthmm.kernels.recursions.counts import outer_sum
from fasthmm.kernels.recursions.forward import forward_in_groups, forward_in_registers
from fasthmm.kernels.recursions.layout import WORK_ROWS, Layout
from fasthmm.kernels.recursions.log_forward import log_forward
from fasthmm.kernels.recursions.log_smooth import log_smooth
from fasthmm.kernels.recursions.products import Matrix, product
from fasthmm.kernels.recursions.viterbi import viterbi_in_groups, viterbi_in_registers
from fasthmm.kernels.vector import at

# The forward guard takes emissions to be about 1 at most; this leaves it a wide margin.
_LARGEST_EMISSION = 2.0**40


@subroutine
def _padded(values: Floats, width: int, fill: float) -> Floats:
    table = np.empty((len(values), width))
    for t in range(len(values)):
        for k in range(width):
            table[t, k] = values[t, k] if k < values.shape[1] else fill
    return table


@subroutine
def _alone(n_steps: int) -> tuple[Ints, Ints, Ints]:
    """The (rows, order, bounds) of one sequence."""
    rows, bounds = np.empty(n_steps, np.int64), np.zeros(2, np.int64)
    for t in range(n_steps):
        rows[t] = t
    bounds[1] = n_steps
    return rows, bounds[:1], bounds


@functools.cache
def log_lattice(layout: Layout) -> Callable[..., float]:
    """Make the kernel that fills `out` with log alpha or log beta, and returns the score."""
    recursion = log_forward(layout)

    @kernel
    @variant(*layout)
    def fill_log_lattice(
        matrix: Matrix, columns: Matrix, reverse: bool, start: Floats, logs: Floats, out: Floats
    ) -> float:
        (n_steps, n_states), width = logs.shape, len(start)
        table, offsets, scores = _padded(logs, width, -math.inf), np.empty(n_steps), np.empty(1)
        rows, order, bounds = _alone(n_steps)
        lattice, stuck = np.empty((n_steps, width)), np.empty(1, np.int64)
        given = matrix, columns, n_states, reverse, start, table, rows, order, bounds
        recursion(*given, lattice, offsets, scores, stuck, scores[:0], np.empty((3, width)))
        for t in range(n_steps):
            for k in range(n_states):
                out[t, k] = lattice[t, k] + offsets[t]
        return float(scores[0])

    return fill_log_lattice


@functools.cache
def best_path(layout: Layout) -> Callable[..., float]:
    """Make the kernel that fills `path` (n,) by Viterbi's algorithm, and returns its score."""
    advance = (viterbi_in_registers if layout.narrow else viterbi_in_groups)(layout)
    trace = backtrace_in_groups(layout)

    @kernel
    @variant(*layout)
    def fill_best_path(
        matrix: Matrix, columns: Matrix, start: Floats, logs: Floats, path: Ints
    ) -> float:
        (n_steps, n_states), width = logs.shape, len(start)
        table, scores = _padded(logs, width, -math.inf), np.empty(1)
        rows, order, bounds = _alone(n_steps)
        work = np.empty((WORK_ROWS, width))
        advance(matrix, n_states, start, table, rows, order, bounds, table, scores[:0], work)
        trace(columns, n_states, order, bounds, table, np.int64(-1), path, scores)
        return float(scores[0])

    return fill_best_path


@functools.cache
def normalised_forward(layout: Layout) -> Callable[..., float]:
    """Make the kernel that fills `out` with the filter and `factors` (n,) with what normalised it.

    It returns the score, or NaN if underflow may have changed the results.
    """
    recursion = (forward_in_registers if layout.narrow else forward_in_groups)(layout)

    @kernel
    @variant(*layout)
    def fill_filter(
        matrix: Matrix,
        fade_level: float,
        floors: Floats,
        start: Floats,
        emissions: Floats,
        out: Floats,
        factors: Floats,
    ) -> float:
        (n_steps, n_states), width = emissions.shape, len(start)
        table, lattice = _padded(emissions, width, 0.0), np.empty((n_steps, width))
        rows, order, bounds = _alone(n_steps)
        scores, work = np.empty(1), np.empty((WORK_ROWS, width))
        given = matrix, n_states, fade_level, floors, start, table, np.zeros(n_steps), rows, order
        recursion(*given, bounds, lattice, factors, scores, scores[:0], work)
        before, largest = 1.0, 0.0
        for t in range(n_steps):
            mass = 0.0
            for k in range(n_states):
                mass += lattice[t, k]
                largest = max(largest, emissions[t, k])
            inverse = 1.0 / mass
            for k in range(n_states):
                out[t, k] = lattice[t, k] * inverse
            factors[t] *= before * inverse
            before = mass
        return scores[0] if largest <= _LARGEST_EMISSION else math.nan

    return fill_filter


@functools.cache
def normalised_backward(layout: Layout) -> Callable[..., None]:
    """Make the kernel for ``out[t] = factors[t] * (A @ (emissions[t + 1] * out[t + 1]))``."""
    multiply = product(layout, False)

    @kernel
    @variant(*layout)
    def fill_scaled_beta(
        transposed: Matrix, width: int, emissions: Floats, factors: Floats, out: Floats
    ) -> None:
        n_steps, n_states = emissions.shape
        message, beta = np.zeros(width), np.ones(width)
        for t in range(n_steps - 1, -1, -1):
            for k in range(n_states):
                out[t, k] = beta[k] * factors[t]
                message[k] = out[t, k] * emissions[t, k]
            multiply(transposed, at(message, 0), at(beta, 0), 1, n_states, width, t)

    return fill_scaled_beta


@functools.cache
def scaled_moves(dense_layout: Layout) -> Callable[..., None]:
    """Make the kernel that adds ``alpha[:-1].T @ (emissions * beta)[1:]`` to `sums`."""
    add_products = outer_sum(dense_layout)

    @kernel
    @variant(*dense_layout)
    def add_scaled_moves(alpha: Floats, beta: Floats, emissions: Floats, sums: Floats) -> None:
        onward = _padded(beta[1:], len(sums), 0.0)
        for t in range(len(onward)):
            for k in range(beta.shape[1]):
                onward[t, k] *= emissions[t + 1, k]
        add_products(_padded(alpha[:-1], len(sums), 0.0), onward, sums)

    return add_scaled_moves


@functools.cache
def moves_from_logs(layout: Layout, dense_layout: Layout) -> Callable[..., None]:
    """Make the kernel that smooths log `alpha`, and adds to `sums` and `faint_counts`."""
    smooth, add_products = log_smooth(layout), outer_sum(dense_layout)

    @kernel
    @variant(*layout)
    def add_log_moves(matrices: Any, alpha: Floats, sums: Floats, faint_counts: Floats) -> None:
        (n_steps, n_states), width = alpha.shape, len(sums)
        lattice, scores = _padded(alpha, width, -math.inf), np.zeros(1)
        for t in range(n_steps):
            top = -math.inf
            for k in range(n_states):
                top = max(top, lattice[t, k])
            for k in range(n_states if top > -math.inf else 0):
                lattice[t, k] -= top
        _, order, bounds = _alone(n_steps)
        posteriors, onward = np.empty((n_steps, width)), np.empty((n_steps, width))
        given = matrices, n_states, order, bounds, scores[:0], scores, lattice, scores[:0]
        smooth(*given, posteriors, onward, faint_counts, np.empty((2, width)))
        add_products(lattice, onward, sums)

    return add_log_moves
