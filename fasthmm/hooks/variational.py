"""The hooks of hmmlearn's variational models, and the fit that goes through them."""

from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.data.sequences import Sequences
from fasthmm.estimator.trainer import Trainer
from fasthmm.estimator.variational import VariationalEstimator, VariationalTrainer
from fasthmm.hooks import statistics
from fasthmm.hooks.base import BaseHMM
from fasthmm.hooks.overrides import SUBNORM_HOOKS, VARIATIONAL_HOOKS, hook, overrides
from fasthmm.hooks.trainer import HookedTrainer
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus, LocalCorpus
from fasthmm.training.steps import Statistics, Step


class VariationalBaseHMM(VariationalEstimator, BaseHMM):
    """A hidden Markov model that is fitted by variational Bayes, with a subclass's emissions.

    `fit` finds a posterior distribution over each parameter, and every query uses point estimates
    from those. To the hooks of `BaseHMM`, a subclass adds ``_compute_subnorm_log_likelihood``, and
    ``_compute_lower_bound``, which calls the inherited one.

    Parameters
    ----------
    startprob_prior : float or array-like of shape (K,), optional
    transmat_prior : float or array-like of shape (K, K), optional
        The counts of Dirichlet priors; by default 1 / K.
    tol : float
        The fit stops when an iteration raises the lower bound on the log-evidence by less.
    n_init : int
        How many starts `fit` tries. It keeps the one with the best bound. `BaseHMM` has the other
        parameters.

    Attributes
    ----------
    startprob_prior_, startprob_posterior_ : ndarray of shape (K,)
    transmat_prior_, transmat_posterior_ : ndarray of shape (K, K)
        The counts of Dirichlet distributions. To start from your own, set both, and take their
        letter out of `init_params`. A count that is 0 in both stays 0.
    startprob_, transmat_ : ndarray
        The posteriors' means.
    monitor_ : ConvergenceMonitor
        Its `history` holds the bounds.
    """

    __module__ = "fasthmm.base"

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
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

    def _trainer(self, corpus: Corpus) -> Trainer:
        hooked = self._fits_through_hooks() or overrides(self, *VARIATIONAL_HOOKS)
        return (_HookedTrainer if hooked else VariationalTrainer)(self, corpus)

    def _draw_from(self, corpus: Corpus) -> None:
        self._start_beliefs(corpus)

    def _built_in_subnorm_logs(self, X: Array) -> Floats:
        if (belief := self._emission_belief()) is None:
            hooks = " or ".join(SUBNORM_HOOKS)
            raise NotImplementedError(f"{type(self).__name__} must override {hooks}")
        return belief.family()[0].log_density(X)

    @hook
    def _init(self, X: Array, lengths: Any = None) -> None:
        """Hook: initialise the priors and posteriors from the observed rows `X` (n, n_features)."""
        self._check_and_set_n_features(X)
        self._draw_from(
            LocalCorpus(Sequences(self._read(X), checks.sequence_bounds(lengths, len(X))))
        )

    @hook
    def _check(self) -> None:
        """Hook: raise a ValueError if a prior, a posterior or a point estimate is not valid."""
        self._beliefs()
        self._unhooked_model()

    @hook
    def _estep_begin(self) -> None:
        """Hook: prepare an E-step, which runs on `startprob_subnorm_` and `transmat_subnorm_`."""
        model = self._beliefs().model()
        self.startprob_subnorm_ = model.start.copy()
        self.transmat_subnorm_ = model.transitions.copy()

    @hook
    def _compute_subnorm_log_likelihood(self, X: Array) -> Floats:
        """Hook: the (n, K) log-likelihoods of one sequence, as expected under the posterior."""
        if not overrides(self, SUBNORM_HOOKS[1]):
            return self._built_in_subnorm_logs(X)
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(self._compute_subnorm_likelihood(X))
        return logs

    @hook
    def _compute_subnorm_likelihood(self, X: Array) -> Floats:
        """Hook: their exponentials; an alternative to the logarithms."""
        # If this hook is overridden too, the logarithms would only lead back here.
        overridden = overrides(self, SUBNORM_HOOKS[1])
        logs = self._built_in_subnorm_logs if overridden else self._compute_subnorm_log_likelihood
        with np.errstate(under="ignore"):
            return np.exp(logs(X))

    @hook
    def _compute_lower_bound(self, curr_logprob: float) -> float:
        """Hook: the E-step's log-likelihood, less each posterior's divergence from its prior."""
        return curr_logprob - self._beliefs().model().divergence

    @hook
    def _do_mstep(self, stats: dict[str, Any]) -> None:
        """Hook: update the posteriors that `params` names from `stats`, and their estimates."""
        sums = statistics.taken(self._built_in(), stats)
        found = Statistics(0.0, stats["start"], stats["trans"], sums)
        self._set(self._believing(self._beliefs().after(found, self._fixed_parameters())))


class _HookedTrainer(HookedTrainer, VariationalTrainer):
    def _step(self, *_: Any) -> Step:
        estimator, expected = self.estimator, self.estimator._beliefs().model()
        estimator._estep_begin()
        n_states = expected.n_states
        model = expected.unchecked(
            start=estimator._weights("startprob_subnorm_", n_states),
            transitions=estimator._weights("transmat_subnorm_", n_states, n_states),
        )
        stats = self._statistics(model, SUBNORM_HOOKS)
        bound = float(estimator._compute_lower_bound(stats.pop("log_prob")))
        with self._all_or_nothing(), np.errstate(under="ignore"):
            estimator._do_mstep(stats)
        return Step(model, [bound], stats["start"] + stats["trans"].sum(axis=0))
