"""The estimator for a mixture of normal distributions a state."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.emissions import covariances
from fasthmm.emissions.family import Statistics
from fasthmm.emissions.mixture import Mixture, MixturePrior
from fasthmm.estimator.sampling import legacy_seed
from fasthmm.hmm.normal import NormalHMM
from fasthmm.inference import checks
from fasthmm.training import kmeans
from fasthmm.training.corpus import Corpus

# A component of a few points that is narrower than this, at a usual scale, has settled on them.
_LEAST_VARIANCE = 1e-12


class GMMHMM(NormalHMM):
    """A hidden Markov model whose states each emit from a mixture of M normal distributions.

    Parameters
    ----------
    n_mix : int
        M, the number of components in each state.
    min_covar : float or "auto"
        Added to the variances that `fit` starts from, as in `GaussianHMM`.
    weights_prior : float or array-like of shape (K, M)
        The parameters of a Dirichlet prior on the weights; 1 is no prior.
    means_prior : float or array-like of shape (K, M, D)
    means_weight : float or array-like of shape (K, M)
        The centre of a normal prior on the means, and how many steps it counts as.
    covars_prior, covars_weight : float or array-like, optional
        For "full" and "tied", the scale matrix and degrees of freedom of an inverse-Wishart prior;
        otherwise the shape and scale of an inverse-gamma one. By default there is no prior.
    covariance_type : {"diag", "spherical", "full", "tied"}
        Each component has a variance for each feature, one variance, or a matrix; or the components
        of a state share a matrix.
    params, init_params : str
        As for `BaseHMM`, with "m" for `means_`, "c" for `covars_` and "w" for `weights_`.
        `BaseHMM` has the other parameters.

    Attributes
    ----------
    weights_ : ndarray of shape (K, M)
    means_ : ndarray of shape (K, M, D)
    covars_ : ndarray of shape (K, M, D), (K, M), (K, M, D, D) or (K, D, D)
    """

    weights_: Floats
    covars_: Floats
    _few: Any = True
    _never_called: ClassVar[set[str]] = BaseHMM._never_called | {
        "_compute_log_weighted_gaussian_densities",
        "_fix_priors_shape",
        "_init_covar_priors",
    }
    _letters: ClassVar[dict[str, str]] = BaseHMM._letters | {
        "m": "means_",
        "c": "covars_",
        "w": "weights_",
    }

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: Any = "auto",
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        weights_prior: Any = 1.0,
        means_prior: Any = 0.0,
        means_weight: Any = 0.0,
        covars_prior: Any = None,
        covars_weight: Any = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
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
        self.n_mix = n_mix
        self.min_covar = min_covar
        self.weights_prior = weights_prior
        self.means_prior = means_prior
        self.means_weight = means_weight
        self.covars_prior = covars_prior
        self.covars_weight = covars_weight
        self.covariance_type = covariance_type

    def _owners(self) -> tuple[int, int]:
        return self.n_components, checks.count_argument("n_mix", self.n_mix, 1)

    def _family(self) -> Mixture:
        means, kind = self._checked_means(*self._owners()), self.covariance_type
        self.weights_ = checks.distributions("weights_", self._fitted("weights_"), self._owners())
        shape = covariances.compact_shape(kind, means.shape)
        self.covars_ = covariances.checked(self._fitted("covars_"), kind, shape)
        return Mixture(self.weights_, means, self.covars_, kind)

    def _emission_scalars(self) -> dict[str, int]:
        shape = *self._owners(), self.n_features
        n_weights = self.n_components * (self.n_mix - 1)
        return {"m": int(np.prod(shape)), "c": self._covariance_scalars(shape), "w": n_weights}

    def _start_emissions(self, corpus: Corpus) -> None:
        shape = *self._owners(), self.n_features
        self._shrinkage = shrinkage = self._data_shrinkage(corpus)
        if self._needs_init("w", "weights_"):
            self.weights_ = np.full(shape[:2], 1 / self.n_mix)
        needs_means, needs_covars = (
            self._needs_init("m", "means_"),
            self._needs_init("c", "covars_"),
        )
        if needs_means or needs_covars:
            # No prior follows the start here, and the widest feature decides the k-means start.
            # So min_covar does harm, and shrinks, only when that feature is small too.
            covariance = self._data_covariance(corpus, shrinkage.max())
            if needs_means:
                self.means_ = self._starting_means(kmeans.completed(corpus.sample()), covariance)
            if needs_covars:
                self.covars_ = self._starting_covars(covariance, shape)

    def _starting_means(self, rows: Floats, covariance: Floats) -> Floats:
        """Cluster the rows into states, and each state's rows into components."""
        seed = legacy_seed(self.random_state)
        centres, members = kmeans.clusters(rows, self.n_components, seed)
        stream, means = check_random_state(seed), []
        for state in range(self.n_components):
            group = rows[members == state]
            if len(group) >= self.n_mix:
                means.append(kmeans.clusters(group, self.n_mix, seed)[0])
            else:
                spread = covariance if covariance.ndim == 2 else np.atleast_2d(np.cov(rows.T))
                means.append(stream.multivariate_normal(centres.mean(axis=0), spread, self.n_mix))
        return np.array(means)

    def _follow_labels(self, rows: Floats, labels: Ints, letters: str) -> None:
        if "m" in letters:
            groups, seed = kmeans.labelled_groups(rows, labels), legacy_seed(self.random_state)
            self.means_ = self.means_[kmeans.matched(self.means_.mean(axis=1), groups)]
            for state, group in groups.items():
                if len(group) >= self.n_mix:
                    self.means_[state] = kmeans.clusters(group, self.n_mix, seed)[0]

    def _prior(self) -> MixturePrior:
        shape, kind = self.means_.shape, self.covariance_type
        covars_shape = covariances.compact_shape(kind, shape)
        weight_shape = covars_shape[:-2] if covariances.has_matrices(kind) else covars_shape

        def full(name: str, size: tuple[int, ...], signed: bool) -> Floats:
            given = getattr(self, name)
            value = checks.prior(name, 0.0 if given is None else given, size, signed)
            return np.broadcast_to(value, size)

        covars, weight = (
            full("covars_prior", covars_shape, True),
            full("covars_weight", weight_shape, True),
        )
        if covariances.has_matrices(kind):
            scale, extra = np.swapaxes(covars, -2, -1), weight
            if self.covars_weight is not None:
                extra = weight + self.n_features + 1 + (self.n_mix if kind == "tied" else 1)
        else:
            scale, pooled = 2 * weight, self.n_features if kind == "spherical" else 1
            # hmmlearn's default for the spherical type is not quite neutral.
            default = (pooled - self.n_mix) * self._unit if kind == "spherical" else 0.0
            extra = covars + default if self.covars_prior is None else 2 * covars + 2 + pooled
        return MixturePrior(
            full("weights_prior", shape[:2], False),
            full("means_prior", shape, True),
            full("means_weight", shape[:2], False),
            scale,
            extra,
        )

    def _update_emissions(self, statistics: Statistics) -> None:
        updated = self._family().updated(statistics, self._prior(), self.params)
        self.weights_, self.means_, self.covars_ = updated
        self._few = (
            statistics["post_mix_sum"][..., np.newaxis] < 2 * (self.n_features + 1) * self._unit
        )

    def _check_update(self, before: dict[str, Any]) -> None:
        kind, matrices = self.covariance_type, covariances.has_matrices(self.covariance_type)
        scale = self.covars_prior if matrices else self.covars_weight
        regularised = scale is not None and bool(np.any(scale))
        bad = self._collapsed(
            self.covars_, regularised, _LEAST_VARIANCE * self._shrinkage * self._few
        )
        if bad.any():
            kept = bad[..., np.newaxis, np.newaxis] if matrices else bad
            self.covars_ = np.where(kept, before["covars_"], self.covars_)
            self._collapse = covariances.collapse_message(bad, kind, True, " and was held")
        super()._check_update(before)
