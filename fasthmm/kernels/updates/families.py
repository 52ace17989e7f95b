"""What `em_loop` needs of a family: two functions, made for a layout, of a tuple `emissions`.

``fill(emissions, steps)`` sets the table and its shifts. ``update(emissions, steps, posteriors)``
takes the M-step in place, or changes nothing and returns False.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import subroutine, variant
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
from fasthmm.kernels.recursions.tables import exponentiate_rows, gather_columns
from fasthmm.kernels.updates.gaussian import update_gaussians
from fasthmm.kernels.updates.rows import update_rates, update_rows

Pair: TypeAlias = tuple[Callable[..., None], Callable[..., bool]]


@functools.cache
def categorical(layout: Layout) -> Pair:
    """`emissions` is (probabilities, prior). The table has a row for each symbol, and one more."""
    add_to_rows = scatter_rows(layout)

    @subroutine
    @variant(layout.lanes)
    def fill_symbols(emissions: Any, steps: Steps) -> None:
        gather_columns(emissions[0], np.arange(len(steps.table)), steps.table)

    @subroutine
    @variant(layout.lanes)
    def update_symbols(emissions: Any, steps: Steps, posteriors: Floats) -> bool:
        (probabilities, prior), sums = emissions, np.zeros(steps.table.shape)
        add_to_rows(posteriors, steps.rows, sums)
        update_rows(sums.T, prior, False, probabilities)
        return True

    return fill_symbols, update_symbols


@functools.cache
def poisson(layout: Layout) -> Pair:
    """`emissions` is (X, gaps, rates, prior)."""
    exponentiate = exponentiate_rows(layout)

    @subroutine
    @variant(layout.lanes)
    def fill_counts(emissions: Any, steps: Steps) -> None:
        X, gaps, rates, _ = emissions
        logs = np.empty(rates.shape)
        for k, d in np.ndindex(rates.shape):
            logs[k, d] = math.log(rates[k, d]) if rates[k, d] > 0.0 else LOG_ZERO
        count_logs(X, logs, rates, False, gaps, steps.table)
        exponentiate(steps.table, steps.table, steps.shifts)

    @subroutine
    @variant(layout.lanes)
    def update_counts(emissions: Any, _: Steps, posteriors: Floats) -> bool:
        X, gaps, rates, prior = emissions
        origin, seen, counts = np.zeros(rates.shape), np.zeros(rates.shape), np.zeros(rates.shape)
        add_moments(X, posteriors, origin, gaps, seen, counts, np.empty((*rates.shape, 0)))
        for k, d in np.ndindex(rates.shape):
            counts[k, d] *= seen[k, d]
        update_rates(counts, seen, prior, rates)
        return True

    return fill_counts, update_counts


def _normal(layout: Layout, matrices: bool) -> Pair:
    """`emissions` is (X, gaps, means, covars, scales, constants, rules), with factors to match."""
    exponentiate, factorise = (
        exponentiate_rows(layout),
        full_factors if matrices else diagonal_factors,
    )
    logs = full_logs if matrices else diagonal_logs

    @subroutine
    @variant(layout.lanes, matrices)
    def fill_normal(emissions: Any, steps: Steps) -> None:
        X, gaps, means, _, scales, constants, _ = emissions
        logs(X, means, scales, constants, gaps, steps.table)
        exponentiate(steps.table, steps.table, steps.shifts)

    @subroutine
    @variant(layout.lanes, matrices)
    def update_normal(emissions: Any, _: Steps, posteriors: Floats) -> bool:
        X, gaps, means, covars, scales, constants, rules = emissions
        weight, shift, scatter = (
            np.zeros(means.shape),
            np.zeros(means.shape),
            np.zeros(covars.shape),
        )
        add_moments(X, posteriors, means, gaps, weight, shift, scatter)
        new = means.copy(), covars.copy()
        update_gaussians(weight, shift, scatter, means, rules, new)
        if not factorise(*new, scales, constants):
            return False
        for k, d in np.ndindex(means.shape):
            means[k, d] = new[0][k, d]
            for e in range(covars.shape[2]):
                covars[k, d, e] = new[1][k, d, e]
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
