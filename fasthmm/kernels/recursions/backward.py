"""The scaled backward recursion, over a lattice that the forward recursion trusted.

    beta[t] = A @ message[t + 1],    message[t] = emission[t] * scale[t] * beta[t]

A message is the posterior over the prediction, so the forward guard bounds it. It is set to 0 for
states that cannot be reached, whose beta could overflow. A lifted lattice leaves no room for
the forward scales, so each message is normalised anew, and the lattice is brought down to match.

The chain's matrix is the transposed transitions, and `later` is a message.
"""

import functools
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, variant
from fasthmm.jit.instructions import prefetch
from fasthmm.jit.tiles import row_product
from fasthmm.jit.vector import at, fma, load, local, maximum, peak, select, splat, store, total
from fasthmm.jit.vector_math import unit_scale
from fasthmm.kernels.recursions.layout import GROUP, SLACK, Layout
from fasthmm.kernels.recursions.products import product
from fasthmm.kernels.recursions.records import Backward, Chain, Forward, Steps
from fasthmm.kernels.recursions.underflow import LIFT, LIFTED, boost_for


@functools.cache
def backward_in_registers(layout: Layout) -> Callable[..., None]:
    """Make the kernel that takes one sequence at a time, for a narrow layout."""
    width = layout.lanes

    @flushing_kernel
    @variant(width)
    def backward(chain: Chain, steps: Steps, done: Forward, out: Backward, work: Floats) -> None:
        (matrix, _, fade_level), (table, _, rows, order, bounds) = chain, steps
        (lattice, scales, _, _), (weights, message, posteriors, onward) = done, out
        stride = lattice.shape[1]
        for s in order:
            weight = weights[s] if len(weights) else 1.0
            later, beta = splat(0.0, width), splat(1.0, width)
            if len(message):
                later = load(message, 0, width)
                beta = row_product(later, matrix, False)
            for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
                alpha = load(lattice, t * stride, width)
                joint = alpha * beta
                mass = total(joint)
                factor, scale = weight / mass, splat(at(scales, t)[0], width)
                # Adding 0 turns the -0.0 of an emission that underflowed into 0.0.
                store(posteriors, t * width, fma(joint, factor, 0.0))
                if fade_level == LIFTED:
                    scale, boost = unit_scale(mass) * LIFT, boost_for(peak(later))
                    factor = weight / boost
                    if len(onward):
                        store(lattice, t * stride, alpha * (boost / mass))
                if len(onward):
                    store(onward, t * stride, later * factor)
                emission = load(table, at(rows, t)[0] * width, width) * scale
                later = select(alpha > 0.0, emission, 0.0) * beta
                beta = row_product(later, matrix, False)

    return backward


@functools.cache
def backward_in_groups(layout: Layout) -> Callable[..., None]:
    """Make the kernel that moves a group of sequences back together, from their ends."""
    lanes = layout.lanes
    multiply = product(layout, False)

    @flushing_kernel
    @variant(*layout)
    def backward_group(
        chain: Chain, steps: Steps, done: Forward, out: Backward, work: Floats
    ) -> None:
        (matrix, n_states, fade_level), (table, _, rows, order, bounds) = chain, steps
        (lattice, scales, _, _), (weights, message, posteriors, onward) = done, out
        width = table.shape[1]
        stride = lattice.shape[1]
        betas, messages = at(work, 0), at(work, (GROUP + SLACK) * width)
        lasts, lengths = local(GROUP, np.int64), local(GROUP, np.int64)
        factors = local(GROUP, np.float64)
        for head in range(0, len(order), GROUP):
            active = min(GROUP, len(order) - head)
            for g in range(active):
                s = order[head + g]
                lasts[g], lengths[g] = bounds[s + 1] - 1, bounds[s + 1] - bounds[s]
                factors[g] = weights[s] if len(weights) else 1.0
                for j in range(0, width, lanes):
                    later = (
                        load(message, g * width + j, lanes) if len(message) else splat(0.0, lanes)
                    )
                    store(messages, g * width + j, later)
                    store(betas, g * width + j, splat(1.0, lanes))
            for step in range(lengths[0]):
                while lengths[active - 1] == step:
                    active -= 1
                if step or len(message):
                    multiply(matrix, messages, betas, active, n_states, width, step)
                for g in range(active):
                    t = lasts[g] - step
                    alphas = at(lattice, t * stride)
                    emissions = at(table, at(rows, t)[0] * width)
                    scale = splat(at(scales, t)[0], lanes)
                    mass = largest = splat(0.0, lanes)
                    upcoming = at(rows, max(t - 1, 0))[0] * width
                    for j in range(0, width, lanes):
                        # The group's rows lie apart, so the CPU cannot foresee the next ones.
                        prefetch(alphas, j - stride)
                        prefetch(table, upcoming + j)
                        prefetch(posteriors, (t - 1) * width + j)
                        prefetch(onward, (t - 1) * onward.shape[1] + j)
                        mass += load(alphas, j, lanes) * load(betas, g * width + j, lanes)
                        largest = maximum(largest, load(messages, g * width + j, lanes))
                    mass, boost = total(mass), boost_for(peak(largest))
                    factor = onward_factor = factors[g] / mass
                    if fade_level == LIFTED:
                        scale, onward_factor = unit_scale(mass) * LIFT, factors[g] / boost
                    for j in range(0, width, lanes):
                        alpha, beta = load(alphas, j, lanes), load(betas, g * width + j, lanes)
                        store(posteriors, t * width + j, fma(alpha * beta, factor, 0.0))
                        if len(onward):
                            later = load(messages, g * width + j, lanes)
                            store(onward, t * stride + j, later * onward_factor)
                            if fade_level == LIFTED:
                                store(alphas, j, alpha * (boost / mass))
                        emission = select(alpha > 0.0, load(emissions, j, lanes) * scale, 0.0)
                        store(messages, g * width + j, emission * beta)

    return backward_group
