"""The variational estimator for one normal distribution a state."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.base import VariationalBaseHMM
from fasthmm.data.observations import Observations, read_reals
from fasthmm.data.sequences import Reader
from fasthmm.emissions import covariances
from fasthmm.estimator.auto import shrinkage
from fasthmm.estimator.variational import SIDES
from fasthmm.hmm.gaussian import GaussianHMM
from fasthmm.inference import checks
from fasthmm.model.sampling import legacy_seed
from fasthmm.training import kmeans
from fasthmm.training.corpus import Corpus
from fasthmm.training.variational.normal_wishart import NormalBelief, NormalWishart

# hmmlearn's default for each diagonal entry of the prior's inverse scale.
_SCALE_PRIOR = 1e-3


def _whole_steps(X: Any) -> Observations:
    return read_reals(X).whole_steps("a variational fit")


class VariationalGaussianHMM(VariationalBaseHMM, GaussianHMM):
    """A `GaussianHMM` that is fitted by variational Bayes, under a normal-Wishart prior.

    Parameters
    ----------
    covariance_type : {"full", "diag", "spherical", "tied"}
    means_prior : float or array-like of shape (K, D), optional
    beta_prior : float or array-like of shape (K,), optional
        The centre of the prior on the means, and how many steps it counts as. By default the data's
        mean, and 1.
    dof_prior : float or array-like of shape (K,), optional
        The Wishart prior's degrees of freedom, above D - 1; one number if "tied". By default D.
    scale_prior : float or array-like of shape (K, D, D), (K, D), (K,) or (D, D), optional
        Its inverse scale; one number stands for the diagonal. By default that is 0.001, and for a
        feature whose standard deviation s is under 0.1 it shrinks by (s / 0.1)².
    params, init_params : str
        With "m" for the means and beta, and "c" for the degrees of freedom and the scale.
        `VariationalBaseHMM` has the other parameters.

    Attributes
    ----------
    means_prior_, beta_prior_, dof_prior_, scale_prior_ : ndarray
    means_posterior_, beta_posterior_, dof_posterior_, scale_posterior_ : ndarray
        Shaped as the arguments.
    means_ : ndarray of shape (K, D)
        Another name for `means_posterior_`.
    covars_ : ndarray of shape (K, D, D)
        The posterior's inverse scale, over its degrees of freedom.
    """

    means_posterior_: Floats
    scale_prior: Any
    __module__ = "fasthmm.vhmm"
    _letters: ClassVar[dict[str, str]] = GaussianHMM._letters | {"m": "means_posterior_"}
    _stems: ClassVar[dict[str, tuple[str, ...]]] = VariationalBaseHMM._stems | {
        "m": ("means", "beta"),
        "c": ("dof", "scale"),
    }
    min_covar = "auto"

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        means_prior: Any = None,
        beta_prior: Any = None,
        dof_prior: Any = None,
        scale_prior: Any = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 100,
        tol: float = 1e-6,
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
    def means_(self) -> Floats:
        """Each state's mean, (K, D)."""
        return self.means_posterior_

    @means_.setter
    def means_(self, values: Floats) -> None:
        self.means_posterior_ = values

    def _fit_reader(self) -> Reader:
        # A state's features share their degrees of freedom, so none can be missing alone.
        return super()._fit_reader()._replace(read=_whole_steps)

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape behind each stem."""
        covariances.check_type(kind := self.covariance_type)
        means = self._n_states(), self.n_features
        dof, scale = () if kind == "tied" else means[:1], covariances.compact_shape(kind, means)
        return {"means": means, "beta": means[:1], "dof": dof, "scale": scale}

    def _normal_wishart(self, side: str, least_dof: int) -> NormalWishart:
        names = {stem + side: shape for stem, shape in self._shapes().items()}
        found = NormalWishart(
            *(checks.finite_parameter(n, self._fitted(n), names[n]) for n in names)
        )
        checks.refuse_where(f"beta{side}", found.beta, found.beta <= 0, "it must be above 0")
        too_few = np.asarray(found.dof <= least_dof)
        checks.refuse_where(f"dof{side}", found.dof, too_few, f"it must be above {least_dof}")
        covariances.checked(f"scale{side}", found.scale, self.covariance_type, found.scale.shape)
        return found

    def _emission_belief(self) -> NormalBelief:
        prior = self._normal_wishart("_prior_", self.n_features - 1)
        return NormalBelief(prior, self._normal_wishart("_posterior_", 0), self.covariance_type)

    def _emission_attributes(self, belief: NormalBelief) -> dict[str, Any]:
        found = {"_covars_": belief.posterior.covariances()}
        for side, parameters in zip(SIDES, belief[:2], strict=True):
            found |= {stem + side: value for stem, value in parameters._asdict().items()}
        return found

    def _drawn_emissions(self, corpus: Corpus, letters: str) -> dict[str, Any]:
        shapes, drawn = self._shapes(), {}
        if "m" not in letters and "c" not in letters:
            return {}
        centres, sizes = self._clusters(corpus)
        if "m" in letters:
            overall = corpus.moments("none").means
            drawn["means_prior_"] = self._given_prior("means", overall, shapes["means"])
            drawn["beta_prior_"] = self._given_prior("beta", 1.0, shapes["beta"])
            drawn |= {"means_posterior_": centres, "beta_posterior_": sizes}
        if "c" in letters:
            factors = shrinkage(corpus if self.scale_prior is None else None, self.n_features)
            covars = self._starting_covars(self._data_covariance(corpus, factors), shapes["means"])
            dof = sizes if shapes["dof"] else sizes.sum()
            drawn["dof_prior_"] = self._given_prior("dof", float(self.n_features), shapes["dof"])
            drawn["scale_prior_"] = self._scale_prior(factors, shapes["scale"])
            drawn |= {"dof_posterior_": dof, "scale_posterior_": (covars.T * dof).T}
        return drawn

    def _clusters(self, corpus: Corpus) -> tuple[Floats, Floats]:
        """The centres (K, D) that k-means finds, and the steps (K,) that each counts as."""
        rows, n_states = kmeans.completed(corpus.sample()), self.n_components
        centres, members = kmeans.clusters(
            rows, n_states, legacy_seed(self.random_state), self.n_jobs
        )
        sizes = np.maximum(np.bincount(members, minlength=n_states), 1.0)
        if labelled := corpus.size().n_labelled:
            started = self._with(means_=centres)
            centres = started._following_labels(*corpus.labelled_sample(), "m")["means_"]
        # A state that starts from fewer than D steps explains none at first.
        if labelled or sizes.max() < self.n_features:
            sizes.fill(max(sizes.mean(), self.n_features))
        return centres, sizes

    def _scale_prior(self, factors: Floats, shape: tuple[int, ...]) -> Floats:
        default, matrices = _SCALE_PRIOR * factors, covariances.has_matrices(self.covariance_type)
        spherical = self.covariance_type == "spherical"
        scale = self._given_prior("scale", default.mean() if spherical else default, shape)
        return scale * np.eye(len(factors)) if matrices and not np.ndim(self.scale_prior) else scale
