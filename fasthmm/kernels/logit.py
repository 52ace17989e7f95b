"""Transitions that are a multinomial logit of covariates z (n, C).

``log A[t, i, j] = weights[i, j] @ (1, z[t]) - log(row sum)``. `weights` is (K, K, 1 + C), and an
intercept of -inf forbids a move. Vectors run along the steps.
"""

import math
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints
from fasthmm.jit import inline, kernel, subroutine
from fasthmm.jit.gather import transpose
from fasthmm.jit.vector import Pointer, at, fma, lane, load, maximum, select, splat, store, total
from fasthmm.jit.vector_math import exp, log
from fasthmm.kernels.densities.strips import LANES, to_columns
from fasthmm.kernels.updates.linear import solve_semidefinite

_STRETCH = 128
# An odd number of cache lines, so that the rows spread over the cache's sets.
_PITCH = _STRETCH + 8


class Curvature(NamedTuple):
    """Sums over steps for the expected log-likelihood of the moves, with x = (1, z - centre)."""

    #: (K, K): the expected moves.
    counts: Floats
    #: (K, K, 1 + C): the sum of ``(moves[i, j] - leaving[i] A[i, j]) x``.
    slopes: Floats
    #: (K, K, K, 1 + C, 1 + C): the sum of ``leaving[i] A[i, j] ((j == l) - A[i, l]) x xᵀ``.
    bends: Floats
    #: (1 + C, 1 + C): the sum of ``x xᵀ``, for all the moves of each step.
    gram: Floats
    #: (2, C): the least and the greatest covariates.
    extremes: Floats


@subroutine
def _row(z: Floats, n_steps: int, weights: Floats, logs: bool, out: Pointer) -> None:
    """Fill K rows of `out` with the moves from one state. One that underflows is -0.0."""
    for t in range(0, n_steps, LANES):
        top = splat(-math.inf, LANES)
        for j in range(len(weights)):
            score = splat(weights[j, 0], LANES)
            for c in range(1, weights.shape[1]):
                score = fma(load(z, (c - 1) * _PITCH + t, LANES), weights[j, c], score)
            store(out, j * _PITCH + t, score)
            top = maximum(score, top)
        mass = splat(0.0, LANES)
        for j in range(len(weights)):
            gap = load(out, j * _PITCH + t, LANES) - top
            odds = exp(gap)
            mass += odds
            store(out, j * _PITCH + t, gap if logs else odds)
        scale = log(mass) if logs else 1.0 / mass
        for j in range(len(weights)):
            value, zero = (
                load(out, j * _PITCH + t, LANES),
                -0.0 if weights[j, 0] > -math.inf else 0.0,
            )
            store(
                out,
                j * _PITCH + t,
                value - scale if logs else select(value > 0.0, value * scale, zero),
            )


@kernel
def logit_matrices(covariates: Floats, weights: Floats, logs: bool, out: Floats) -> None:
    """Fill `out` (n, K, K) with each step's probabilities, or their `logs`."""
    n_states, n_covariates = len(weights), covariates.shape[1]
    size = n_states * n_states
    z, cells = np.empty((n_covariates, _PITCH)), np.empty((size, _PITCH))
    for first in range(0, len(out), _STRETCH):
        n_steps, rows = min(_STRETCH, len(out) - first), at(out, first * size)
        to_columns(at(covariates, first * n_covariates), n_steps, n_covariates, at(z, 0), _PITCH)
        for i in range(n_states):
            _row(z, n_steps, weights[i], logs, at(cells, i * n_states * _PITCH))
        for t in range(0, n_steps & -8, 8):
            for k in range(0, size & -8, 8):
                transpose(8, 8, (at(cells, k * _PITCH + t), _PITCH), (at(rows, t * size + k), size))
        for t in range(n_steps):
            for k in range(size & -8 if t < n_steps & -8 else 0, size):
                rows[t * size + k] = cells[k, t]


@inline
def _dot(left: Floats, right: Floats, row: int, n_steps: int) -> float:
    sums = splat(0.0, LANES)
    for t in range(0, n_steps, LANES):
        sums = fma(load(left, t, LANES), load(right, row * _PITCH + t, LANES), sums)
    return float(lane(total(sums), 0))


@subroutine
def _add_outer(shares: Floats, products: Floats, n_steps: int, sums: Floats) -> None:
    """Add the sum of ``shares * x xᵀ`` to `sums` (1 + C, 1 + C)."""
    for c in range(len(sums)):
        for e in range(c + 1):
            sums[c, e] = sums[e, c] = sums[c, e] + _dot(
                shares, products, c * len(sums) + e, n_steps
            )


@kernel
def add_curvature(
    covariates: Floats, centre: Floats, weights: Floats, free: Bools, moves: Floats, sums: Curvature
) -> None:
    """Add the steps with the expected `moves` (n, K, K), for the moves that are `free` (K, K)."""
    n_states, n_covariates, size = len(weights), len(centre), len(centre) + 1
    z, products = np.empty((n_covariates, _PITCH)), np.ones((size * size, _PITCH))
    taken, chances = np.empty((n_states * n_states, _PITCH)), np.empty((n_states, _PITCH))
    leaving, shares, mass = np.empty(_PITCH), np.empty(_PITCH), np.empty(_PITCH)
    for first in range(0, len(moves), _STRETCH):
        n_steps = min(_STRETCH, len(moves) - first)
        to_columns(at(covariates, first * n_covariates), n_steps, n_covariates, at(z, 0), _PITCH)
        to_columns(at(moves, first * len(taken)), n_steps, len(taken), at(taken, 0), _PITCH)
        for c in range(1, size):
            low, high = sums.extremes[0, c - 1], sums.extremes[1, c - 1]
            for t in range(n_steps):
                low, high = min(low, z[c - 1, t]), max(high, z[c - 1, t])
            sums.extremes[0, c - 1], sums.extremes[1, c - 1] = low, high
            for t in range(0, n_steps, LANES):
                x = load(z, (c - 1) * _PITCH + t, LANES) - centre[c - 1]
                store(products, c * size * _PITCH + t, x)
                for e in range(1, c + 1):
                    other = load(products, e * size * _PITCH + t, LANES)
                    store(products, (c * size + e) * _PITCH + t, x * other)
        for i in range(n_states):
            _row(z, n_steps, weights[i], False, at(chances, 0))
            for t in range(0, n_steps, LANES):
                left = splat(0.0, LANES)
                for j in range(n_states):
                    left += load(taken, (i * n_states + j) * _PITCH + t, LANES)
                store(leaving, t, left)
                store(mass, t, left + load(mass, t, LANES) if i else left)
            for j in range(n_states):
                move = taken[i * n_states + j]
                sums.counts[i, j] += _dot(move, products, 0, n_steps)
                if not free[i, j]:
                    continue
                for t in range(0, n_steps, LANES):
                    due = load(leaving, t, LANES) * load(chances, j * _PITCH + t, LANES)
                    store(shares, t, load(move, t, LANES) - due)
                    store(move, t, due)
                for c in range(size):
                    sums.slopes[i, j, c] += _dot(shares, products, c * size, n_steps)
                for other in range(j + 1):
                    if free[i, other]:
                        for t in range(0, n_steps, LANES):
                            rest = 1.0 * (other == j) - load(chances, other * _PITCH + t, LANES)
                            store(shares, t, load(move, t, LANES) * rest)
                        _add_outer(shares, products, n_steps, sums.bends[i, j, other])
        _add_outer(mass, products, n_steps, sums.gram)


@inline
def _widest_change(change: Floats, extremes: Floats, centre: Floats) -> float:
    """The most that `change` (K, 1 + C) alters any log-odds, anywhere between the `extremes`."""
    widest = 0.0
    for j, other in np.ndindex(len(change), len(change)):
        rise = change[j, 0] - change[other, 0]
        for c in range(len(centre)):
            slope = change[j, c + 1] - change[other, c + 1]
            rise += slope * (extremes[1 if slope > 0.0 else 0, c] - centre[c])
        widest = max(widest, rise)
    return widest


@kernel
def update_logit(sums: Curvature, centre: Floats, weights: Floats) -> None:
    """Take a Newton step for each state's moves, damped so that the likelihood cannot fall.

    A change of at most R in the log-odds multiplies the curvature by at most exp(R), so the share
    log(1 + R) / R of the step is sure to gain (Bach, 2010). Near the maximum that is all of it.
    """
    n_states, _, size = weights.shape
    matrix, change = np.empty((n_states * size, n_states * size)), np.empty((n_states, size))
    for i in range(n_states):
        for j, c in np.ndindex(change.shape):
            change[j, c] = sums.slopes[i, j, c]
            for other, e in np.ndindex(j + 1, size):
                matrix[j * size + c, other * size + e] = sums.bends[i, j, other, c, e]
        solve_semidefinite(matrix, change.reshape(1, -1))
        widest = _widest_change(change, sums.extremes, centre)
        if not 0.0 < widest < math.inf:
            continue
        share = math.log1p(widest) / widest
        for j, c in np.ndindex(change.shape):
            weights[i, j, c] += share * change[j, c]
            if c:
                weights[i, j, 0] -= share * change[j, c] * centre[c - 1]


@kernel
def walk(matrices: Floats, draws: Floats, last: int, paths: Ints) -> None:
    """Take `paths` on from the step `last`, by `matrices` (n, K, K) and uniform `draws` (m, n)."""
    for s, t in np.ndindex(draws.shape):
        row, left = matrices[t, paths[s, last + t]], draws[s, t]
        for j in range(len(row)):
            if row[j] > 0.0:
                paths[s, last + t + 1], left = j, left - row[j]
                if left < 0.0:
                    break
