"""Arithmetic on rows of probabilities, for updating them and for drawing from them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints, n_zeros

#: A state with less expected weight than this was never visited; its counts may have underflowed.
UNVISITED = 1e-280


def n_free(rows: Any) -> int:
    """The free values in distributions along the last axis. EM cannot move a 0."""
    return math.prod(rows.shape[:-1]) * int(rows.shape[-1] - 1) - n_zeros(rows)


def normalised(counts: Floats, old: Floats) -> Floats:
    """Make each row of `counts` sum to 1. A row with no counts keeps its `old` values."""
    sums = counts.sum(axis=-1, keepdims=True)
    visited = sums > UNVISITED
    rows: Floats = counts / np.where(visited, sums, 1.0)
    return rows if visited.all() else np.where(visited, rows, old)


def with_prior(counts: Floats, prior: Floats | None) -> Floats:
    """The counts whose proportions are the mode of the posterior under a Dirichlet `prior`."""
    return (
        counts
        if prior is None or (not prior.ndim and prior == 1)
        else np.maximum(prior - 1 + counts, 0.0)
    )


def steps_by_state(states: Ints) -> Iterator[tuple[int, Ints]]:
    """Each state that occurs in `states` (n,), with the steps at which it does."""
    counts = np.bincount(states)
    # A narrow dtype makes the stable sort a radix sort.
    order = np.argsort(states.astype(np.min_scalar_type(len(counts))), kind="stable")
    for state, steps in enumerate(np.split(order, np.cumsum(counts)[:-1])):
        if len(steps):
            yield state, steps


def thresholds(probabilities: Floats) -> Floats:
    """Running sums along the last axis, for drawing by ``searchsorted(uniform, side="right")``.

    The last possible outcome takes whatever a row lacks of 1, so no impossible one is ever drawn.
    """
    sums = np.cumsum(probabilities, axis=-1)
    return np.where(sums >= sums[..., -1:], np.inf, sums)
