"""Weighted means and scatter, without cancellation.

Each stretch of steps is centred on its own mean, then merged into the running totals by the
pairwise update of Chan, Golub and LeVeque.
"""

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel
from fasthmm.jit.vector import Pointer, at, fma, lane, load, select, splat, store, total
from fasthmm.kernels.densities.strips import LANES

_STRETCH = 256
# An odd number of cache lines, so that the rows spread over the cache's sets.
_STRIDE = _STRETCH + 8


@inline
def _transpose(source: Floats, first: int, n_steps: int, n_columns: int, out: Floats) -> None:
    for start in range(0, n_steps, LANES):
        for column in range(n_columns):
            values, row = at(source, first * source.shape[1] + column), at(out, column * _STRIDE)
            for t in range(start, min(start + LANES, n_steps)):
                row[t] = values[t * source.shape[1]]
    for column in range(n_columns):
        for t in range(n_steps, n_steps + -n_steps % LANES):
            out[column, t] = 0.0


@inline
def _dot(left: Pointer, right: Pointer, n_steps: int) -> float:
    sums = splat(0.0, LANES)
    for t in range(0, n_steps, LANES):
        sums = fma(load(left, t, LANES), load(right, t, LANES), sums)
    return float(lane(total(sums), 0))


@kernel
def add_moments(
    X: Floats,
    posteriors: Floats,
    centres: Floats,
    gaps: bool,
    weight: Floats,
    shift: Floats,
    scatter: Floats,
) -> None:
    """Merge `X` (n, D), weighted by each of the first K columns of `posteriors`, into the totals.

    `weight` (K, D) is the weight seen of each feature, and `shift` (K, D) its mean less `centres`.
    `scatter` (K, D, E) is about that mean: nothing for E = 0, the diagonal for E = 1, else the
    lower triangle. With `gaps`, a feature that is NaN has no weight.
    """
    n_states, n_features, n_products = scatter.shape
    features, shares = np.empty((n_features, _STRIDE)), np.empty((n_states, _STRIDE))
    deviations = np.empty((n_features if n_products > 1 else 1, _STRIDE))
    weighted, steps = np.empty(_STRIDE), np.empty(n_features)
    for first in range(0, len(X), _STRETCH):
        n_steps = min(_STRETCH, len(X) - first)
        _transpose(X, first, n_steps, n_features, features)
        _transpose(posteriors, first, n_steps, n_states, shares)
        for k in range(n_states):
            share = at(shares, k * _STRIDE)
            for d in range(n_features):
                feature, centre = at(features, d * _STRIDE), centres[k, d]
                masses = sums = splat(0.0, LANES)
                for t in range(0, n_steps, LANES):
                    w, z = load(share, t, LANES), load(feature, t, LANES) - centre
                    if gaps:
                        w, z = select(z == z, w, 0.0), select(z == z, z, 0.0)
                    masses += w
                    sums = fma(w, z, sums)
                mass = lane(total(masses), 0)
                if mass == 0.0:
                    continue
                mean = lane(total(sums), 0) / mass
                fraction = mass / (weight[k, d] + mass)
                steps[d] = mean - shift[k, d]
                pull = weight[k, d] * fraction * steps[d]
                shift[k, d] += steps[d] * fraction
                weight[k, d] += mass
                if n_products == 0:
                    continue
                deviation = at(deviations, d * _STRIDE if n_products > 1 else 0)
                for t in range(0, n_steps, LANES):
                    z = load(feature, t, LANES) - centre - mean
                    if gaps:
                        z = select(z == z, z, 0.0)
                    store(deviation, t, z)
                    store(weighted, t, z * load(share, t, LANES))
                for e in range(min(d + 1, n_products)):
                    within = _dot(at(weighted, 0), at(deviations, e * _STRIDE), n_steps)
                    scatter[k, d, e] += within + pull * steps[e if n_products > 1 else d]
