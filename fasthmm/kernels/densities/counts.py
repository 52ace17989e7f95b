"""Poisson and multinomial log-probabilities, which are both linear in the counts."""

import math

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel
from fasthmm.jit.vector import any_of, fma, load, local, maximum, select, splat, store
from fasthmm.kernels.densities.large_counts import LARGE_COUNT, redo_large_counts
from fasthmm.kernels.densities.strips import LANES, new_strip, read_strip, write_strip

#: Stands for the logarithm of a rate of 0, so that a count of 0 times it is 0 and not NaN.
LOG_ZERO = -1e300

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(2048)])


@inline
def _log_factorial(count: float) -> float:
    if count < len(_LOG_FACTORIALS):
        return float(_LOG_FACTORIALS[int(count)])
    return math.lgamma(count + 1)


@kernel
def count_logs(
    X: Floats, log_rates: Floats, rates: Floats, multinomial: bool, gaps: bool, table: Floats
) -> None:
    """Sum ``x * log_rates - rates - log(x!)`` over the features; the parameters are (K, D).

    With `multinomial`, the logarithm of the factorial of the step's total takes the place of
    ``-rates``. With `gaps`, a feature that is NaN is left out.
    """
    n_states, n_features = log_rates.shape
    strip, seen = np.empty((n_features, LANES)), np.empty((n_features, LANES))
    shared, totals = local(LANES, np.float64), np.zeros(n_states)
    for k in range(0 if multinomial else n_states):
        for d in range(n_features):
            totals[k] += rates[k, d]
    out = new_strip(table, n_states)
    for first in range(0, len(X), LANES):
        read_strip(X, first, strip)
        for d in range(n_features if gaps else 0):
            x = load(strip, d * LANES, LANES)
            store(seen, d * LANES, select(x == x, 1.0, 0.0))
            store(strip, d * LANES, select(x == x, x, 0.0))
        for t in range(LANES):
            trials = factorials = 0.0
            for d in range(n_features):
                trials += strip[d, t]
                factorials += _log_factorial(strip[d, t])
            shared[t] = (_log_factorial(trials) if multinomial else 0.0) - factorials
        for k in range(n_states):
            logs, expected = splat(0.0, LANES), splat(0.0 if gaps else totals[k], LANES)
            for d in range(n_features):
                logs = fma(load(strip, d * LANES, LANES), log_rates[k, d], logs)
            for d in range(n_features if gaps and not multinomial else 0):
                expected = fma(load(seen, d * LANES, LANES), rates[k, d], expected)
            logs = select(logs > LOG_ZERO / 2, logs + load(shared, 0, LANES) - expected, -math.inf)
            store(out, k * LANES, logs)
        write_strip(out, first, table)
        largest = splat(0.0, LANES)
        for d in range(n_features):
            largest = maximum(largest, load(strip, d * LANES, LANES))
        if any_of(largest >= LARGE_COUNT):
            redo_large_counts(X, first, log_rates, rates, multinomial, table)
