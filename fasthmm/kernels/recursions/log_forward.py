"""The forward recursion in log space; run in reverse on the transpose, it is the backward one.

    alpha[t] = predicted[t] + emission[t],    predicted[t + 1] = log(exp(alpha[t]) @ A)

Rows are kept near 0 by whole-number shifts, and `scales` says what to add to each for the true
logarithms. With `reverse`, the kernel goes from each sequence's end and keeps the predictions,
which are log beta, in the lattice. `log_step` describes `columns`.
"""

import functools
import math
from collections.abc import Callable

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, variant
from fasthmm.jit.vector import at, load, store
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.log_step import log_step
from fasthmm.kernels.recursions.products import Matrix
from fasthmm.kernels.recursions.records import Chain, Forward, Steps


@functools.cache
def log_forward(layout: Layout, reverse: bool) -> Callable[..., None]:
    """Make the kernel for `layout`."""
    lanes, narrow = layout.lanes, layout.narrow
    absorb, exponentiate, predict, _ = log_step(layout)

    @flushing_kernel
    @variant(*layout, reverse)
    def forward_in_logs(
        chain: Chain, columns: Matrix, start: Floats, steps: Steps, out: Forward, work: Floats
    ) -> None:
        (matrix, n_states, _), (table, _, rows, order, bounds) = chain, steps
        lattice, offsets, scores, carry = out
        width = lanes if narrow else table.shape[1]
        predicted, logs, values = at(work, 0), at(work, width), at(work, 2 * width)
        for s in order:
            for j in range(0, width, lanes):
                store(predicted, j, load(start, j, lanes))
            length = bounds[s + 1] - bounds[s]
            offset, mass = 0.0, 1.0
            for step in range(length):
                t = bounds[s + 1] - 1 - step if reverse else bounds[s] + step
                shift = absorb(predicted, at(table, rows[t] * width), logs, width)
                if len(lattice):
                    kept = predicted if reverse else logs
                    for j in range(0, width, lanes):
                        store(lattice, t * lattice.shape[1] + j, load(kept, j, lanes))
                    offsets[t] = offset if reverse else offset + shift
                offset += shift
                mass = exponentiate(logs, values, width)
                if step + 1 < length or len(carry):
                    predict(matrix, columns, logs, values, predicted, n_states, width, step)
            scores[s] = offset if len(carry) else offset + math.log(mass)
        for j in range(len(carry)):
            carry[j] = predicted[j]

    return forward_in_logs
