"""The forward recursion in log space; run in reverse on the transpose, it is the backward one.

    alpha[t] = predicted[t] + emission[t],    predicted[t + 1] = log(exp(alpha[t]) @ A)

Rows are kept near 0 by whole-number shifts. Beyond the shared arguments, the kernel takes:

reverse : bool
    Go from each sequence's end, and keep the predictions, which are log beta, in the lattice.
offsets : (n,)
    Filled along with the lattice: what to add to each row for the true logarithms.
scores : (n_sequences,)
    Set to the log-likelihood or, with a carry, to that row's offset.
stuck : (n_sequences,)
    Set to the first step of the sequence that no state explains, or to -1.
"""

import functools
import math
from collections.abc import Callable

from fasthmm.arrays import Floats, Ints
from fasthmm.kernels.jit import kernel, variant
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.log_step import log_step
from fasthmm.kernels.recursions.products import Matrix
from fasthmm.kernels.vector import at, load, store


@functools.cache
def log_forward(layout: Layout) -> Callable[..., None]:
    """Make the kernel for `layout`."""
    lanes, narrow = layout.lanes, layout.narrow
    absorb, exponentiate, predict, _ = log_step(layout)

    @kernel
    @variant(*layout)
    def forward_in_logs(
        matrix: Matrix,
        columns: Matrix,
        n_states: int,
        reverse: bool,
        start: Floats,
        table: Floats,
        rows: Ints,
        order: Ints,
        bounds: Ints,
        lattice: Floats,
        offsets: Floats,
        scores: Floats,
        stuck: Ints,
        carry: Floats,
        work: Floats,
    ) -> None:
        width = lanes if narrow else table.shape[1]
        predicted, logs, values = at(work, 0), at(work, width), at(work, 2 * width)
        for s in order:
            for j in range(0, width, lanes):
                store(predicted, j, load(start, j, lanes))
            length = bounds[s + 1] - bounds[s]
            offset, mass, stuck[s] = 0.0, 1.0, -1
            for step in range(length):
                t = bounds[s + 1] - 1 - step if reverse else bounds[s] + step
                shift = absorb(predicted, at(table, rows[t] * width), logs, width)
                if len(lattice):
                    kept = predicted if reverse else logs
                    for j in range(0, width, lanes):
                        store(lattice, t * lattice.shape[1] + j, load(kept, j, lanes))
                    offsets[t] = offset if reverse else offset + shift
                if shift == -math.inf and stuck[s] < 0:
                    stuck[s] = step
                offset += shift
                mass = exponentiate(logs, values, width)
                if step + 1 < length or len(carry):
                    predict(matrix, columns, logs, values, predicted, n_states, width, step)
            scores[s] = offset if len(carry) else offset + math.log(mass)
        for j in range(len(carry)):
            carry[j] = predicted[j]

    return forward_in_logs
