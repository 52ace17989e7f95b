"""Weighted means and scatter, without cancellation.

Each stretch of steps is centred on its own mean, then merged into the running totals by the
pairwise update of Chan, Golub and LeVeque.
"""

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel, subroutine
from fasthmm.jit.vector import Pointer, Vector, at, fma, lane, load, select, splat, store, total
from fasthmm.kernels.densities.strips import LANES, REGISTER, to_columns

_STRETCH = 256
# An odd number of cache lines, so that the rows spread over the cache's sets.
_PITCH = _STRETCH + 8


@inline
def _sum(values: Vector) -> float:
    return float(lane(total(values), 0))


@inline
def _rows(n_rows: int) -> Floats:
    """Flat room for rows of a stretch, from a cache line's start."""
    room = np.empty(n_rows * _PITCH + 7)
    return room[-np.int64(room.ctypes.data) % 64 // 8 :]


@subroutine
def _add_products(left: Pointer, right: Pointer, n_steps: int, size: int, sums: Pointer) -> None:
    """Add ``left @ right.T`` to the lower triangle of `sums` (size, size), in blocks of 2 × 4."""
    for d in range(0, size, 2):
        for e in range(0, min(d + 2, size), 4):
            top, columns = at(left, d * _PITCH), at(right, e * _PITCH)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0.0, REGISTER)
            for t in range(0, n_steps, REGISTER):
                a, b = load(top, t, REGISTER), load(top, _PITCH + t, REGISTER)
                z0, z1 = load(columns, t, REGISTER), load(columns, _PITCH + t, REGISTER)
                z2, z3 = (
                    load(columns, 2 * _PITCH + t, REGISTER),
                    load(columns, 3 * _PITCH + t, REGISTER),
                )
                a0, a1, a2, a3 = fma(a, z0, a0), fma(a, z1, a1), fma(a, z2, a2), fma(a, z3, a3)
                b0, b1, b2, b3 = fma(b, z0, b0), fma(b, z1, b1), fma(b, z2, b2), fma(b, z3, b3)
            block = (
                (_sum(a0), _sum(a1), _sum(a2), _sum(a3)),
                (_sum(b0), _sum(b1), _sum(b2), _sum(b3)),
            )
            for i in range(min(2, size - d)):
                for j in range(min(4, d + i + 1 - e)):
                    sums[(d + i) * size + e + j] += block[i][j]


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
    width, full = posteriors.shape[1], n_products > 1
    features, shares, steps = _rows(n_features), _rows(width), np.empty(n_features)
    # The blocks of products read up to three rows too many, and drop what they give.
    deviations, weighted = _rows(full * (n_features + 3)), _rows(full * (n_features + 1))
    for place in range(n_features * _PITCH, len(deviations)):
        deviations[place] = weighted[min(place, len(weighted) - 1)] = 0.0
    for first in range(0, len(X), _STRETCH):
        n_steps = min(_STRETCH, len(X) - first)
        to_columns(at(X, first * n_features), n_steps, n_features, at(features, 0), _PITCH)
        to_columns(at(posteriors, first * width), n_steps, width, at(shares, 0), _PITCH)
        for k in range(n_states):
            share, masses = at(shares, k * _PITCH), splat(0.0, LANES)
            for t in range(0, n_steps, LANES):
                masses += load(share, t, LANES)
            whole, any_seen = _sum(masses), False
            for d in range(n_features):
                feature, centre = at(features, d * _PITCH), centres[k, d]
                masses = sums = splat(0.0, LANES)
                for t in range(0, n_steps, LANES):
                    w, z = load(share, t, LANES), load(feature, t, LANES) - centre
                    if gaps:
                        masses += select(z == z, w, 0.0)
                        z = select(z == z, z, 0.0)
                    sums = fma(w, z, sums)
                mass = _sum(masses) if gaps else whole
                if mass == 0.0:
                    continue
                any_seen, mean = True, _sum(sums) / mass
                fraction = mass / (weight[k, d] + mass)
                steps[d] = mean - shift[k, d]
                pull = weight[k, d] * fraction * steps[d]
                shift[k, d] += steps[d] * fraction
                weight[k, d] += mass
                sums = splat(0.0, LANES)
                for t in range(0, n_steps if n_products else 0, LANES):
                    w, z = load(share, t, LANES), load(feature, t, LANES) - centre - mean
                    if gaps:
                        z = select(z == z, z, 0.0)
                    if full:
                        store(deviations, d * _PITCH + t, z)
                        store(weighted, d * _PITCH + t, z * w)
                    else:
                        sums = fma(z * w, z, sums)
                for e in range(d + 1 if full else 0):
                    scatter[k, d, e] += pull * steps[e]
                if n_products == 1:
                    scatter[k, d, 0] += _sum(sums) + pull * steps[d]
            if full and any_seen:
                products = at(scatter, k * n_features**2)
                _add_products(at(weighted, 0), at(deviations, 0), n_steps, n_features, products)
