"""Arithmetic on rows of probabilities, for updating them and for drawing from them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints, n_zeros
from fasthmm.kernels.updates.rows import update_rows

_FLAT = np.ones((1, 1))


def n_free(rows: Any) -> int:
    """The free values in distributions along the last axis. EM cannot move a 0."""
    return math.prod(rows.shape[:-1]) * int(rows.shape[-1] - 1) - n_zeros(rows)


def normalised(rows: Floats) -> Floats:
    """Make each of `rows`, which are not all 0, sum to 1."""
    return np.asarray(rows / rows.sum(axis=-1, keepdims=True))


def as_matrix(prior: Any) -> Floats:
    """A prior in the form that the kernels broadcast. None is a flat Dirichlet one."""
    return _FLAT if prior is None else np.array(prior, np.float64, order="C", ndmin=2)


def updated_rows(old: Floats, counts: Floats, prior: Any, keep_zeros: bool = False) -> Floats:
    """The M-step for a distribution or rows of them; see `update_rows`."""
    rows = old.copy()
    matrix = rows.reshape(-1, rows.shape[-1])
    update_rows(
        np.ascontiguousarray(counts, np.float64).reshape(matrix.shape),
        as_matrix(prior),
        keep_zeros,
        matrix,
    )
    return rows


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


def slopes(counts: Floats, values: Floats) -> Floats:
    """The slopes of ``sum(counts * log(values))``; 0 where a value is."""
    return np.divide(counts, values, out=np.zeros(values.shape), where=values > 0)
