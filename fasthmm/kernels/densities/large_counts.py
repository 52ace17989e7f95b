"""Poisson and multinomial log-probabilities that keep their digits when a count is large.

    log Poisson(x; m) = -deviance(x, m) - (log x! - x log x + x)

Neither term grows with x near the mode, where those of the plain form cancel. This is the
saddle-point form of Loader, "Fast and accurate computation of binomial probabilities" (2000).
"""

import math

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, subroutine
from fasthmm.jit.vector import Vector, at, fma, lane, load, local, maximum, select, splat, store
from fasthmm.jit.vector_math import log
from fasthmm.kernels.densities.strips import LANES

#: From this count on, the plain form would be off by more than 1e-10.
LARGE_COUNT = 2.0**16

_REMAINDERS = np.array([0.0, *(math.lgamma(x + 1) - x * math.log(x) + x for x in range(1, 256))])


@inline
def _remainder(x: float) -> float:
    """The sum log x! - x log x + x, by a table or by Stirling's series."""
    if x < len(_REMAINDERS):
        return float(_REMAINDERS[int(x)])
    return 0.5 * math.log(math.tau * x) + (1 / 12 - 1 / (360 * x * x)) / x


@inline
def _deviance(x: Vector, mean: Vector, log_ratio: Vector) -> Vector:
    """The sum x log(x / mean) + mean - x; near x = mean, by the series of atanh."""
    v = (x - mean) / (x + mean)
    series = splat(0.0, LANES)
    for power in range(17, 1, -2):
        series = (series + 1 / power) * (v * v)
    return select(v * v < 0.01, (x - mean + 2.0 * x * series) * v, x * log_ratio + (mean - x))


@inline
def _excess(probabilities: Floats) -> float:
    """What `probabilities` (D,) sum to above 1, with each addition's rounding made good."""
    excess, lost = -1.0, 0.0
    for p in probabilities:
        rounded = excess + p
        lost += (excess - (rounded - (rounded - excess))) + (p - (rounded - excess))
        excess = rounded
    return excess + lost


@subroutine
def redo_large_counts(
    X: Floats, first: int, log_rates: Floats, rates: Floats, multinomial: bool, table: Floats
) -> None:
    """Recompute those possible entries of ``table[first : first + LANES]`` with a large count.

    A multinomial of N trials is independent Poisson counts with the means N p, given their total.
    """
    (n_states, n_features), n_steps = rates.shape, min(LANES, len(X) - first)
    counts, log_counts = np.empty((n_features, LANES)), np.empty((n_features, LANES))
    shared, scales, largest = local(LANES, np.float64), local(LANES, np.float64), np.zeros(LANES)
    for t in range(LANES):
        trials = shared[t] = 0.0
        for d in range(n_features):
            x = counts[d, t] = X[first + min(t, n_steps - 1), d]
            if x == x:
                trials, largest[t] = trials + x, max(largest[t], x)
                shared[t] -= _remainder(x)
        shared[t] += _remainder(trials) if multinomial else 0.0
        scales[t] = trials if multinomial else 1.0
    scale = load(scales, 0, LANES)
    for d in range(0, n_features * LANES, LANES):
        store(log_counts, d, log(maximum(load(counts, d, LANES), 1.0) / maximum(scale, 1.0)))
    for k in range(n_states):
        logs = fma(scale, _excess(rates[k]) if multinomial else 0.0, load(shared, 0, LANES))
        for d in range(n_features):
            seen = load(counts, d * LANES, LANES)
            log_ratio = load(log_counts, d * LANES, LANES) - log_rates[k, d]
            logs = logs - select(seen == seen, _deviance(seen, scale * rates[k, d], log_ratio), 0.0)
        for t in range(n_steps):
            entry = at(table, (first + t) * table.shape[1] + k)
            if largest[t] >= LARGE_COUNT and entry[0] > -math.inf:
                entry[0] = lane(logs, t)
