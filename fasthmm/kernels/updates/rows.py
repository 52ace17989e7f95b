"""The M-step for rows of probabilities, and for rates."""

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel

#: A state with less expected weight than this was never visited; its counts may have underflowed.
UNVISITED = 1e-280


@inline
def entry(prior: Floats, i: int, j: int) -> float:
    """``prior[i, j]``, where an axis of length 1 broadcasts."""
    return float(prior[min(i, prior.shape[0] - 1), min(j, prior.shape[1] - 1)])


@kernel
def update_rows(counts: Floats, prior: Floats, keep_zeros: bool, rows: Floats) -> None:
    """Set `rows` (m, n) to the mode under `counts` and a Dirichlet `prior`, which broadcasts.

    A row with no counts stays as it is, and with `keep_zeros` so does a probability of 0.
    """
    weights = np.empty(rows.shape[1])
    for i in range(len(rows)):
        mass = 0.0
        for j in range(len(weights)):
            barred = keep_zeros and rows[i, j] == 0.0
            weights[j] = 0.0 if barred else max(entry(prior, i, j) - 1.0 + counts[i, j], 0.0)
            mass += weights[j]
        if mass > UNVISITED:
            for j in range(len(weights)):
                rows[i, j] = weights[j] / mass


@kernel
def update_rates(counts: Floats, seen: Floats, prior: tuple[Floats, Floats], rates: Floats) -> None:
    """Set `rates` (K, D) from the `counts` in steps of the weight `seen`, under a gamma `prior`.

    As in hmmlearn, the prior's shape and rate are weighed against all the steps.
    """
    for d in range(rates.shape[1]):
        n_steps = 0.0
        for k in range(len(rates)):
            n_steps += seen[k, d]
        for k in range(len(rates)):
            if seen[k, d] > UNVISITED:
                total = entry(prior[0], k, d) + n_steps * (counts[k, d] / seen[k, d])
                rates[k, d] = total / (entry(prior[1], k, d) + n_steps)
