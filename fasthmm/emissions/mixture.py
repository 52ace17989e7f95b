"""A mixture of multivariate normal distributions for each state."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions import covariances
from fasthmm.emissions.family import (
    UNVISITED,
    Density,
    Statistics,
    normalised,
    steps_by_state,
    thresholds,
    weight_seen,
    with_prior,
)
from fasthmm.emissions.gaussian import Gaussian
from fasthmm.emissions.moments import Moments
from fasthmm.inference.scratch import NO_VALUES, scratch
from fasthmm.kernels.densities.mixture import MIX_LANES, mix
from fasthmm.kernels.recursions.layout import padded_width

# The values of all the components' tables that are held at a time.
_PART_CELLS = 2**16


class MixturePrior(NamedTuple):
    """hmmlearn's prior, each part in its full shape.

    `covars_scale` is added to a covariance's scatter, and `covars_weight` to its weight.
    """

    weights: Floats
    means: Floats
    means_weight: Floats
    covars_scale: Floats
    covars_weight: Floats


@dataclass
class _Sums:
    """The moments of each component."""

    parts: list[Moments]

    def __iadd__(self, other: "_Sums") -> Self:
        self.parts = [left + right for left, right in zip(self.parts, other.parts, strict=True)]
        return self


class Mixture(Density):
    """Checked `weights` (K, M), `means` (K, M, D) and compact `covars` of a covariance type."""

    def __init__(
        self, weights: Floats, means: Floats, covars: Floats, covariance_type: str
    ) -> None:
        self.weights = weights
        self.means = means
        self.covars = covars
        self.covariance_type = covariance_type
        self.n_states, self.n_mix, self.n_features = means.shape
        each = covariances.for_each_mean(covars, covariance_type, means.shape)
        kind = "full" if covariances.has_matrices(covariance_type) else "diag"
        self._components = [
            Gaussian(means[:, m].copy(), each[:, m], kind) for m in range(self.n_mix)
        ]
        self.cost = self.n_mix * (self._components[0].cost + 20)
        self._width = width = padded_width(self.n_states)
        log_weights = np.full((self.n_mix, width), -np.inf)
        np.log(weights.T, out=log_weights[:, : self.n_states], where=weights.T > 0)
        self._log_weights = np.tile(log_weights, MIX_LANES // math.gcd(width, MIX_LANES))
        self._stretch = max(256, _PART_CELLS // (self.n_mix * width))

    def _parts(self, X: Floats, gaps: bool) -> tuple[Floats, list[Floats]]:
        """The components' flat tables of log-densities, padded for `mix`, and each as a table."""
        size = len(X) * self._width
        parts = scratch("components", self.n_mix, size + -size % MIX_LANES)
        parts[:, size:] = -np.inf
        tables = [part[:size].reshape(len(X), self._width) for part in parts]
        for component, table in zip(self._components, tables, strict=True):
            component.fill_logs(X, gaps, table)
        return parts, tables

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Density.fill_logs`."""
        for lo in range(0, len(X), self._stretch):
            parts, tables = self._parts(X[lo : lo + self._stretch], gaps)
            mix(parts, self._log_weights, NO_VALUES, parts[0])
            table[lo : lo + self._stretch] = tables[0]

    def new_sums(self) -> _Sums:
        """See `Density.new_sums`."""
        return _Sums([component.new_sums() for component in self._components])

    def add_sums(self, sums: _Sums, X: Floats, gaps: bool, posteriors: Floats) -> None:
        """See `Density.add_sums`."""
        for lo in range(0, len(X), self._stretch):
            steps = slice(lo, lo + self._stretch)
            parts, shares = self._parts(X[steps], gaps)
            padded = np.zeros(parts.shape[1])
            padded[: shares[0].size] = posteriors[steps].ravel()
            mix(parts, self._log_weights, padded, NO_VALUES)
            for moments, share in zip(sums.parts, shares, strict=True):
                moments.add(X[steps], gaps, share)

    def named(self, sums: _Sums) -> Statistics:
        """The weights, sums and scatter of each component; as in hmmlearn, about its old mean."""
        seen = np.stack([moments.weight for moments in sums.parts], axis=1)
        means = np.stack([moments.means for moments in sums.parts], axis=1)
        scatter = np.stack([moments.scatter(0.0) for moments in sums.parts], axis=1)
        pooled = {"spherical": 2, "tied": 1}.get(self.covariance_type, ())
        # With features missing, the mean over them still adds up and weighs each step by its data.
        weight = seen.mean(axis=2)
        return {
            "post_mix_sum": weight,
            "post_sum": weight.sum(axis=1),
            "seen": seen,
            "m_n": seen * means,
            "c_n": scatter.sum(axis=pooled),
        }

    def updated(
        self, statistics: Statistics, prior: MixturePrior, letters: str
    ) -> tuple[Floats, Floats, Floats]:
        """The M-step's weights, means and covariances; those whose letter is absent stay."""
        weights, means, covars = self.weights, self.means, self.covars
        seen = weight_seen(statistics["seen"], statistics["post_mix_sum"])
        if "w" in letters:
            weights = normalised(with_prior(statistics["post_mix_sum"], prior.weights), weights)
        if "m" in letters:
            pull, visited = prior.means_weight[..., np.newaxis], seen > UNVISITED
            total = np.where(visited, seen + pull, 1.0)
            means = np.where(visited, (statistics["m_n"] + pull * prior.means) / total, means)
        if "c" in letters:
            covars = self._updated_covars(statistics["c_n"], seen, means - prior.means, prior)
        return weights, means, covars

    def _updated_covars(
        self, scatter: Floats, seen: Floats, drift: Floats, prior: MixturePrior
    ) -> Floats:
        kind, extra = self.covariance_type, prior.covars_weight
        pulled = prior.means_weight[..., np.newaxis] * drift
        if covariances.has_matrices(kind):
            spread, weight = pulled[..., np.newaxis] * drift[..., np.newaxis, :], seen[..., 0]
            if kind == "tied":
                spread, weight = spread.sum(axis=1), weight.sum(axis=1)
            weight, extra = (part[..., np.newaxis, np.newaxis] for part in (weight, extra))
        else:
            spread, weight = pulled * drift, seen
            if kind == "spherical":
                spread, weight = spread.sum(axis=2), seen.sum(axis=2)
        spread = spread + prior.covars_scale
        visited = (weight > UNVISITED) & (weight + extra > 0)
        total = np.where(visited, weight + extra, 1)
        return np.where(visited, (scatter + spread) / total, self.covars)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        uniforms = generator.random((len(states), 1))
        chosen = (thresholds(self.weights)[states] <= uniforms).sum(axis=1)
        X = np.empty((len(states), self.n_features))
        for m, steps in steps_by_state(chosen):
            X[steps] = self._components[m].sample(states[steps], generator)
        return X

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        limits = thresholds(self.weights)
        draws = [component.sampler(stream) for component in self._components]
        return lambda k: draws[limits[k].searchsorted(stream.random_sample(), "right")](k)

    def signature(self) -> Floats:
        """See `Family.signature`."""
        return np.hstack([self.weights, *(part.signature() for part in self._components)])
