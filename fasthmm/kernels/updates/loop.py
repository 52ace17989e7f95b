"""Many EM iterations in one call, for data so small that Python would cost more than they do."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel, variant
from fasthmm.kernels.recursions.backward import backward_in_registers
from fasthmm.kernels.recursions.counts import add_first_rows, outer_sum
from fasthmm.kernels.recursions.forward import forward_in_registers
from fasthmm.kernels.recursions.layout import Layout, pack
from fasthmm.kernels.recursions.records import Backward, Chain, Forward, Steps
from fasthmm.kernels.recursions.underflow import FAINT, MIXING
from fasthmm.kernels.updates.rows import update_rows


class ChainFit(NamedTuple):
    """Rows (m, K) of the chain, their last expected counts, and their prior if they are learned."""

    rows: Floats
    counts: Floats
    prior: Floats


@inline
def _fade_level(transmat: Floats) -> float:
    lowest, guarded = 1.0, False
    for value in transmat.flat:
        lowest = min(lowest, value) if value > 0.0 else lowest
        guarded |= bool(value < MIXING)
    return FAINT / lowest if guarded else 0.0


@functools.cache
def em_loop(layout: Layout, family: Callable[[Layout], Any]) -> Callable[..., int]:
    """Make the kernel that iterates in place, and returns how many iterations it did.

    ``history[0]`` is the last log-likelihood, or NaN, and each iteration adds its own. It stops
    when that is full or the gain is under `tol`, and before one that needs logs or a repair.
    `families` describes `family` and `emissions`. `work` is (3 n, width).
    """
    width, (fill, update) = layout.lanes, family(layout)
    forward, backward = forward_in_registers(layout), backward_in_registers(layout)
    add_products = outer_sum(layout)

    @kernel
    @variant(width, family.__name__)
    def iterate(
        start: ChainFit,
        moves: ChainFit,
        emissions: Any,
        steps: Steps,
        weights: Floats,
        tol: float,
        history: Floats,
        work: Floats,
    ) -> int:
        n_states, n_steps, unused = len(moves.rows), len(steps.rows), history[:0]
        lattice, onward, posteriors = (
            work[:n_steps],
            work[n_steps : 2 * n_steps],
            work[2 * n_steps :],
        )
        done = Forward(lattice, np.empty(n_steps), np.zeros(len(steps.bounds) - 1), unused)
        matrix, first = np.empty((width, width)), np.zeros(width)
        for n_done in range(len(history) - 1):
            fill(emissions, steps)
            for k in range(n_states):
                first[k] = start.rows[0, k]
            pack(moves.rows, False, False, matrix)
            chain = Chain(matrix, n_states, _fade_level(moves.rows))
            if forward(chain, first, steps, done, work):
                return n_done
            pack(moves.rows, True, False, matrix)
            backward(chain, steps, done, Backward(weights, unused, posteriors, onward), work)
            if not update(emissions, steps, posteriors):
                return n_done
            products, firsts = np.zeros((width, width)), np.zeros(width)
            add_products(lattice, onward, products)
            add_first_rows(posteriors, steps.bounds, firsts)
            for i in range(n_states):
                start.counts[0, i] = firsts[i]
                for j in range(n_states):
                    moves.counts[i, j] = products[i, j] * moves.rows[i, j]
            for part in (start, moves):
                if len(part.prior):
                    update_rows(part.counts, part.prior, True, part.rows)
            score = 0.0
            for s in steps.order:
                score += done.scores[s] * (weights[s] if len(weights) else 1.0)
            history[n_done + 1] = score
            if score - history[n_done] < tol:
                return n_done + 1
        return len(history) - 1

    return iterate
