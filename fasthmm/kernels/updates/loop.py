"""EM iterations inside one call, for data so small that Python would cost more than they do.

A model is one vector, `theta`: the start (K), the transitions (K K), the family's `flat` values,
and each state's expected steps (K) in the iteration that led to it.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel, subroutine, variant
from fasthmm.kernels.recursions.backward import backward_in_registers
from fasthmm.kernels.recursions.counts import add_first_rows, outer_sum
from fasthmm.kernels.recursions.fading import fade_level_for
from fasthmm.kernels.recursions.forward import forward_in_registers
from fasthmm.kernels.recursions.layout import Layout, pack
from fasthmm.kernels.recursions.records import Backward, Chain, Forward, Steps
from fasthmm.kernels.recursions.scans import smallest
from fasthmm.kernels.recursions.underflow import STARVED
from fasthmm.kernels.updates.rows import update_rows
from fasthmm.kernels.updates.stationary import stationary, update_stationary


class Problem(NamedTuple):
    """The data, the priors and the buffers of a fit."""

    n_states: int
    steps: Steps
    weights: Floats
    #: What `families` describes.
    emissions: Any
    #: A part of the chain whose prior has no rows stays as it is.
    start_prior: Floats
    moves_prior: Floats
    stationary: bool
    #: (3 n, width). An iteration leaves its posteriors in the first n rows.
    work: Floats


@inline
def parts(theta: Floats, n_states: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Views of the start, the transitions, the family's values and the expected steps."""
    end = n_states * (n_states + 1)
    moves = theta[n_states:end].reshape(n_states, n_states)
    return theta[:n_states], moves, theta[end:-n_states], theta[-n_states:]


@inline
def _is_starved(products: Floats, transmat: Floats) -> bool:
    least, total = math.inf, 0.0
    for i in range(len(transmat)):
        leaving = 0.0
        for j in range(len(transmat)):
            leaving += products[i, j] * transmat[i, j]
        least, total = min(least, leaving), total + leaving
    return least < STARVED * total


@functools.cache
def em_iteration(layout: Layout, family: Callable[[Layout], Any]) -> Callable[..., float]:
    """Make the function that updates `theta` in place, and returns the log-likelihood it had.

    It leaves `theta` alone and returns NaN if it would need logs, or -inf if the parameters are not
    valid or would collapse.
    """
    width, (fill, update) = layout.lanes, family(layout)
    forward, backward = forward_in_registers(layout), backward_in_registers(layout)
    add_products = outer_sum(layout)

    @subroutine
    @variant(width, family.__name__)
    def iteration(problem: Problem, theta: Floats) -> float:
        n_states, steps, weights, emissions, start_prior, moves_prior, _, work = problem
        start, transmat, values, occupancy = parts(theta, n_states)
        n_steps, unused, first = len(steps.rows), theta[:0], np.zeros(width)
        for probability in theta[: n_states * (n_states + 1)][n_states * problem.stationary :]:
            if not probability >= 0.0:
                return -math.inf
        if (problem.stationary and not stationary(transmat, start)) or not fill(
            emissions, values, steps
        ):
            return -math.inf
        posteriors, lattice, onward = (
            work[:n_steps],
            work[n_steps : 2 * n_steps],
            work[2 * n_steps :],
        )
        done = Forward(lattice, np.empty(n_steps), np.zeros(len(steps.bounds) - 1), unused)
        for k in range(n_states):
            first[k] = start[k]
        level = fade_level_for(smallest(transmat), transmat.reshape(-1), first, True)
        chain = Chain(np.empty((width, width)), n_states, level)
        pack(transmat, False, False, chain.matrix)
        doubted = np.zeros((1, 1))
        if forward(chain, first, steps, done, doubted):
            return math.nan
        pack(transmat, True, False, chain.matrix)
        backward(chain, steps, done, Backward(weights, unused, posteriors, onward), work)
        products, starts, moves = (
            np.zeros((width, width)),
            np.zeros(width),
            np.empty(transmat.shape),
        )
        add_products(lattice, onward, products)
        for product in products.flat:
            # A lifted chain may take a tiny transition so often that this overflows.
            if not product < math.inf:
                return math.nan
        if doubted[0, 0] and _is_starved(products, transmat):
            return math.nan
        if not update(emissions, values, steps, posteriors):
            return -math.inf
        add_first_rows(posteriors, steps.bounds, starts)
        for j in range(n_states):
            occupancy[j] = starts[j]
            for i in range(n_states):
                moves[i, j] = products[i, j] * transmat[i, j]
                occupancy[j] += moves[i, j]
        if problem.stationary:
            update_stationary(starts[:n_states], moves, start, transmat)
        else:
            if len(start_prior):
                update_rows(starts.reshape(1, width), start_prior, True, start.reshape(1, n_states))
            if len(moves_prior):
                update_rows(moves, moves_prior, True, transmat)
        score = 0.0
        for s in steps.order:
            score += done.scores[s] * (weights[s] if len(weights) else 1.0)
        return score

    return iteration


@functools.cache
def em_loop(layout: Layout, family: Callable[[Layout], Any]) -> Callable[..., int]:
    """Make the kernel that iterates in place, and returns how many iterations it did.

    ``history[0]`` is the last log-likelihood, or NaN, and each iteration adds its own. It stops
    when that is full or the gain is under `tol`, and before one that needs logs or a repair.
    """
    iteration = em_iteration(layout, family)

    @kernel
    @variant(layout.lanes, family.__name__)
    def iterate(problem: Problem, theta: Floats, tol: float, history: Floats) -> int:
        for n_done in range(len(history) - 1):
            score = history[n_done + 1] = iteration(problem, theta)
            if not score > -math.inf:
                return n_done
            if score - history[n_done] < tol:
                return n_done + 1
        return len(history) - 1

    return iterate
