"""What the two estimators with Gaussian emissions share."""

from typing import Any, Self

import numpy as np

from fasthmm.arrays import Bools, Floats
from fasthmm.base import BaseHMM
from fasthmm.emissions import covariances
from fasthmm.emissions.observations import Observations, read_reals
from fasthmm.estimator.defaults import ScaledDefault
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus, Sequences, overall_moments

_AUTO = {"min_covar": ScaledDefault(1e-3), "covars_prior": ScaledDefault(1e-2)}


def is_auto(value: Any) -> bool:
    """Whether a prior is left to follow the data's scale."""
    return isinstance(value, str | ScaledDefault)


def auto_prior(
    name: str, value: Any, default: Floats, shape: tuple[int, ...], signed: bool = False
) -> Floats:
    """Check a prior that may be "auto", which stands for `default`."""
    if not is_auto(value):
        return checks.prior(name, value, shape, signed)
    if isinstance(value, str) and value != "auto":
        raise ValueError(f"{name} must be 'auto' or numbers, not {value!r}")
    return default


class NormalHMM(BaseHMM):
    """A model with `means_`, and covariances of some `covariance_type`."""

    covariance_type: str
    min_covar: Any
    means_: Floats
    _shrinkage: Floats | float = 1.0
    _settings = (*BaseHMM._settings, "covariance_type", "n_mix")

    def _fit(self, corpus: Corpus) -> Self:
        # Hooks written for hmmlearn compute with these.
        names = [n for n in _AUTO if is_auto(getattr(self, n)) and getattr(self, n) == "auto"]
        self.__dict__.update({name: _AUTO[name] for name in names})
        try:
            return super()._fit(corpus)
        finally:
            self.__dict__.update({name: "auto" for name in names if is_auto(getattr(self, name))})

    def _read(self, X: Any) -> Observations:
        data = read_reals(X)
        if covariances.has_matrices(self.covariance_type):
            return data.whole_steps(f"covariance_type={self.covariance_type!r}")
        return data

    def _checked_means(self, *owners: int) -> Floats:
        covariances.check_type(self.covariance_type)
        self.means_ = checks.finite_parameter("means_", self._fitted("means_"), (*owners, None))
        self.n_features = self.means_.shape[-1]
        return self.means_

    def _data_shrinkage(self, corpus: Corpus) -> Floats:
        """The factors (D,) by which the default priors shrink for this data."""
        moments = corpus.total(overall_moments, "diagonal")
        variances = moments.scatter(moments.shift) / np.maximum(moments.weight, 1.0)
        if not np.isfinite(variances).all():
            raise ValueError("the variance of X overflows float64; rescale X")
        return covariances.default_shrinkage(variances[0])

    def _data_covariance(self, corpus: Corpus, shrinkage: Floats) -> Floats:
        """The data's covariance plus `min_covar`: variances (D,) for "diag", else (D, D)."""
        floor = auto_prior("min_covar", self.min_covar, 1e-3 * shrinkage, (self.n_features,))
        diagonal = self.covariance_type == "diag" or any(corpus.each(_has_partial_rows))
        moments = corpus.total(overall_moments, "diagonal" if diagonal else "full")
        covariance: Floats = moments.scatter(moments.shift)[0] / np.maximum(
            moments.weight[0] - 1, 1
        )
        if not diagonal:
            # Beside a huge outlier, rounding would swallow the floor.
            floor = np.maximum(floor, 1e-13 * (floor > 0) * covariance.diagonal())
            return covariance + floor * np.eye(self.n_features)
        return covariance + floor if self.covariance_type == "diag" else np.diag(covariance + floor)

    def _starting_covars(self, covariance: Floats, means_shape: tuple[int, ...]) -> Floats:
        """The data's covariance for every mean; if spherical its mean entry, as in hmmlearn."""
        value = covariance.mean() if self.covariance_type == "spherical" else covariance
        if covariances.collapsed(np.asarray(value), np.ndim(value) == 2).any():
            raise ValueError(
                "X does not vary in some direction, so no state's covariance can be initialised; "
                "raise min_covar, or drop constant and duplicated features"
            )
        return np.full(covariances.compact_shape(self.covariance_type, means_shape), value)

    def _collapsed(self, covars: Floats, regularised: bool, least: Floats | float = 0.0) -> Bools:
        """Without a prior, one that is under `least` (D,) or only rounding error counts too."""
        kind, means = self.covariance_type, np.asarray(self.means_)
        if "c" not in self.params or np.shape(covars) != covariances.compact_shape(
            kind, means.shape
        ):
            return np.array(False)
        if regularised:
            return covariances.collapsed(covars, covariances.has_matrices(kind))
        return covariances.degenerate(covars, kind, means, least)

    def _covariance_scalars(self, means_shape: tuple[int, ...]) -> int:
        covariances.check_type(self.covariance_type)
        n_stored = int(np.prod(covariances.compact_shape(self.covariance_type, means_shape)))
        if covariances.has_matrices(self.covariance_type):
            return n_stored * (means_shape[-1] + 1) // (2 * means_shape[-1])
        return n_stored


def _has_partial_rows(shard: Sequences) -> bool:
    missing = shard.data.missing
    return missing is not None and bool((missing != missing[:, :1]).any())
