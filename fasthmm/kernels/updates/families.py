"""What `em_iteration` needs of a family: two functions, made for a layout.

``fill(emissions, values, steps)`` sets the table and its shifts from the family's flat `values`,
and ``update(emissions, values, steps, posteriors)`` takes the M-step in place. Either returns False
if the values are not valid or would collapse. `emissions` is a tuple of whatever else they need.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, subroutine, variant
from fasthmm.kernels.densities.counts import LOG_ZERO, count_logs
from fasthmm.kernels.densities.gaussian import (
    diagonal_factors,
    diagonal_logs,
    full_factors,
    full_logs,
)
from fasthmm.kernels.densities.moments import add_moments
from fasthmm.kernels.recursions.counts import scatter_rows
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.records import Steps
from fasthmm.kernels.recursions.scans import all_between
from fasthmm.kernels.recursions.tables import exponentiate_rows, gather_columns
from fasthmm.kernels.updates.gaussian import update_gaussians
from fasthmm.kernels.updates.rows import update_rates, update_rows

Pair: TypeAlias = tuple[Callable[..., bool], Callable[..., bool]]


@functools.cache
def categorical(layout: Layout) -> Pair:
    """`emissions` is (prior,). The table has a row for each symbol, and one for a missing one."""
    add_to_rows = scatter_rows(layout)

    @subroutine
    @variant(layout.lanes)
    def fill_symbols(_: Any, values: Floats, steps: Steps) -> bool:
        n_rows = len(steps.table)
        gather_columns(values.reshape(-1, n_rows - 1), np.arange(n_rows), steps.table)
        return all_between(values, 0.0, math.inf)

    @subroutine
    @variant(layout.lanes)
    def update_symbols(emissions: Any, values: Floats, steps: Steps, posteriors: Floats) -> bool:
        sums = np.zeros(steps.table.shape)
        add_to_rows(posteriors, steps.rows, sums)
        update_rows(sums.T, emissions[0], False, values.reshape(-1, len(sums) - 1))
        return True

    return fill_symbols, update_symbols


@functools.cache
def poisson(layout: Layout) -> Pair:
    """`emissions` is (X, gaps, prior)."""
    exponentiate = exponentiate_rows(layout)

    @subroutine
    @variant(layout.lanes)
    def fill_counts(emissions: Any, values: Floats, steps: Steps) -> bool:
        (X, gaps, _), logs = emissions, np.empty(len(values))
        for k in range(len(values)):
            logs[k] = math.log(values[k]) if values[k] > 0.0 else LOG_ZERO
        shape = -1, X.shape[1]
        count_logs(X, logs.reshape(shape), values.reshape(shape), False, gaps, steps.table)
        exponentiate(steps.table, steps.table, steps.shifts)
        return all_between(values, 0.0, math.inf)

    @subroutine
    @variant(layout.lanes)
    def update_counts(emissions: Any, values: Floats, _: Steps, posteriors: Floats) -> bool:
        X, gaps, prior = emissions
        rates = values.reshape(-1, X.shape[1])
        origin, seen, counts = np.zeros(rates.shape), np.zeros(rates.shape), np.zeros(rates.shape)
        add_moments(X, posteriors, origin, gaps, seen, counts, np.empty((*rates.shape, 0)))
        for k, d in np.ndindex(rates.shape):
            counts[k, d] *= seen[k, d]
        update_rates(counts, seen, prior, rates)
        return True

    return fill_counts, update_counts


@inline
def _normal_parts(values: Floats, shape: tuple[int, int, int]) -> tuple[Floats, Floats]:
    end = shape[0] * shape[1]
    return values[:end].reshape(shape[:2]), values[end:].reshape(shape)


def _normal(layout: Layout, matrices: bool) -> Pair:
    """`emissions` is (X, gaps, the covariances' shape, rules, room for scales and constants)."""
    exponentiate = exponentiate_rows(layout)
    factorise, logs = (full_factors, full_logs) if matrices else (diagonal_factors, diagonal_logs)

    @subroutine
    @variant(layout.lanes, matrices)
    def fill_normal(emissions: Any, values: Floats, steps: Steps) -> bool:
        X, gaps, shape, _, scales, constants = emissions
        means, covars = _normal_parts(values, shape)
        if not factorise(means, covars, scales, constants):
            return False
        logs(X, means, scales, constants, gaps, steps.table)
        exponentiate(steps.table, steps.table, steps.shifts)
        return True

    @subroutine
    @variant(layout.lanes, matrices)
    def update_normal(emissions: Any, values: Floats, _: Steps, posteriors: Floats) -> bool:
        (X, gaps, shape, rules, scales, constants), new = emissions, values.copy()
        centres, (means, covars) = _normal_parts(values, shape)[0], _normal_parts(new, shape)
        weight, shift, scatter = np.zeros(means.shape), np.zeros(means.shape), np.zeros(shape)
        add_moments(X, posteriors, centres, gaps, weight, shift, scatter)
        update_gaussians(weight, shift, scatter, centres, rules, (means, covars))
        if not factorise(means, covars, scales, constants):
            return False
        for k in range(len(values)):
            values[k] = new[k]
        return True

    return fill_normal, update_normal


@functools.cache
def diagonal_normal(layout: Layout) -> Pair:
    """See `_normal`."""
    return _normal(layout, matrices=False)


@functools.cache
def full_normal(layout: Layout) -> Pair:
    """See `_normal`."""
    return _normal(layout, matrices=True)
