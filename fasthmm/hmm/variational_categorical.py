"""The variational estimator for symbols."""

from typing import Any, ClassVar

from fasthmm.base import VariationalBaseHMM
from fasthmm.estimator.variational import dirichlet_attributes
from fasthmm.hmm.categorical import CategoricalHMM
from fasthmm.model.sampling import passing_stream
from fasthmm.training.corpus import Corpus
from fasthmm.training.variational.dirichlet import SymbolBelief


class VariationalCategoricalHMM(VariationalBaseHMM, CategoricalHMM):
    """A `CategoricalHMM` that is fitted by variational Bayes.

    Parameters
    ----------
    emissionprob_prior : float or array-like of shape (K, V), optional
        The counts of a Dirichlet prior; by default 1 / V.
    n_features : int, optional
        V. By default it is taken from the largest symbol given to `fit`.
    params, init_params : str
        With "e" for the emissions. `VariationalBaseHMM` has the other parameters.

    Attributes
    ----------
    emissionprob_prior_, emissionprob_posterior_ : ndarray of shape (K, V)
    emissionprob_ : ndarray of shape (K, V)
        The posterior's mean.
    """

    __module__ = "fasthmm.vhmm"
    _stems: ClassVar[dict[str, tuple[str, ...]]] = VariationalBaseHMM._stems | {
        "e": ("emissionprob",)
    }

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        emissionprob_prior: Any = None,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 100,
        tol: float = 1e-6,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        *,
        n_init: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self._take_arguments(locals())

    def _emission_belief(self) -> SymbolBelief:
        return SymbolBelief(*self._counts("emissionprob", self.n_components, self.n_features))

    def _emission_attributes(self, belief: SymbolBelief) -> dict[str, Any]:
        return dirichlet_attributes("emissionprob", belief)

    def _drawn_emissions(self, corpus: Corpus, letters: str) -> dict[str, Any]:
        if "e" not in letters:
            return {}
        shape, size = (self.n_components, self.n_features), corpus.size()
        prior = self._given_prior("emissionprob", 1 / self.n_features, shape)
        # A draw from the prior: gamma variates over their sum. Tiny counts can make them all 0.
        draws = passing_stream(self.random_state).standard_gamma(prior)
        shares = SymbolBelief(prior, draws).mean()
        posterior = shares * size.n_steps / self.n_components
        if size.n_labelled:
            posterior = prior + shares + self._labelled_counts(*corpus.labelled_sample())
        return {"emissionprob_prior_": prior, "emissionprob_posterior_": posterior}
