"""The estimator for one normal distribution a state."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.emissions import Gaussian, covariances
from fasthmm.emissions.gaussian import GaussianPrior
from fasthmm.estimator.auto import auto_prior, is_auto, shrinkage
from fasthmm.hmm.normal import NormalHMM
from fasthmm.inference import checks
from fasthmm.model.sampling import legacy_seed
from fasthmm.training import kmeans
from fasthmm.training.corpus import Corpus

#: What hmmlearn adds to the diagonal of a singular matrix.
RIDGE = 1e-7


class GaussianHMM(NormalHMM):
    """A hidden Markov model that emits D jointly normal features at each step.

    Parameters
    ----------
    covariance_type : {"diag", "spherical", "full", "tied"}
        Each state has a variance for each feature, one variance, or a matrix; or all share one.
    min_covar : float or "auto"
        Added to the variances that `fit` starts from. "auto" is 0.001, and for a feature whose
        standard deviation s is under 0.1 it shrinks by (s / 0.1)².
    means_prior, means_weight : float or array-like of shape (K, D)
        The centre of a normal prior on the means, and how many steps it counts as.
    covars_prior : float, array-like or "auto"
    covars_weight : float
        The scale and the degrees of freedom of an inverse-gamma or inverse-Wishart prior. "auto" is
        0.01. It shrinks as `min_covar` does, and with the largest sample weight if that is under 1.
    params, init_params : str
        As for `BaseHMM`, with "m" for `means_` and "c" for `covars_`. `BaseHMM` has the other
        parameters.

    Attributes
    ----------
    means_ : ndarray of shape (K, D)
    covars_ : ndarray of shape (K, D, D)
        It can also be set in its type's own shape: (K, D), (K,), (K, D, D) or (D, D). Unless
        the type is "full" it is read-only: assign a new array to change it.
    """

    _covars_: Floats
    __module__ = "fasthmm.hmm"
    _family = Gaussian
    _letters: ClassVar[dict[str, str]] = BaseHMM._letters | {"m": "means_", "c": "_covars_"}

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: Any = "auto",
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        means_prior: Any = 0,
        means_weight: Any = 0,
        covars_prior: Any = "auto",
        covars_weight: Any = 1,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
        *,
        n_init: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self._take_arguments(locals())

    @property
    def covars_(self) -> Floats:
        """Each state's covariance matrix, (K, D, D)."""
        covars = self._fitted("_covars_")
        n_features = covars.shape[-1]
        if self.covariance_type == "spherical":
            n_features = (
                np.shape(self.means_)[1] if hasattr(self, "means_") else self._n_columns() or 1
            )
        return covariances.as_matrices(
            covars, self.covariance_type, (self.n_components, n_features)
        )

    @covars_.setter
    def covars_(self, values: Any) -> None:
        self._covars_ = covariances.compacted(values, self.covariance_type, self._n_states())

    def _emissions(self) -> Gaussian:
        means, kind = self._means(self.n_components), self.covariance_type
        if kind == "spherical" and np.shape(self._fitted("_covars_")) == means.shape:
            # A subclass may store them as hmmlearn does, once for each feature.
            self.covars_ = self._covars_
        return Gaussian.borrowing(means, self._covars("_covars_", means), kind)

    def _drawn_emissions(self, corpus: Corpus, letters: str) -> dict[str, Any]:
        scale, drawn = shrinkage(corpus, self.n_features), {}
        if "m" in letters:
            rows, seed = kmeans.completed(corpus.sample()), legacy_seed(self.random_state)
            drawn["means_"] = kmeans.clusters(rows, self.n_components, seed, self.n_jobs)[0]
        if "c" in letters:
            shape = self.n_components, self.n_features
            drawn["_covars_"] = self._starting_covars(self._data_covariance(corpus, scale), shape)
        return drawn

    def _following_labels(self, rows: Floats, labels: Ints, letters: str) -> dict[str, Any]:
        if "m" not in letters:
            return {}
        groups = kmeans.labelled_groups(rows, labels)
        means = self.means_[kmeans.matched(self.means_, groups)]
        for state, group in groups.items():
            means[state] = group.mean(axis=0)
        return {"means_": means}

    def _emission_prior(self, corpus: Corpus | None, fixed: frozenset[str]) -> GaussianPrior:
        shape, matrices = np.shape(self.means_), covariances.has_matrices(self.covariance_type)
        covars_shape = covariances.compact_shape(
            self.covariance_type if matrices else "diag", shape
        )
        unit = corpus.size().unit if corpus else 1.0
        factors = shrinkage(corpus if is_auto(self.covars_prior) else None, shape[1])
        scale = unit * (np.sqrt(np.outer(factors, factors)) if matrices else factors)
        return GaussianPrior(
            checks.prior("means_prior", self.means_prior, shape, signed=True),
            checks.prior("means_weight", self.means_weight, shape),
            auto_prior("covars_prior", self.covars_prior, scale, covars_shape, matrices),
            checks.prior("covars_weight", self.covars_weight, (1,) if matrices else shape, True),
            RIDGE * factors,
            unit,
            fixed,
            self._remedy("covars_prior", "states"),
        )
