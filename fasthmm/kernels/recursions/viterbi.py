"""The forward pass of Viterbi's algorithm. Everything is a logarithm.

    delta[t] = best[t] + emission[t],    best[t + 1, j] = max_i (delta[t, i] + A[i, j])

The additions are hmmlearn's, in its order, so that the same paths tie. Delta is renormalised only
once it is `OUTSIZED`. No back-pointers are kept: the backtrace finds the one predecessor it needs.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import kernel, variant
from fasthmm.jit.tiles import row_product
from fasthmm.jit.vector import at, load, local, store
from fasthmm.kernels.recursions.layout import GROUP, SLACK, Layout
from fasthmm.kernels.recursions.products import product
from fasthmm.kernels.recursions.pruning import pruned_product
from fasthmm.kernels.recursions.rebase import rebase
from fasthmm.kernels.recursions.records import Chain, Forward, Steps

#: Beyond this, a score no longer tells apart two paths that differ by 1e-6.
OUTSIZED = 2.0**32


@functools.cache
def viterbi_in_registers(layout: Layout) -> Callable[..., None]:
    """Make the kernel that takes one sequence at a time, for a narrow layout."""
    width = layout.lanes

    @kernel
    @variant(width)
    def viterbi(chain: Chain, start: Floats, steps: Steps, out: Forward, work: Floats) -> None:
        (matrix, _, _), (table, _, rows, order, bounds) = chain, steps
        lattice, _, _, carry = out
        for s in order:
            best = load(start, 0, width)
            for t in range(bounds[s], bounds[s + 1]):
                delta = best + load(table, at(rows, t)[0] * width, width)
                store(lattice, t * lattice.shape[1], delta)
                best = row_product(delta, matrix, True)
            if len(carry):
                store(carry, 0, best)

    return viterbi


@functools.cache
def viterbi_in_groups(layout: Layout) -> Callable[..., None]:
    """Make the kernel that advances a group of sequences together, a max-plus product a step."""
    lanes = layout.lanes
    multiply = pruned_product(layout)

    @kernel
    @variant(*layout)
    def viterbi_group(
        chain: Chain, start: Floats, steps: Steps, out: Forward, work: Floats
    ) -> None:
        (matrix, n_states, _), (table, _, rows, order, bounds) = chain, steps
        lattice, _, _, carry = out
        width = table.shape[1]
        bests, deltas = at(work, 0), at(work, (GROUP + SLACK) * width)
        firsts, lengths = local(GROUP, np.int64), local(GROUP, np.int64)
        debt = 0.0
        for head in range(0, len(order), GROUP):
            active = min(GROUP, len(order) - head)
            for g in range(active):
                firsts[g] = bounds[order[head + g]]
                lengths[g] = bounds[order[head + g] + 1] - firsts[g]
                for j in range(0, width, lanes):
                    store(bests, g * width + j, load(start, j, lanes))
            for step in range(lengths[0]):
                for g in range(active):
                    t = firsts[g] + step
                    emissions = at(table, at(rows, t)[0] * width)
                    for j in range(0, width, lanes):
                        delta = load(bests, g * width + j, lanes) + load(emissions, j, lanes)
                        store(deltas, g * width + j, delta)
                        store(lattice, t * lattice.shape[1] + j, delta)
                while active and lengths[active - 1] == step + 1 and not len(carry):
                    active -= 1
                debt = multiply(matrix, deltas, bests, active, n_states, width, step, debt)
        for j in range(len(carry)):
            carry[j] = bests[j]

    return viterbi_group


@functools.cache
def viterbi_with_rebasing(layout: Layout) -> Callable[..., None]:
    """Make the slower kernel that brings an outsized delta back to 0.

    A sequence's score is set to all that was taken out of its deltas.
    """
    multiply = product(layout, True)

    @kernel
    @variant(*layout)
    def viterbi_rebased(
        chain: Chain, start: Floats, steps: Steps, out: Forward, work: Floats
    ) -> None:
        (matrix, n_states, _), (table, _, rows, order, bounds) = chain, steps
        lattice, _, dropped, carry = out
        width = table.shape[1]
        best = work[0]
        for s in order:
            dropped[s] = 0.0
            for j in range(width):
                best[j] = start[j]
            for t in range(bounds[s], bounds[s + 1]):
                emission, delta = at(table, rows[t] * width), at(lattice, t * lattice.shape[1])
                top = -math.inf
                for j in range(width):
                    delta[j] = best[j] + emission[j]
                    top = max(top, delta[j])
                if abs(top) > OUTSIZED and top > -math.inf:
                    dropped[s] += rebase(at(best, 0), emission, delta, width)
                multiply(matrix, delta, at(best, 0), 1, n_states, width, t)
        for j in range(len(carry)):
            carry[j] = best[j]

    return viterbi_rebased
