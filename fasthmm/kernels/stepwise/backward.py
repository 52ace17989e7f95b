"""The scaled backward recursion of `recursions.backward`, with a matrix for each step.

    beta[t] = A[t + 1] @ message[t + 1],    message[t] = emission[t] * scale[t] * beta[t]

It runs over a lattice that the forward recursion trusted. `later` is a message.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, inline, subroutine, variant
from fasthmm.jit.vector import Pointer, at, fma, lane, load, local, select, splat, store, total
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.records import Backward, Forward, Steps
from fasthmm.kernels.stepwise.members import (
    PATIENCE,
    Place,
    agree,
    enter_group,
    group_size,
    place_of,
    shared_steps,
)
from fasthmm.kernels.stepwise.products import Matrices, fetch_ahead, times_column


def _backward_step(layout: Layout, known: int) -> Callable[..., None]:
    """Make the step t, which replaces `message`. Without `moves` it takes beta to be 1.

    `out` is the posteriors, the onward weights, and whether those are wanted.
    """
    lanes, narrow, multiply = layout.lanes, layout.narrow, times_column(layout)

    @inline
    @variant(*layout, known)
    def step_back(
        place: Place, out: Any, t: int, moves: bool, weight: float, message: Pointer
    ) -> None:
        matrices, picks, table, rows, lattice, scales, beta, _, n_states, width = place
        (posteriors, onward, counted), n_states = out, known or n_states
        width = lanes if narrow else width
        beta = local(lanes, np.float64) if narrow else beta
        if moves:
            matrix = at(matrices, picks[t] * n_states * n_states)
            fetch_ahead(matrix, n_states, -1)
            multiply(matrix, n_states, message, beta, n_states, width)
        else:
            for j in range(0, width, lanes):
                store(message, j, splat(0.0, lanes))
                store(beta, j, splat(1.0, lanes))
        alphas, emissions = at(lattice, t * width), at(table, rows[t] * width)
        mass = splat(-0.0, lanes)
        for j in range(0, width, lanes):
            mass += load(alphas, j, lanes) * load(beta, j, lanes)
        factor, scale = weight / lane(total(mass), 0), scales[t]
        for j in range(0, width, lanes):
            alpha, later = load(alphas, j, lanes), load(message, j, lanes)
            emission = select(alpha > 0.0, load(emissions, j, lanes) * scale, 0.0)
            store(message, j, emission * load(beta, j, lanes))
            # Adding 0 turns the -0.0 of an emission that underflowed into 0.0.
            store(posteriors, t * width + j, fma(alpha * load(beta, j, lanes), factor, 0.0))
            if counted:
                store(onward, t * width + j, later * factor)

    return step_back


@functools.cache
def scaled_backward(layout: Layout, known: int) -> Callable[..., None]:
    """Make the kernel. `members` describes the order of its steps."""
    lanes, narrow, step = layout.lanes, layout.narrow, _backward_step(layout, known)
    size = group_size(layout)

    @subroutine
    @variant(*layout, known)
    def run_back_alone(
        place: Place, out: Any, steps: tuple[int, int, int, bool], weight: float, message: Pointer
    ) -> bool:
        """Run back over some steps, and return whether they joined an earlier run.

        `steps` is their range, where the moves end, and whether there is an earlier run.
        """
        (first, end, n_moves, again), old, n_states = steps, place.old, place.n_states
        for t in range(end - 1, first - 1, -1):
            posterior, due = at(out[0], t * place.width), again and t % PATIENCE == 0
            for j in range(n_states if due else 0):
                old[j] = posterior[j]
            step(place, out, t, t < n_moves, weight, message)
            if due and agree(posterior, old, 1.0, n_states):
                return True
        return False

    @flushing_kernel
    @variant(*layout, known)
    def backward_stepwise(
        matrices: Matrices, steps: Steps, done: Forward, out: Backward, work: Floats
    ) -> None:
        (table, _, _, order, bounds), (weights, later, posteriors, onward) = steps, out
        width = lanes if narrow else table.shape[1]
        place, messages = place_of(matrices, steps, done, work), at(work, 2 * width)
        results = at(posteriors, 0), at(onward, 0), len(onward) > 0
        firsts, ends = local(size, np.int64), local(size, np.int64)
        factors, head = local(size, np.float64), 0
        while head < len(order):
            count = enter_group(order[head:], bounds, size, firsts, ends)
            for g in range(size):
                factors[g] = weights[order[head + (g if g < count else 0)]] if len(weights) else 1.0
            # The member that goes on, if one does.
            told = -1 if not len(later) else 0 if count else size - 1
            for j in range(len(later)):
                messages[told * width + j] = later[j]
            # Each member runs alone until it has as many steps left as all the others.
            shared = shared_steps(size, firsts, ends)
            for g in range(count or size):
                own = firsts[g] + shared, ends[g], ends[g] - (g != told), False
                run_back_alone(place, results, own, factors[g], at(messages, g * width))
            for k in range(shared - 1, -1, -1):
                for g in range(size):
                    step(place, results, firsts[g] + k, True, factors[g], at(messages, g * width))
            # The last stretch began from the truth, which it hands on.
            message = at(messages, (size - 1) * width)
            for g in range(-1 if count else size - 2, -1, -1):
                stretch = firsts[g], ends[g], ends[g], True
                if run_back_alone(place, results, stretch, factors[g], message):
                    message = at(messages, g * width)
            head += max(count, 1)

    return backward_stepwise
