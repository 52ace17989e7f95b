"""One multivariate normal distribution for each state."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions import covariances
from fasthmm.emissions.family import UNVISITED, Density, Statistics, steps_by_state
from fasthmm.emissions.moments import Moments
from fasthmm.kernels.densities.gaussian import diagonal_logs, full_logs, invert_triangles

_HALF_LOG_TAU = 0.5 * math.log(math.tau)
# hmmlearn's floor under the weight that a variance is divided by.
_LEAST_WEIGHT = 1e-5


class GaussianPrior(NamedTuple):
    """A normal-inverse-Wishart prior, a singular matrix's ridge (D,), and a step's weight."""

    means: Floats
    means_weight: Floats
    covars: Floats
    covars_weight: Floats
    ridge: Floats
    unit: float


class Gaussian(Density):
    """Checked `means` (K, D) and compact `covars` of a covariance type."""

    def __init__(self, means: Floats, covars: Floats, covariance_type: str) -> None:
        self.means = means
        self.covars = covars
        self.covariance_type = covariance_type
        self.n_states, self.n_features = means.shape
        self._matrices = covariances.has_matrices(covariance_type)
        self.cost = self.n_features * (self.n_features if self._matrices else 4)
        each = covariances.for_each_mean(covars, covariance_type, means.shape)
        # The factor one half of the exponent goes into the scales.
        if self._matrices:
            self._roots = np.asarray(np.linalg.cholesky(each), np.float64)
            self._scales = np.empty(each.shape)
            invert_triangles(self._roots, math.sqrt(0.5), self._scales)
            deviations = np.diagonal(self._roots, axis1=1, axis2=2)
            self._constants = -(np.log(deviations) + _HALF_LOG_TAU).sum(axis=1)
        else:
            self._roots = np.sqrt(each, order="C")
            self._scales = math.sqrt(0.5) / self._roots
            self._constants = -_HALF_LOG_TAU - np.log(self._roots)

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Density.fill_logs`."""
        if self._matrices:
            full_logs(X, self.means, self._scales, self._constants, table)
        else:
            diagonal_logs(X, self.means, self._scales, self._constants, gaps, table)

    def new_sums(self) -> Moments:
        """See `Density.new_sums`."""
        return Moments(self.means, "full" if self._matrices else "diagonal")

    def add_sums(self, sums: Moments, X: Floats, gaps: bool, posteriors: Floats) -> None:
        """See `Density.add_sums`."""
        sums.add(X, gaps, posteriors)

    def named(self, sums: Moments) -> Statistics:
        """The centred ``moments``, and for subclasses the plain sums under hmmlearn's names."""
        products = sums.scatter(-sums.centres)
        squares = np.diagonal(products, axis1=1, axis2=2).copy() if self._matrices else products
        plain = {
            "post": sums.weight.max(axis=1),
            "obs": sums.weight * sums.means,
            "obs**2": squares,
        }
        return {"moments": sums, **plain} | ({"obs*obs.T": products} if self._matrices else {})

    def edited(self, statistics: Statistics) -> Moments:
        """The moments of statistics whose plain sums a subclass may have filled or changed."""
        moments: Moments = statistics["moments"]
        implied = self.named(moments)
        products = "obs*obs.T" if self._matrices else "obs**2"
        # Missing features leave the weights' maximum, "post", not quite additive.
        names = ("obs", products, "post")[: 2 + (moments.weight == moments.weight[:, :1]).all()]
        slack = {name: 1e-9 * abs(implied[name]).max() for name in names}
        if all(np.allclose(statistics[name], implied[name], 0, slack[name]) for name in names):
            return moments
        weight = np.broadcast_to(statistics["post"][:, np.newaxis], self.means.shape)
        return Moments.from_sums(weight, statistics["obs"], statistics[products])

    def updated(
        self, moments: Moments, prior: GaussianPrior, letters: str
    ) -> tuple[Floats, Floats]:
        """The M-step's means and covariances; those whose letter is absent stay as they are."""
        visited: Any = moments.weight > UNVISITED
        means, offsets = self.means, self.means - moments.centres
        if "m" in letters:
            pull = prior.means_weight * (prior.means - moments.centres)
            weight = np.where(visited, prior.means_weight + moments.weight, 1.0)
            offsets = np.where(visited, (pull + moments.weight * moments.shift) / weight, offsets)
            means = np.where(visited, moments.centres + offsets, means)
        if "c" not in letters:
            return means, self.covars
        scatter = moments.scatter(offsets) + moments.spread(means - prior.means, prior.means_weight)
        if self._matrices:
            return means, self._updated_matrices(scatter, moments.weight[:, 0], prior)
        weight = np.maximum(prior.covars_weight - 1, 0) + moments.weight
        weight = np.maximum(weight, _LEAST_WEIGHT * prior.unit)
        covars = (prior.covars + scatter) / weight
        if self.covariance_type == "spherical":
            covars = (covars * weight).sum(axis=1) / weight.sum(axis=1)
            visited = visited.any(axis=1)
        return means, np.where(visited, covars, self.covars)

    def _updated_matrices(self, scatter: Floats, weight: Floats, prior: GaussianPrior) -> Floats:
        if self.covariance_type == "tied":
            scatter, weight = scatter.sum(axis=0), weight.sum()
        weight = np.reshape(weight, (*np.shape(weight), 1, 1))
        total = np.maximum(prior.covars_weight - self.n_features, 0) + weight
        # Dividing the prior by next to no weight would give a vast, singular matrix.
        visited = (weight > UNVISITED) & (total > _LEAST_WEIGHT * prior.unit)
        return np.where(
            visited, (prior.covars + scatter) / np.where(visited, total, 1), self.covars
        )

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        X = generator.standard_normal((len(states), self.n_features))
        if self._matrices:
            for state, steps in steps_by_state(states):
                X[steps] = X[steps] @ self._roots[state].T
        else:
            X *= self._roots[states]
        X += self.means[states]
        return X

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        # The factor that RandomState.multivariate_normal would compute anew for every draw.
        matrices = covariances.as_matrices(self.covars, self.covariance_type, self.means.shape)
        _, spectra, axes = np.linalg.svd(matrices)
        factors = np.sqrt(spectra)[..., np.newaxis] * axes
        return lambda k: self.means[k] + stream.standard_normal(self.n_features) @ factors[k]

    def signature(self) -> Floats:
        """See `Family.signature`."""
        roots = self._roots.reshape(self.n_states, self.n_features, -1)
        deviations = np.linalg.norm(roots, axis=2)
        places = (self.means - self.means[0]) / deviations
        shapes = (roots / deviations[..., np.newaxis]).reshape(self.n_states, -1)
        return np.hstack([places, np.log(deviations), shapes])
