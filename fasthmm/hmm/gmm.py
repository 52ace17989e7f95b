"""The estimator for a mixture of normal distributions a state."""

import functools
from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.emissions import GaussianMixture, covariances
from fasthmm.emissions.gaussian_mixture import MixturePrior
from fasthmm.estimator.auto import shrinkage
from fasthmm.hmm.normal import NormalHMM
from fasthmm.inference import checks
from fasthmm.model.sampling import legacy_seed, legacy_stream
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
    __module__ = "fasthmm.hmm"
    _family = GaussianMixture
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
        self._take_arguments(locals())

    def _owners(self) -> tuple[int, int]:
        return self.n_components, checks.count_argument("n_mix", self.n_mix, 1)

    def _emissions(self) -> GaussianMixture:
        means, weights = self._means(*self._owners()), self._array("weights_", *self._owners())
        covars = self._covars("covars_", means)
        return GaussianMixture.borrowing(weights, means, covars, self.covariance_type)

    def _drawn_emissions(self, corpus: Corpus, letters: str) -> dict[str, Any]:
        shape, scale = (*self._owners(), self.n_features), shrinkage(corpus, self.n_features)
        drawn = {"weights_": np.full(shape[:2], 1 / self.n_mix)} if "w" in letters else {}
        if "m" in letters or "c" in letters:
            # No prior follows the start here, and the widest feature decides the k-means start.
            # So min_covar does harm, and shrinks, only when that feature is small too.
            covariance = self._data_covariance(corpus, scale.max())
        if "m" in letters:
            drawn["means_"] = self._starting_means(kmeans.completed(corpus.sample()), covariance)
        if "c" in letters:
            drawn["covars_"] = self._starting_covars(covariance, shape)
        return drawn

    def _starting_means(self, rows: Floats, covariance: Floats) -> Floats:
        """Cluster the rows into states, and each state's rows into components."""
        seed = legacy_seed(self.random_state)
        centres, members = kmeans.clusters(rows, self.n_components, seed, self.n_jobs)
        stream, means = functools.cache(lambda: legacy_stream(seed)), []
        for state in range(self.n_components):
            group = rows[members == state]
            if len(group) >= self.n_mix:
                means.append(kmeans.clusters(group, self.n_mix, seed, self.n_jobs)[0])
            else:
                spread = covariance if covariance.ndim == 2 else np.atleast_2d(np.cov(rows.T))
                means.append(stream().multivariate_normal(centres.mean(axis=0), spread, self.n_mix))
        return np.array(means)

    def _following_labels(self, rows: Floats, labels: Ints, letters: str) -> dict[str, Any]:
        if "m" not in letters:
            return {}
        groups, seed = kmeans.labelled_groups(rows, labels), legacy_seed(self.random_state)
        means = self.means_[kmeans.matched(self.means_.mean(axis=1), groups)]
        for state, group in groups.items():
            if len(group) >= self.n_mix:
                means[state] = kmeans.clusters(group, self.n_mix, seed, self.n_jobs)[0]
        return {"means_": means}

    def _emission_prior(self, corpus: Corpus | None, fixed: frozenset[str]) -> MixturePrior:
        shape, kind = np.shape(self.means_), self.covariance_type
        unit = corpus.size().unit if corpus else 1.0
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
            default = (pooled - self.n_mix) * unit if kind == "spherical" else 0.0
            extra = covars + default if self.covars_prior is None else 2 * covars + 2 + pooled
        return MixturePrior(
            full("weights_prior", shape[:2], False),
            full("means_prior", shape, True),
            full("means_weight", shape[:2], False),
            scale,
            extra,
            _LEAST_VARIANCE * shrinkage(corpus, shape[-1]),
            unit,
            fixed,
            self._remedy("covars_weight", "components"),
        )
