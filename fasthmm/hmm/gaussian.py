"""The estimator for one normal distribution a state."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.emissions import covariances
from fasthmm.emissions.family import Statistics
from fasthmm.emissions.gaussian import Gaussian, GaussianPrior
from fasthmm.estimator.iteration import E_STEP_HOOKS
from fasthmm.estimator.sampling import legacy_seed
from fasthmm.hmm.normal import NormalHMM, auto_prior, is_auto
from fasthmm.inference import checks
from fasthmm.training import kmeans
from fasthmm.training.corpus import Corpus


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
    _never_called: ClassVar[set[str]] = BaseHMM._never_called | {
        "_needs_sufficient_statistics_for_mean",
        "_needs_sufficient_statistics_for_covars",
    }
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
        super().__init__(
            n_components,
            startprob_prior,
            transmat_prior,
            algorithm,
            random_state,
            n_iter,
            tol,
            verbose,
            params,
            init_params,
            implementation,
            n_init=n_init,
            n_jobs=n_jobs,
        )
        self.covariance_type = covariance_type
        self.min_covar = min_covar
        self.means_prior = means_prior
        self.means_weight = means_weight
        self.covars_prior = covars_prior
        self.covars_weight = covars_weight

    @property
    def covars_(self) -> Floats:
        """Each state's covariance matrix, (K, D, D)."""
        covars = self._fitted("_covars_")
        n_features = covars.shape[-1]
        if self.covariance_type == "spherical":
            n_features = np.shape(self.means_)[1] if hasattr(self, "means_") else self._n_columns()
        return covariances.as_matrices(
            covars, self.covariance_type, (self.n_components, n_features)
        )

    @covars_.setter
    def covars_(self, values: Any) -> None:
        self._covars_ = covariances.compacted(values, self.covariance_type, self._n_states())

    def _family(self) -> Gaussian:
        means, kind = self._checked_means(self.n_components), self.covariance_type
        covars, shape = self._fitted("_covars_"), covariances.compact_shape(kind, means.shape)
        if np.shape(covars) == means.shape and kind == "spherical":
            # A subclass may store them as hmmlearn does, once for each feature.
            covars = covariances.compacted(covars, kind, len(means))
        self._covars_ = covariances.checked(covars, kind, shape)
        return Gaussian(means, self._covars_, kind)

    def _emission_scalars(self) -> dict[str, int]:
        shape = self.n_components, self.n_features
        return {"m": shape[0] * shape[1], "c": self._covariance_scalars(shape)}

    def _start_emissions(self, corpus: Corpus) -> None:
        self._shrinkage = shrinkage = self._data_shrinkage(corpus)
        if self._needs_init("m", "means_"):
            rows, seed = kmeans.completed(corpus.sample()), legacy_seed(self.random_state)
            self.means_ = kmeans.clusters(rows, self.n_components, seed)[0]
        if self._needs_init("c", "covars_"):
            covariance = self._data_covariance(corpus, shrinkage)
            self._covars_ = self._starting_covars(covariance, (self.n_components, self.n_features))

    def _follow_labels(self, rows: Floats, labels: Ints, letters: str) -> None:
        if "m" in letters:
            groups = kmeans.labelled_groups(rows, labels)
            self.means_ = self.means_[kmeans.matched(self.means_, groups)]
            for state, group in groups.items():
                self.means_[state] = group.mean(axis=0)

    def _prior(self) -> GaussianPrior:
        shape, matrices = self.means_.shape, covariances.has_matrices(self.covariance_type)
        kind = self.covariance_type if matrices else "diag"
        covars_shape = covariances.compact_shape(kind, shape)
        shrinkage = np.ones(shape[1]) * (self._shrinkage if is_auto(self.covars_prior) else 1)
        scale = np.sqrt(np.outer(shrinkage, shrinkage)) if matrices else shrinkage
        default = 1e-2 * self._unit * scale
        covars = auto_prior("covars_prior", self.covars_prior, default, covars_shape, matrices)
        weight_shape = (1,) if matrices else shape
        return GaussianPrior(
            checks.prior("means_prior", self.means_prior, shape, signed=True),
            checks.prior("means_weight", self.means_weight, shape),
            covars,
            checks.prior("covars_weight", self.covars_weight, weight_shape, signed=True),
            covariances.RIDGE * shrinkage,
            self._unit,
        )

    def _update_emissions(self, statistics: Statistics) -> None:
        family = self._family()
        hooked = self._overrides("_do_mstep", *E_STEP_HOOKS)
        moments = family.edited(statistics) if hooked else statistics["moments"]
        prior, kind = self._prior(), self.covariance_type
        self.means_, self._covars_ = family.updated(moments, prior, self.params)
        if covariances.has_matrices(kind) and "c" in self.params and prior.covars.any():
            bad = covariances.degenerate(self._covars_, kind, family.means)
            if bad.any():
                ridge = bad[..., np.newaxis, np.newaxis] * np.diag(prior.ridge)
                self._covars_ = self._covars_ + ridge
                self._collapse = covariances.collapse_message(bad, kind, False, " and got a ridge")

    def _check_update(self, before: dict[str, Any]) -> None:
        regularised = isinstance(self.covars_prior, str) or bool(np.any(self.covars_prior))
        if (bad := self._collapsed(self._covars_, regularised)).any():
            raise ValueError(covariances.collapse_message(bad, self.covariance_type, False))
        super()._check_update(before)
