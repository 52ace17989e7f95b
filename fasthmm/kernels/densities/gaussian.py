"""Gaussian log-densities."""

import math

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel
from fasthmm.jit.vector import at, fma, load, select, splat, store
from fasthmm.kernels.densities.strips import LANES, new_strip, read_strip, write_strip

_HALF_LOG_TAU = 0.5 * math.log(math.tau)
# The factor one half of the exponent goes into the scales.
_ROOT_HALF = math.sqrt(0.5)


@kernel
def diagonal_logs(
    X: Floats, means: Floats, scales: Floats, constants: Floats, gaps: bool, table: Floats
) -> None:
    """Sum ``constants - ((x - means) * scales)**2`` over the features; the parameters are (K, D).

    With `gaps`, a feature that is NaN is left out of the sum.
    """
    n_states, n_features = means.shape
    strip, totals = np.empty((n_features, LANES)), np.zeros(n_states)
    for k in range(n_states):
        for d in range(n_features):
            totals[k] += constants[k, d]
    out = new_strip(table, n_states)
    for first in range(0, len(X), LANES):
        read_strip(X, first, strip)
        for k in range(n_states):
            squares = splat(0.0, LANES)
            if gaps:
                constant = splat(0.0, LANES)
                for d in range(n_features):
                    x = load(strip, d * LANES, LANES)
                    z = select(x == x, (x - means[k, d]) * scales[k, d], 0.0)
                    squares = fma(z, z, squares)
                    constant += select(x == x, constants[k, d], 0.0)
            else:
                constant = splat(totals[k], LANES)
                for d in range(n_features):
                    z = (load(strip, d * LANES, LANES) - means[k, d]) * scales[k, d]
                    squares = fma(z, z, squares)
            store(out, k * LANES, constant - squares)
        write_strip(out, first, table)


@kernel
def full_logs(
    X: Floats, means: Floats, whiteners: Floats, constants: Floats, gaps: bool, table: Floats
) -> None:
    """Compute ``constants[k] - |whiteners[k] @ (x - means[k])|**2``, or 0 for a step with `gaps`.

    `means` is (K, D), and `whiteners` is (K, D, D) and lower triangular.
    """
    n_states, n_features = means.shape
    strip, centred = np.empty((n_features, LANES)), np.empty((n_features, LANES))
    out = new_strip(table, n_states)
    for first in range(0, len(X), LANES):
        read_strip(X, first, strip)
        leading = load(strip, 0, LANES)
        for k in range(n_states):
            for d in range(n_features):
                store(centred, d * LANES, load(strip, d * LANES, LANES) - means[k, d])
            squares = splat(0.0, LANES)
            odd = n_features & 1
            if odd:
                y = load(centred, 0, LANES) * whiteners[k, 0, 0]
                squares = y * y
            # Two rows at a time share their loads and hide each other's latency.
            for row in range(odd, n_features, 2):
                upper = at(whiteners, (k * n_features + row) * n_features)
                lower = at(upper, n_features)
                y = z = splat(0.0, LANES)
                for d in range(row + 2):
                    deviation = load(centred, d * LANES, LANES)
                    y = fma(deviation, upper[d], y)
                    z = fma(deviation, lower[d], z)
                squares = fma(y, y, fma(z, z, squares))
            # An overflow can give NaN, as inf - inf; the density is then 0.
            logs = select(squares < math.inf, constants[k] - squares, -math.inf)
            store(out, k * LANES, select(leading == leading, logs, 0.0) if gaps else logs)
        write_strip(out, first, table)


@inline
def _is_sound(deviation: float, variance: float, mean: float) -> bool:
    """Whether what is left of a feature's `deviation` is far more than rounding error."""
    noise = max(1e-7 * math.sqrt(variance), 1e-14 * abs(mean), 1e-150)
    return noise < deviation < math.inf


@kernel
def diagonal_factors(means: Floats, variances: Floats, scales: Floats, constants: Floats) -> bool:
    """Fill the parameters of `diagonal_logs` from `variances` (K, D, 1); say if all are sound."""
    sound = True
    for k in range(len(means)):
        for d in range(means.shape[1]):
            deviation = math.sqrt(variances[k, d, 0])
            scales[k, d] = _ROOT_HALF / deviation
            constants[k, d] = -_HALF_LOG_TAU - math.log(deviation)
            sound &= _is_sound(deviation, 0.0, means[k, d])
    return sound


@kernel
def full_factors(means: Floats, covars: Floats, whiteners: Floats, constants: Floats) -> bool:
    """The same for `full_logs` and `covars` (K, D, D), by inverting their Cholesky factors."""
    n_states, n_features = means.shape
    root, sound = np.empty((n_features, n_features)), True
    for k in range(n_states):
        constants[k] = 0.0
        for row in range(n_features):
            for column in range(row + 1):
                rest = covars[k, row, column]
                for earlier in range(column):
                    rest -= root[row, earlier] * root[column, earlier]
                if column < row:
                    root[row, column] = rest / root[column, column]
                else:  # a matrix that only just passed its check may round to 0 here
                    root[row, row] = math.sqrt(max(rest, 1e-17 * covars[k, row, row]))
            sound &= _is_sound(root[row, row], covars[k, row, row], means[k, row])
            constants[k] -= math.log(root[row, row]) + _HALF_LOG_TAU
            inverse = at(whiteners, (k * n_features + row) * n_features)
            for column in range(n_features):
                inverse[column] = _ROOT_HALF if column == row else 0.0
            for earlier in range(row):
                for column in range(earlier + 1):
                    inverse[column] -= root[row, earlier] * whiteners[k, earlier, column]
            for column in range(row + 1):
                inverse[column] /= root[row, row]
    return sound
