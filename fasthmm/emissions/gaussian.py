"""One multivariate normal distribution for each state."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations, read_reals
from fasthmm.data.table import Table
from fasthmm.emissions import covariances as compact
from fasthmm.emissions.family import Compiled, Range, Resident, Sums, with_features
from fasthmm.emissions.labels import Entry, array_entries
from fasthmm.emissions.moments import Moments
from fasthmm.emissions.partial_rows import PartialRows, are_partial
from fasthmm.emissions.probabilities import as_matrix, steps_by_state
from fasthmm.kernels.densities.gaussian import (
    diagonal_factors,
    diagonal_logs,
    full_factors,
    full_logs,
)
from fasthmm.kernels.updates.families import diagonal_normal, full_normal
from fasthmm.kernels.updates.gaussian import Rules, update_gaussians

# Where each type's compact covariances are in those of `_each`.
_COMPACT: dict[str, Any] = {
    "spherical": np.s_[:, 0, 0],
    "diag": np.s_[..., 0],
    "full": np.s_[:],
    "tied": 0,
}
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
    #: The weight of a step, which sets hmmlearn's floor under a state's.
    unit: float = 0.0
    #: The parameters that stay as they are.
    fixed: frozenset[str] = frozenset()
    remedy: str = "Drop states or features"


class _Factors(NamedTuple):
    """What the density's kernel reads, and whether the covariances are far from collapsing."""

    scales: Floats
    constants: Floats
    sound: bool


def _overall(data: Observations, matrix: bool, table: Table) -> tuple[Floats, Floats]:
    """The means (1, D), and the covariance `matrix` or else variances (D, 1), which are checked."""
    moments = Moments.overall(data, "full" if matrix else "diagonal")
    scatter = moments.scatter(moments.shift).reshape(table.n_columns, -1)
    compact.refuse_flat(each := scatter / np.maximum(moments.weight.T, 1), table.column_name)
    return moments.means, each


class Gaussian(Compiled):
    """Each step emits D jointly normal features.

    Parameters
    ----------
    means : array-like of shape (K, D), optional
    covariances : array-like of shape (K, D), (K,), (K, D, D) or (D, D), optional
        Variances, not deviations. For one feature, the axes of length D may be left out of both.
    covariance_type : {"diag", "spherical", "full", "tied"}
        Each state has a variance for each feature, one variance, or a matrix; or all share one.
    """

    means: Floats
    covariances: Floats
    covariance_type: str

    def __init__(
        self,
        means: ArrayLike | None = None,
        covariances: ArrayLike | None = None,
        covariance_type: str = "diag",
    ) -> None:
        compact.check_type(covariance_type)
        if (means is None) != (covariances is None):
            raise ValueError("give both means and covariances, or neither to have them estimated")
        if means is not None:
            means = with_features("means", means)
            covariances = compact.of_means(covariances, covariance_type, means)
        super().__init__(means=means, covariances=covariances, covariance_type=covariance_type)

    @property
    def _matrices(self) -> bool:
        return compact.has_matrices(self.covariance_type)

    independent = property(lambda self: not self._matrices)

    @functools.cached_property
    def cost(self) -> int:
        """See `Family.cost`."""
        return self.n_features * (self.n_features if self._matrices else 4)

    def _each(self) -> Floats:
        """A copy of the covariances as (K, D, D) matrices or (K, D, 1) variances."""
        each = compact.for_each_mean(self.covariances, self.covariance_type, self.means.shape)
        return np.array(each, order="C").reshape(*self.means.shape, -1)

    def _with_each(self, means: Floats, each: Floats) -> Self:
        kind = self.covariance_type
        covars = each[_COMPACT[kind]]
        return self.of(means=means, covariances=np.ascontiguousarray(covars), covariance_type=kind)

    def _room(self) -> tuple[Floats, Floats]:
        """Empty scales and constants."""
        shape = self.means.shape
        if self._matrices:
            return np.empty((*shape, shape[1])), np.empty(shape[0])
        return np.empty(shape), np.empty(shape)

    @functools.cached_property
    def _factors(self) -> _Factors:
        factorise: Any = full_factors if self._matrices else diagonal_factors
        return _Factors(*(room := self._room()), factorise(self.means, self._each(), *room))

    @functools.cached_property
    def _roots(self) -> Floats:
        """Cholesky factors (K, D, D), or standard deviations (K, D)."""
        each: Any = self._each()
        return np.asarray(np.linalg.cholesky(each) if self._matrices else np.sqrt(each[..., 0]))

    def read(self, X: Any) -> Observations:
        """See `Family.read`."""
        return read_reals(X)

    def _has_partial_rows(self, data: Observations) -> bool:
        return self._matrices and data.missing is not None and bool(are_partial(data.missing).any())

    def _partial_rows(self, X: Floats, gaps: bool) -> PartialRows | None:
        """Those rows of `X` that the kernels for matrices cannot take, if it has any."""
        if gaps and self._matrices and (rows := are_partial(np.isnan(X))).any():
            return PartialRows(X, rows, self.means, self._factors.scales)
        return None

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`."""
        scales, constants, _ = self._factors
        partial, fill = (
            self._partial_rows(X, gaps),
            full_logs if scales.ndim == 3 else diagonal_logs,
        )
        fill(partial.whole if partial else X, self.means, scales, constants, gaps, table)
        if partial:
            partial.fill_logs(constants, table)

    def new_sums(self) -> Moments:
        """See `Family.new_sums`."""
        return Moments(self.means, "full" if self._matrices else "diagonal")

    def added(self, sums: Moments, X: Floats, gaps: bool, posteriors: Floats) -> Moments:
        """See `Family.added`."""
        if partial := self._partial_rows(X, gaps):
            return partial.added(sums.add(partial.whole, gaps, posteriors), posteriors)
        return sums.add(X, gaps, posteriors)

    def totals(self, sums: Moments) -> Sums:
        """Each state's ``moments``."""
        return Sums(moments=sums)

    def updated(self, statistics: dict[str, Any], prior: GaussianPrior | None = None) -> Self:
        """See `Family.updated`."""
        moments, new = statistics["moments"], (self.means.copy(), self._each())
        weight, shift, scatter = moments.sums
        update_gaussians(weight, shift, scatter, moments.centres, self._rules(prior), new)
        return self._with_each(*new)

    def _rules(self, prior: GaussianPrior | None) -> Rules:
        prior, covars = prior or GaussianPrior(), np.asarray(prior.covars if prior else 0.0)
        return Rules(
            as_matrix(prior.means),
            as_matrix(prior.means_weight),
            np.array(
                covars if self._matrices else covars[..., np.newaxis], float, order="C", ndmin=3
            ),
            as_matrix(prior.covars_weight),
            _LEAST_WEIGHT * prior.unit,
            "means" not in prior.fixed,
            "covariances" not in prior.fixed,
            self._matrices,
            self.covariance_type in ("spherical", "tied"),
        )

    def resident(self, data: Observations, prior: Any) -> Resident | None:
        """See `Family.resident`."""
        if self._has_partial_rows(data):
            return None
        shape = *self.means.shape, self.n_features if self._matrices else 1
        observed = data.floats(slice(None)), data.missing is not None
        emissions = *observed, shape, self._rules(prior), *self._room()
        return Resident(full_normal if self._matrices else diagonal_normal, emissions)

    def flat(self) -> Floats:
        """The means, and then the covariances of each state even if they are pooled."""
        return np.concatenate([self.means.ravel(), self._each().ravel()])

    def from_flat(self, values: Floats) -> Self:
        """See `Family.from_flat`."""
        means, each = values[: self.means.size], values[self.means.size :]
        new = self._with_each(
            means.reshape(self.means.shape).copy(), each.reshape(*self.means.shape, -1).copy()
        )
        return new if new._factors.sound else new.with_arrays({})

    def permuted(self, order: Ints) -> Self:
        """See `Family.permuted`."""
        return self._with_each(self.means[order], self._each()[order])

    def uninformed(self, table: Table, n_states: int) -> Self:
        """See `Family.uninformed`. The data must vary in every direction."""
        data = self.read(self.coded(table))
        partial = self._has_partial_rows(data)
        means, each = _overall(data, self._matrices and not partial, table)
        if partial:
            whole = ~np.ma.getmaskarray(data.array()).any(axis=1)
            # Columns that follow from others show in the whole rows, unless those are too few.
            if np.count_nonzero(whole) > 10 * table.n_columns:
                _overall(Observations(data.values[whole]), True, table)
            each = np.diag(each[:, 0])
        return self._with_each(np.repeat(means, n_states, 0), np.repeat([each], n_states, 0))

    def prior_fixing(self, fixed: frozenset[str]) -> GaussianPrior:
        """See `Family.prior_fixing`."""
        return GaussianPrior(fixed=fixed)

    def has_collapsed(self, n_steps: Floats) -> bool:
        """See `Family.has_collapsed`: too few for a covariance, or few and very narrow."""
        least = self.n_features + 1 if self._matrices else 2
        if self.covariance_type == "tied" or n_steps.min() >= 5 * least:
            return False
        pivots = np.diagonal(self._roots, axis1=1, axis2=2) if self._matrices else self._roots
        narrow = (pivots < 0.1 * np.average(pivots, axis=0, weights=n_steps)).any(axis=1)
        return bool(((n_steps < least + 0.5) | (narrow & (n_steps < 5 * least))).any())

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        return stats.norm(
            self.means, np.linalg.norm(self._roots.reshape(*self.means.shape, -1), axis=2)
        )

    def expected(self) -> Floats:
        """See `Family.expected`."""
        return self.means

    def entries(self, names: Sequence[Any] | None) -> Iterator[Entry]:
        """See `Family.entries`."""
        yield from array_entries("means", self.means.shape[1:], names)
        tied = self.covariance_type == "tied"
        yield from array_entries("covariances", self.covariances.shape[not tied :], names, tied)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"covariances": "symmetric"} if self._matrices else {}

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`."""
        moments, kind = statistics["moments"], self.covariance_type
        offsets = self.means - moments.centres
        sums, scatter = moments.weight * (moments.shift - offsets), moments.scatter(offsets)
        means, each = compact.normal_slopes(self._each(), moments.weight, sums, scatter)
        return {
            "means": means,
            "covariances": each.sum(axis={"spherical": 1, "tied": 0}.get(kind, ())),
        }

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """See `Family.mended`. Under a prior a singular matrix gets a ridge; else it raises."""
        prior, kind = prior or GaussianPrior(), self.covariance_type
        if "covariances" in prior.fixed or self._factors.sound:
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
            raise compact.CollapseError(compact.collapse_message(bad, n_owners, "", prior.remedy))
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
                X[steps] = X[steps] @ self._roots[state].T
        else:
            X *= self._roots[states]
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
        roots = self._roots.reshape(self.n_states, self.n_features, -1)
        deviations = np.linalg.norm(roots, axis=2)
        places = (self.means - self.means[0]) / deviations
        shapes = (roots / deviations[..., np.newaxis]).reshape(self.n_states, -1)
        return np.hstack([places, np.log(deviations), shapes])
