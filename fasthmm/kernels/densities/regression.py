"""Gaussian regression. A row of `X` (n, D + P) is D observations y, and then P inputs x."""

import math

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.jit import kernel
from fasthmm.jit.vector import fma, load, select, splat, store
from fasthmm.kernels.densities.gaussian import full_factors
from fasthmm.kernels.densities.strips import LANES, new_strip, read_strip, write_strip

_HALF_LOG_PI = 0.5 * math.log(math.pi)


@kernel
def regression_logs(
    X: Floats, intercepts: Floats, slopes: Floats, covars: Floats, table: Floats
) -> bool:
    """Fill `table` with the normal log-density of ``y - intercepts[k] - slopes[k] @ x``.

    `slopes` is (K, D, P), and `covars` holds matrices (K, D, D) or variances (K, D, 1). A y that is
    NaN is left out. Returns whether the covariances are far from collapsing.
    """
    n_states, n_features, n_inputs = slopes.shape
    diagonal = covars.shape[2] == 1
    matrices = np.zeros((n_states, n_features, n_features))
    for k, d, e in np.ndindex(covars.shape):
        matrices[k, d, d if diagonal else e] = covars[k, d, e]
    whiteners, constants = np.empty(matrices.shape), np.empty(intercepts.shape)
    sound = full_factors(intercepts, matrices, whiteners, np.empty(n_states))
    for k, d in np.ndindex(intercepts.shape):
        constants[k, d] = math.log(whiteners[k, d, d]) - _HALF_LOG_PI
    strip, residuals = np.empty((X.shape[1], LANES)), np.empty((n_features, LANES))
    out = new_strip(table, n_states)
    for first in range(0, len(X), LANES):
        read_strip(X, first, strip)
        for k in range(n_states):
            logs = splat(0.0, LANES)
            for d in range(n_features):
                y = load(strip, d * LANES, LANES)
                residual, z = y - intercepts[k, d], splat(0.0, LANES)
                for p in range(n_inputs):
                    x = load(strip, (n_features + p) * LANES, LANES)
                    residual = fma(x, -slopes[k, d, p], residual)
                store(residuals, d * LANES, residual)
                for e in range(d if diagonal else 0, d + 1):
                    z = fma(load(residuals, e * LANES, LANES), whiteners[k, d, e], z)
                logs += select(y == y, constants[k, d] - z * z, 0.0)
            # An overflow can give NaN, as inf - inf; the density is then 0.
            store(out, k * LANES, select(logs == logs, logs, -math.inf))
        write_strip(out, first, table)
    return sound


@kernel
def add_lags(slopes: Floats, paths: Array, series: Floats) -> None:
    """Add ``slopes[state] @ (y[t-1], y[t-2], ...)`` to each y[t] in turn.

    `slopes` is (K, D, lags D) and `paths` (m, n). `series` (m, lags + n, D) begins with the past.
    """
    n_features, lags = series.shape[2], series.shape[1] - paths.shape[1]
    for s, t in np.ndindex(paths.shape):
        for d in range(n_features):
            for p in range(lags * n_features):
                earlier = series[s, lags + t - 1 - p // n_features, p % n_features]
                series[s, lags + t, d] += slopes[paths[s, t], d, p] * earlier
