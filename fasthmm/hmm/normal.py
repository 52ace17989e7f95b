"""What the two estimators with Gaussian emissions share."""

from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.base import BaseHMM
from fasthmm.data.observations import Observations, read_reals
from fasthmm.data.sequences import Sequences
from fasthmm.emissions import covariances
from fasthmm.estimator.auto import auto_prior
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus


class NormalHMM(BaseHMM):
    """A model with `means_`, and covariances of some `covariance_type`."""

    covariance_type: str
    min_covar: Any
    means_: Floats
    _settings = (*BaseHMM._settings, "covariance_type", "n_mix")

    def _read(self, X: Any) -> Observations:
        data, kind = read_reals(X), self.covariance_type
        if data.missing is not None and covariances.has_matrices(kind):
            return data.whole_steps(f"covariance_type={kind!r}")
        return data

    def _means(self, *owners: int) -> Floats:
        means = self._array("means_", *owners, None)
        self.n_features = means.shape[-1]
        return means

    def _covars(self, name: str, means: Floats) -> Floats:
        covariances.check_type(kind := self.covariance_type)
        with checks.renamed({name: f"covars_ of type {kind!r}"}):
            return self._array(name, *covariances.compact_shape(kind, means.shape))

    def _remedy(self, variance_prior: str, owners: str) -> str:
        """What to do about a covariance that collapses."""
        matrices = covariances.has_matrices(self.covariance_type)
        prior = (
            "covars_prior to a multiple of the identity"
            if matrices
            else f"{variance_prior} above 0"
        )
        return f"Set {prior}, or drop {owners} or features"

    def _data_covariance(self, corpus: Corpus, shrinkage: Floats) -> Floats:
        """The data's covariance plus `min_covar`: variances (D,) for "diag", else (D, D)."""
        floor = auto_prior("min_covar", self.min_covar, shrinkage, (self.n_features,))
        diagonal = self.covariance_type == "diag" or any(corpus.each(_has_partial_rows))
        moments = corpus.moments("diagonal" if diagonal else "full")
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
        covariances.check_type(self.covariance_type)
        value = covariance.mean() if self.covariance_type == "spherical" else covariance
        if covariances.collapsed(np.asarray(value), np.ndim(value) == 2).any():
            raise ValueError(
                "X does not vary in some direction, so no state's covariance can be initialised; "
                "raise min_covar, or drop constant and duplicated features"
            )
        return np.full(covariances.compact_shape(self.covariance_type, means_shape), value)


def _has_partial_rows(shard: Sequences) -> bool:
    missing = shard.data.missing
    return missing is not None and bool((missing != missing[:, :1]).any())
