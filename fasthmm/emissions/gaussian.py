"""One multivariate normal distribution for each state."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.emissions import covariances as compact
from fasthmm.emissions.family import Compiled, Sums, with_features
from fasthmm.emissions.moments import Moments
from fasthmm.emissions.probabilities import UNVISITED, steps_by_state
from fasthmm.kernels.densities.gaussian import diagonal_logs, full_logs, invert_triangles

_HALF_LOG_TAU = 0.5 * math.log(math.tau)
# hmmlearn's floor under the weight that a variance is divided by.
_LEAST_WEIGHT = 1e-5


class GaussianPrior(NamedTuple):
    """A normal-inverse-Wishart prior, and how an update goes about it. The default is no prior."""

    means: Any = 0.0
    means_weight: Any = 0.0
    covars: Any = 0.0
    covars_weight: Any = 0.0
    #: (D,). Added to the diagonal of a matrix that is singular in spite of `covars`.
    ridge: Any = 0.0
    #: The weight of a step.
    unit: float = 1.0
    #: The parameters that stay as they are.
    fixed: frozenset[str] = frozenset()
    remedy: str = "Drop states or features"


class _Factors(NamedTuple):
    """Square roots of the covariances, their inverses times sqrt(1/2), and the log-constants."""

    roots: Floats
    scales: Floats
    constants: Floats


class Gaussian(Compiled):
    """Each step emits D jointly normal features.

    Parameters
    ----------
    means : array-like of shape (K, D)
    covariances : array-like of shape (K, D), (K,), (K, D, D) or (D, D)
        Variances, not deviations. For one feature, the axes of length D may be left out of both.
    covariance_type : {"diag", "spherical", "full", "tied"}
        Each state has a variance for each feature, one variance, or a matrix; or all share one.
    """

    means: Floats
    covariances: Floats
    covariance_type: str

    def __init__(
        self, means: ArrayLike, covariances: ArrayLike, covariance_type: str = "diag"
    ) -> None:
        centres = with_features("means", means)
        covars = compact.of_means(covariances, covariance_type, centres)
        super().__init__(means=centres, covariances=covars, covariance_type=covariance_type)

    @property
    def _matrices(self) -> bool:
        return compact.has_matrices(self.covariance_type)

    @functools.cached_property
    def cost(self) -> int:
        """See `Family.cost`."""
        return self.n_features * (self.n_features if self._matrices else 4)

    @functools.cached_property
    def _factors(self) -> _Factors:
        each = compact.for_each_mean(self.covariances, self.covariance_type, self.means.shape)
        if not self._matrices:
            roots = np.sqrt(each, order="C")
            return _Factors(roots, math.sqrt(0.5) / roots, -_HALF_LOG_TAU - np.log(roots))
        roots, scales = np.asarray(np.linalg.cholesky(each), np.float64), np.empty(each.shape)
        invert_triangles(roots, math.sqrt(0.5), scales)
        deviations = np.diagonal(roots, axis1=1, axis2=2)
        return _Factors(roots, scales, -(np.log(deviations) + _HALF_LOG_TAU).sum(axis=1))

    def read(self, X: Any) -> Observations:
        """See `Family.read`."""
        return compact.read_for(self.covariance_type, X)

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`."""
        _, scales, constants = self._factors
        if scales.ndim == 3:
            full_logs(X, self.means, scales, constants, table)
        else:
            diagonal_logs(X, self.means, scales, constants, gaps, table)

    def new_sums(self) -> Moments:
        """See `Family.new_sums`."""
        return Moments(self.means, "full" if self._matrices else "diagonal")

    def added(self, sums: Moments, X: Floats, gaps: bool, posteriors: Floats) -> Moments:
        """See `Family.added`."""
        return sums.add(X, gaps, posteriors)

    def totals(self, sums: Moments) -> Sums:
        """Each state's ``moments``."""
        return Sums(moments=sums)

    def updated(self, statistics: dict[str, Any], prior: GaussianPrior | None = None) -> Self:
        """See `Family.updated`."""
        moments, prior = statistics["moments"], prior or GaussianPrior()
        visited = moments.weight > UNVISITED
        means, offsets = self.means, self.means - moments.centres
        if "means" not in prior.fixed:
            pull = prior.means_weight * (prior.means - moments.centres)
            weight = np.where(visited, prior.means_weight + moments.weight, 1.0)
            offsets = np.where(visited, (pull + moments.weight * moments.shift) / weight, offsets)
            means = np.where(visited, moments.centres + offsets, means)
        if "covariances" in prior.fixed:
            return self.unchecked(means=means)
        scatter = moments.scatter(offsets) + moments.spread(means - prior.means, prior.means_weight)
        update = self._updated_matrices if self._matrices else self._updated_variances
        return self.unchecked(means=means, covariances=update(scatter, moments.weight, prior))

    def _updated_variances(self, scatter: Floats, seen: Floats, prior: GaussianPrior) -> Floats:
        weight = np.maximum(prior.covars_weight - 1, 0) + seen
        weight = np.maximum(weight, _LEAST_WEIGHT * prior.unit)
        covars = (prior.covars + scatter) / weight
        if self.covariance_type == "spherical":
            covars, seen = (covars * weight).sum(axis=1) / weight.sum(axis=1), seen.max(axis=1)
        return np.where(seen > UNVISITED, covars, self.covariances)

    def _updated_matrices(self, scatter: Floats, seen: Floats, prior: GaussianPrior) -> Floats:
        weight = seen[:, :1, np.newaxis]
        if self.covariance_type == "tied":
            scatter, weight = scatter.sum(axis=0), weight.sum()
        total = np.maximum(prior.covars_weight - self.n_features, 0) + weight
        # Dividing the prior by next to no weight would give a vast, singular matrix.
        visited = (weight > UNVISITED) & (total > _LEAST_WEIGHT * prior.unit)
        covars = (prior.covars + scatter) / np.where(visited, total, 1)
        return np.where(visited, covars, self.covariances)

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """See `Family.mended`. Under a prior a singular matrix gets a ridge; else it raises."""
        prior, kind = prior or GaussianPrior(), self.covariance_type
        if "covariances" in prior.fixed:
            return self, None
        family, note, n_owners = self, None, int(kind != "tied")
        if not np.any(prior.covars):
            bad = compact.degenerate(self.covariances, kind, self.means)
        else:
            if (
                self._matrices
                and (bad := compact.degenerate(self.covariances, kind, old.means)).any()
            ):
                ridge = bad[..., np.newaxis, np.newaxis] * np.diag(prior.ridge)
                family = self.unchecked(covariances=self.covariances + ridge)
                note = compact.collapse_message(bad, n_owners, " and got a ridge", prior.remedy)
            bad = compact.collapsed(family.covariances, self._matrices)
        if bad.any():
            raise ValueError(compact.collapse_message(bad, n_owners, "", prior.remedy))
        return family, note

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        n_covariances = compact.n_free(self.covariances, self.covariance_type)
        return {"means": self.means.size, "covariances": n_covariances}

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        X = generator.standard_normal((len(states), self.n_features))
        if self._matrices:
            for state, steps in steps_by_state(states):
                X[steps] = X[steps] @ self._factors.roots[state].T
        else:
            X *= self._factors.roots[states]
        X += self.means[states]
        return X

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        # The factor that RandomState.multivariate_normal would compute anew for every draw.
        matrices = compact.as_matrices(self.covariances, self.covariance_type, self.means.shape)
        _, spectra, axes = np.linalg.svd(matrices)
        factors = np.sqrt(spectra)[..., np.newaxis] * axes
        return lambda k: self.means[k] + stream.standard_normal(self.n_features) @ factors[k]

    def signature(self) -> Floats:
        """See `Family.signature`."""
        roots = self._factors.roots.reshape(self.n_states, self.n_features, -1)
        deviations = np.linalg.norm(roots, axis=2)
        places = (self.means - self.means[0]) / deviations
        shapes = (roots / deviations[..., np.newaxis]).reshape(self.n_states, -1)
        return np.hstack([places, np.log(deviations), shapes])
