"""A mixture of normal distributions, with hmmlearn's layout, priors and update."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Floats
from fasthmm.data.observations import Observations, read_reals
from fasthmm.emissions import covariances as compact
from fasthmm.emissions.family import Family, Range, Sums, with_features
from fasthmm.emissions.gaussian import Gaussian
from fasthmm.emissions.labels import Entry, array_entries
from fasthmm.emissions.mixture import Mixture
from fasthmm.emissions.probabilities import n_free, updated_rows
from fasthmm.inference import checks
from fasthmm.kernels.updates.rows import UNVISITED


class MixturePrior(NamedTuple):
    """Each part of hmmlearn's prior, and how an update goes about it. The default is no prior."""

    weights: Any = None
    means: Any = 0.0
    means_weight: Any = np.zeros(())
    #: Added to a covariance's scatter, and to its weight.
    covars_scale: Any = 0.0
    covars_weight: Any = np.zeros(())
    #: (D,). A component of a few steps whose variance is under this has settled on them.
    least_variance: Any = 0.0
    #: The weight of a step.
    unit: float = 1.0
    #: The parameters that stay as they are.
    fixed: frozenset[str] = frozenset()
    remedy: str = "Drop components or features"


class GaussianMixture(Mixture):
    """A `Mixture` of M normal distributions, whose components may share a covariance matrix.

    Parameters
    ----------
    weights : array-like of shape (K, M)
    means : array-like of shape (K, M, D)
    covariances : array-like of shape (K, M, D), (K, M), (K, M, D, D) or (K, D, D)
        For one feature, the axes of length D may be left out of both.
    covariance_type : {"diag", "spherical", "full", "tied"}
        As for `Gaussian`, except that "tied" gives each state one matrix.
    """

    means: Floats
    covariances: Floats
    covariance_type: str

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str = "diag",
    ) -> None:
        centres = with_features("means", means, 2)
        Family.__init__(
            self,
            weights=checks.distributions("weights", weights, centres.shape[:2]),
            means=centres,
            covariances=compact.of_means(covariances, covariance_type, centres),
            covariance_type=covariance_type,
        )

    @functools.cached_property
    def components(self) -> tuple[Gaussian, ...]:  # type: ignore[override]
        """The M components."""
        each = compact.for_each_mean(self.covariances, self.covariance_type, self.means.shape)
        kind = "full" if each.ndim == 4 else "diag"
        return tuple(
            Gaussian.of(means=self.means[:, m].copy(), covariances=each[:, m], covariance_type=kind)
            for m in range(self.n_mix)
        )

    # Its parameters are plain arrays, unlike those of other mixtures.
    arrays, with_arrays, permuted = Family.arrays, Family.with_arrays, Family.permuted
    flat, from_flat, sorted = Family.flat, Family.from_flat, Family.sorted
    at_limit, pivots = Family.at_limit, Family.pivots
    is_blank = False

    def entries(self, names: Sequence[Any] | None) -> Iterator[Entry]:
        """See `Family.entries`."""
        for path, values in self.arrays().items():
            if path == "covariances" and self.covariance_type == "tied":
                yield from array_entries(path, values.shape[1:], names)
                continue
            for m in range(self.n_mix):
                for label, _, index, _ in array_entries(path, values.shape[2:], names):
                    yield Entry(f"component {m}: {label}", path, (m, *index), False)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"weights": "probabilities", **self._first.ranges()}

    def gradient(self, statistics: Sums) -> None:
        """See `Family.gradient`."""

    def prior_fixing(self, fixed: frozenset[str]) -> MixturePrior:
        """See `Family.prior_fixing`."""
        return MixturePrior(fixed=fixed)

    def read(self, X: Any) -> Observations:
        """See `Family.read`."""
        return read_reals(X)

    def new_sums(self) -> Sums:
        """Each component's moments, which hold its weight too."""
        return Sums(enumerate(component.new_sums() for component in self.components))

    def totals(self, sums: Sums) -> Sums:
        """The weight ``seen`` and ``sums`` (K, M, D), and the ``scatter`` about the old means."""
        parts = [sums[m] for m in range(self.n_mix)]
        seen = np.stack([moments.weight for moments in parts], axis=1)
        means = np.stack([moments.means for moments in parts], axis=1)
        scatter = np.stack([moments.scatter(0.0) for moments in parts], axis=1)
        pooled = {"spherical": 2, "tied": 1}.get(self.covariance_type, ())
        return Sums(seen=seen, sums=seen * means, scatter=scatter.sum(axis=pooled))

    def updated(self, statistics: dict[str, Any], prior: MixturePrior | None = None) -> Self:
        """See `Family.updated`."""
        prior, seen = prior or MixturePrior(), statistics["seen"]
        weights, means, covars = self.weights, self.means, self.covariances
        if "weights" not in prior.fixed:
            # With features missing, the mean over them still weighs each step by its data.
            weights = updated_rows(weights, seen.mean(axis=2), prior.weights)
        if "means" not in prior.fixed:
            pull, visited = prior.means_weight[..., np.newaxis], seen > UNVISITED
            total = np.where(visited, seen + pull, 1.0)
            means = np.where(visited, (statistics["sums"] + pull * prior.means) / total, means)
        if "covariances" not in prior.fixed:
            covars = self._updated_covars(statistics["scatter"], seen, means - prior.means, prior)
        return self.unchecked(weights=weights, means=means, covariances=covars)

    def _updated_covars(
        self, scatter: Floats, seen: Floats, drift: Floats, prior: MixturePrior
    ) -> Floats:
        kind, extra = self.covariance_type, prior.covars_weight
        pulled = prior.means_weight[..., np.newaxis] * drift
        if compact.has_matrices(kind):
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
        return np.where(visited, (scatter + spread) / total, self.covariances)

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """See `Family.mended`. A covariance that collapsed keeps its old value."""
        prior, kind = prior or MixturePrior(), self.covariance_type
        if "covariances" in prior.fixed:
            return self, None
        if np.any(prior.covars_scale):
            bad = compact.collapsed(self.covariances, compact.has_matrices(kind))
        else:
            few = statistics["seen"] < 2 * (self.n_features + 1) * prior.unit
            bad = compact.degenerate(self.covariances, kind, self.means, prior.least_variance * few)
        if not bad.any():
            return self, None
        held = bad[..., np.newaxis, np.newaxis] if compact.has_matrices(kind) else bad
        note = compact.collapse_message(bad, 1 + (kind != "tied"), " and was held", prior.remedy)
        return self.unchecked(covariances=np.where(held, old.covariances, self.covariances)), note

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        return {
            "weights": n_free(self.weights),
            "means": self.means.size,
            "covariances": compact.n_free(self.covariances, self.covariance_type),
        }

    def signature(self) -> Floats:
        """See `Family.signature`."""
        return np.hstack([self.weights, *(part.signature() for part in self.components)])
