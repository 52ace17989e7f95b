"""The recursions for one sequence on plain (n, K) arrays, each in a single call from Python.

hmmlearn asks for one sequence at a time, so the padding and bookkeeping that the inference layer
does once for a batch happen here, in compiled code.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, subroutine, variant
from fasthmm.jit.vector import at
from fasthmm.kernels.recursions.counts import outer_sum
from fasthmm.kernels.recursions.layout import WORK_ROWS, Layout
from fasthmm.kernels.recursions.log_forward import log_forward
from fasthmm.kernels.recursions.log_smooth import log_smooth
from fasthmm.kernels.recursions.products import Matrix, product
from fasthmm.kernels.recursions.records import Backward, Chain, Forward, GuardedChain, Steps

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
def _alone(values: Floats, width: int, fill: float) -> tuple[Steps, Forward, Floats]:
    """The (steps, out, work) for the emission `values` of one sequence."""
    n_steps, unused = len(values), np.empty(0)
    rows, bounds = np.empty(n_steps, np.int64), np.zeros(2, np.int64)
    for t in range(n_steps):
        rows[t] = t
    bounds[1] = n_steps
    steps = Steps(_padded(values, width, fill), unused, rows, bounds[:1], bounds)
    out = Forward(np.empty((n_steps, width)), np.empty(n_steps), np.zeros(1), unused)
    return steps, out, np.empty((WORK_ROWS, width))


@functools.cache
def log_lattice(layout: Layout, reverse: bool) -> Callable[..., float]:
    """Make the kernel that fills `out` with log alpha or log beta, and returns the score."""
    recursion = log_forward(layout, reverse)

    @kernel
    @variant(*layout, reverse)
    def fill_log_lattice(
        chain: Chain, columns: Matrix, start: Floats, logs: Floats, out: Floats
    ) -> float:
        steps, done, work = _alone(logs, len(start), -math.inf)
        recursion(chain, columns, start, steps, done, work)
        for t in range(len(out)):
            for k in range(chain.n_states):
                out[t, k] = done.lattice[t, k] + done.scales[t]
        return float(done.scores[0])

    return fill_log_lattice


@functools.cache
def best_path(
    layout: Layout, advance: Callable[..., None], trace: Callable[..., None]
) -> Callable[..., float]:
    """Make the kernel that fills `path` (n,) by Viterbi's two passes, and returns its score."""

    @kernel
    @variant(*layout)
    def fill_best_path(
        chain: Chain, columns: Matrix, start: Floats, logs: Floats, path: Ints
    ) -> float:
        steps, unused, work = _alone(logs, len(start), -math.inf)
        done = Forward(steps.table, *unused[1:])
        advance(chain, start, steps, done, work)
        trace(Chain(columns, *chain[1:]), steps, done, np.int64(-1), path)
        return float(done.scores[0])

    return fill_best_path


@functools.cache
def normalised_forward(layout: Layout, recursion: Callable[..., int]) -> Callable[..., float]:
    """Make the kernel that fills `out` with the filter and `factors` (n,) with what normalised it.

    It returns the score, or NaN if underflow may have changed the results.
    """

    @kernel
    @variant(*layout)
    def fill_filter(
        chain: Chain, start: Floats, emissions: Floats, out: Floats, factors: Floats
    ) -> float:
        steps, done, work = _alone(emissions, len(start), 0.0)
        recursion(chain, start, steps, done, work)
        (n_steps, n_states), (lattice, scales, scores, _) = emissions.shape, done
        before, largest = 1.0, 0.0
        for t in range(n_steps):
            mass = 0.0
            for k in range(n_states):
                mass += lattice[t, k]
                largest = max(largest, emissions[t, k])
            inverse = 1.0 / mass
            for k in range(n_states):
                out[t, k] = lattice[t, k] * inverse
            factors[t] = scales[t] * (before * inverse)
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
    def add_log_moves(
        chain: GuardedChain, alpha: Floats, sums: Floats, faint_counts: Floats
    ) -> None:
        steps, (onward, _, scores, unused), work = _alone(alpha, len(sums), -math.inf)
        (n_steps, n_states), lattice = alpha.shape, steps.table
        for t in range(n_steps):
            top = -math.inf
            for k in range(n_states):
                top = max(top, lattice[t, k])
            for k in range(n_states if top > -math.inf else 0):
                lattice[t, k] -= top
        out = Backward(unused, unused, np.empty_like(onward), onward)
        smooth(chain, steps, Forward(lattice, unused, scores, unused), out, faint_counts, work)
        add_products(lattice, onward, sums)

    return add_log_moves
