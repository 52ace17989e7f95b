"""The M-step for Gaussian regression, from the moments of rows (y, x) of D + P values.

`weight` and `means` are (K, D + P), and `scatter` is a lower triangle, as in `add_moments`.
"""

import functools
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel, subroutine, variant
from fasthmm.kernels.densities.moments import add_moments
from fasthmm.kernels.densities.regression import regression_logs
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.records import Steps
from fasthmm.kernels.recursions.tables import exponentiate_rows
from fasthmm.kernels.updates.families import Pair
from fasthmm.kernels.updates.gaussian import update_gaussians
from fasthmm.kernels.updates.linear import solve_semidefinite

# What a fit leaves of the scatter of y is rounding error, below this share.
_EXACT_FIT = 1e-13


@kernel
def update_slopes(
    weight: Floats, means: Floats, scatter: Floats, intercepts: Floats, slopes: Floats
) -> None:
    """Set `slopes` (K, D, P) by weighted least squares, through `intercepts` (K, D) if it has rows.

    An input that does not vary within a state keeps its slope there.
    """
    n_states, n_features, n_inputs = slopes.shape
    gram, changes = np.empty((n_inputs, n_inputs)), np.empty((n_features, n_inputs))
    for k in range(n_states):
        pull = weight[k, 0] if len(intercepts) else 0.0
        for p in range(n_inputs):
            x = n_features + p
            for q in range(p + 1):
                other = n_features + q
                gram[p, q] = scatter[k, x, other] + pull * means[k, x] * means[k, other]
                gram[q, p] = gram[p, q]
            for d in range(n_features):
                level = means[k, d] - intercepts[k, d] if len(intercepts) else 0.0
                changes[d, p] = scatter[k, x, d] + pull * means[k, x] * level
        for d, p, q in np.ndindex(n_features, n_inputs, n_inputs):
            changes[d, p] -= gram[p, q] * slopes[k, d, q]
        solve_semidefinite(gram, changes)
        for d, p in np.ndindex(changes.shape):
            slopes[k, d, p] += changes[d, p]


@kernel
def remainder_moments(
    means: Floats, scatter: Floats, slopes: Floats, levels: Floats, spreads: Floats
) -> None:
    """Fill the means `levels` (K, D) and scatter `spreads` (K, D, D or 1) of y - slopes @ x."""
    n_states, n_features, n_inputs = slopes.shape
    size, rows = n_features + n_inputs, np.zeros((n_features, n_features + n_inputs))
    for k in range(n_states):
        for d in range(n_features):
            rows[d, d], levels[k, d] = 1.0, means[k, d]
            for p in range(n_inputs):
                rows[d, n_features + p] = -slopes[k, d, p]
                levels[k, d] -= slopes[k, d, p] * means[k, n_features + p]
            for e in range(min(d + 1, spreads.shape[2])):
                other, total = e if spreads.shape[2] > 1 else d, 0.0
                for a, b in np.ndindex(size, size):
                    total += rows[d, a] * rows[other, b] * scatter[k, max(a, b), min(a, b)]
                exact = other == d and total < _EXACT_FIT * scatter[k, d, d]
                spreads[k, d, e] = 0.0 if exact else total


@inline
def _parts(values: Floats, shape: tuple[int, int, int]) -> tuple[Floats, Floats, Floats]:
    """Views of the intercepts, the slopes, and the covariances, which have the `shape`."""
    n_means = shape[0] * shape[1]
    end = n_means * (1 + shape[2])
    slopes = values[end:].reshape(shape[0], shape[1], (len(values) - end) // n_means)
    return values[:n_means].reshape(shape[:2]), slopes, values[n_means:end].reshape(shape)


@functools.cache
def regression(layout: Layout) -> Pair:
    """See `families`. `emissions` is (X, gaps, the covariances' shape, rules, learn the slopes)."""
    exponentiate = exponentiate_rows(layout)

    @subroutine
    @variant(layout.lanes)
    def fill_regression(emissions: Any, values: Floats, steps: Steps) -> bool:
        intercepts, slopes, covars = _parts(values, emissions[2])
        if not regression_logs(emissions[0], intercepts, slopes, covars, steps.table):
            return False
        exponentiate(steps.table, steps.table, steps.shifts)
        return True

    @subroutine
    @variant(layout.lanes)
    def update_regression(emissions: Any, values: Floats, steps: Steps, posteriors: Floats) -> bool:
        (X, gaps, shape, rules, learn_slopes), new = emissions, values.copy()
        (intercepts, slopes, covars), rows = _parts(new, shape), (shape[0], X.shape[1])
        weight, means, scatter = np.zeros(rows), np.zeros(rows), np.zeros((*rows, rows[1]))
        add_moments(X, posteriors, np.zeros(rows), gaps, weight, means, scatter)
        if learn_slopes:
            held = intercepts[: 0 if rules.learn_means else len(intercepts)]
            update_slopes(weight, means, scatter, held, slopes)
        levels, spreads, seen = np.empty(shape[:2]), np.zeros(shape), np.empty(shape[:2])
        remainder_moments(means, scatter, slopes, levels, spreads)
        for k, d in np.ndindex(seen.shape):
            seen[k, d] = weight[k, d]
        update_gaussians(seen, np.zeros(seen.shape), spreads, levels, rules, (intercepts, covars))
        if not regression_logs(X[:0], intercepts, slopes, covars, steps.table[:0]):
            return False
        for k in range(len(values)):
            values[k] = new[k]
        return True

    return fill_regression, update_regression
