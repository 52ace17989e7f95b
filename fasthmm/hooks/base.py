"""The library's own version of each hook, for a subclass to override and to call."""

from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.data.observations import Observations, read_reals
from fasthmm.data.sequences import Sequences
from fasthmm.emissions import Categorical, Family
from fasthmm.estimator import starts
from fasthmm.estimator.estimator import Estimator
from fasthmm.estimator.trainer import Trainer
from fasthmm.hooks import statistics
from fasthmm.hooks.emissions import HookedEmissions
from fasthmm.hooks.expectation import CHAIN_OWED
from fasthmm.hooks.overrides import (
    DENSITY_HOOKS,
    FIT_HOOKS,
    SAMPLE_HOOK,
    hook,
    overrides,
    refuse_uncalled,
)
from fasthmm.hooks.trainer import HookedTrainer
from fasthmm.inference import checks
from fasthmm.model.hmm import HMM
from fasthmm.model.sampling import legacy_seed, legacy_stream
from fasthmm.training.corpus import Corpus, LocalCorpus
from fasthmm.training.monitor import ConvergenceMonitor
from fasthmm.training.steps import Statistics, m_step

_QUERY_HOOKS = "_check", SAMPLE_HOOK, *DENSITY_HOOKS


class BaseHMM(Estimator):
    """A hidden Markov model whose emissions a subclass defines, through hmmlearn's hooks.

    To score and decode, override ``_compute_log_likelihood``. To fit, also override ``_init``,
    ``_initialize_sufficient_statistics``, ``_accumulate_sufficient_statistics`` and ``_do_mstep``,
    each calling the inherited one. To sample, override ``_generate_sample_from_state``.

    Parameters
    ----------
    n_components : int
        K, the number of states.
    startprob_prior : float or array-like of shape (K,)
    transmat_prior : float or array-like of shape (K, K)
        The parameters of Dirichlet priors; 1 is no prior.
    algorithm : {"viterbi", "map"}
        What `decode` and `predict` use.
    random_state : int, RandomState or Generator, optional
        The seed of initialisation and sampling.
    n_iter : int
        The most EM iterations.
    tol : float
        EM stops when an iteration gains less log-likelihood than this, times the largest sample
        weight if that is under 1.
    verbose : bool
        Show a progress bar, and a line for each iteration, on standard error.
    params, init_params : str
        The letters of the parameters that `fit` updates, and of those that it initialises: "s" for
        `startprob_`, "t" for `transmat_`, and the emission model's own.
    implementation : {"log", "scaling"}
        The form of the lattices that a subclass's hooks are shown. Results are the same.
    n_init : int
        How many starts `fit` tries. It keeps the one with the best log-likelihood.
    n_jobs : int, optional
        The most threads to use; by default every core. Results do not depend on it.

    Attributes
    ----------
    startprob_ : ndarray of shape (K,)
    transmat_ : ndarray or SciPy sparse matrix of shape (K, K)
    monitor_ : ConvergenceMonitor
    init_scores_ : ndarray of shape (n_init,)
        Each start's final log-likelihood, -inf where it failed. Set when `n_init` is above 1.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns that `fit` saw. Their names are set only if it was given a data frame.
    """

    __module__ = "fasthmm.base"
    _corpus: Corpus | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A mixin listed after the estimator would not be called by hmmlearn either.
        refuse_uncalled(cls.__mro__[: cls.__mro__.index(BaseHMM)])

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in super().__getstate__().items() if name != "_corpus"}

    def _read(self, X: Any) -> Observations:
        return read_reals(X).whole_steps("a custom emission model")

    def _emissions(self) -> Family:
        return HookedEmissions.of(estimator=self, built_in=None)

    def _built_in(self) -> Family | None:
        """The family of the built-in class that this one extends, if any."""
        if not self._family:
            return None
        if self._conversion is not None and self._conversion.is_current(self.__dict__):
            return self._conversion.model.emissions
        with checks.renamed(self._users_names()):
            return self._emissions()

    _unhooked_model = Estimator._model

    def _model(self) -> HMM:
        if not overrides(self, *_QUERY_HOOKS):
            return self._unhooked_model()
        if overrides(self, "_check"):
            self._fitted("startprob_")
            self._check()
        return self._hooked(self._unhooked_model())

    def _hooked(self, model: HMM) -> HMM:
        """`model`, with the density and the sampler that the hooks define."""
        family = model.emissions
        if isinstance(family, HookedEmissions) or not overrides(self, SAMPLE_HOOK, *DENSITY_HOOKS):
            return model
        return model.unchecked(emissions=HookedEmissions.of(estimator=self, built_in=family))

    def _fits_through_hooks(self) -> bool:
        watched = type(self.monitor_) is not ConvergenceMonitor or "report" in vars(self.monitor_)
        return watched or not self._family or overrides(self, *FIT_HOOKS, SAMPLE_HOOK)

    def _trainer(self, corpus: Corpus) -> Trainer:
        return (HookedTrainer if self._fits_through_hooks() else Trainer)(self, corpus)

    def _sampling_source(self, random_state: Any) -> Any:
        source = super()._sampling_source(random_state)
        return legacy_seed(source) if overrides(self, SAMPLE_HOOK) else source

    def _free_by_hook(self) -> dict[str, int]:
        counts: dict[str, int] | None = self._get_n_fit_scalars_per_param()
        if counts is None:
            raise NotImplementedError(
                f"{type(self).__name__} must override _get_n_fit_scalars_per_param"
            )
        # A subclass's count may or may not have left out the zeros of the parameters that we know.
        known, imposed = self._free_by_letter(), self._imposed(self._zeros())
        return counts | {k: min(counts[k], known[k]) for k in known.keys() & counts if imposed[k]}

    def _n_free_values(self) -> int:
        counts = self._free_by_hook().items()
        return sum(n for letter, n in counts if len(letter) > 1 or letter in self.params)

    def _draw_from(self, corpus: Corpus) -> None:
        attributes, letters = starts.drawn(self, corpus)
        self._set(attributes)
        self._drawn = {letter: attributes[self._letters[letter]].copy() for letter in letters}
        starts.note_scarcity(self, corpus, self._get_n_fit_scalars_per_param() or {})

    def _as_corpus(self, X: Any) -> Corpus:
        return LocalCorpus(Sequences.whole(self._read(X)))

    def _built_in_logs(self, X: Array) -> Floats:
        if (family := self._built_in()) is None:
            hooks = " or ".join(DENSITY_HOOKS)
            raise NotImplementedError(f"{type(self).__name__} must override {hooks}")
        return family.log_density(X)

    def _built_in_statistics(self, X: Array, posteriors: Floats) -> dict[str, Any]:
        family = self._built_in()
        return statistics.shown(family, family and family.statistics(X, posteriors))

    def _add_statistics(self, stats: dict[str, Any], X: Array, posteriors: Floats) -> None:
        stats[CHAIN_OWED] = True
        for name, value in self._built_in_statistics(X, posteriors).items() if self._family else ():
            stats[name] = stats[name] + value

    def _check_sum_1(self, name: str) -> None:
        """For subclasses' `_check`: the attribute `name` must hold distributions."""
        values = getattr(self, name)
        checks.distributions(name, values, (None,) * min(2, max(1, np.ndim(values))))

    @hook
    def _check(self) -> None:
        """Hook: raise a ValueError if a parameter is not valid."""
        self._unhooked_model()

    @hook
    def _compute_log_likelihood(self, X: Array) -> Floats:
        """Hook: the (n, K) log-likelihoods of one sequence `X` (n, n_features)."""
        if not overrides(self, "_compute_likelihood"):
            return self._built_in_logs(X)
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(self._compute_likelihood(X))
        return logs

    @hook
    def _compute_likelihood(self, X: Array) -> Floats:
        """Hook: the (n, K) likelihoods of one sequence; an alternative to their logarithms."""
        # If this hook is overridden too, the logarithms would only lead back here.
        logs = (
            self._built_in_logs
            if overrides(self, DENSITY_HOOKS[1])
            else self._compute_log_likelihood
        )
        with np.errstate(under="ignore"):
            return np.exp(logs(X))

    @hook
    def _get_n_fit_scalars_per_param(self) -> dict[str, int] | None:
        """Hook: the number of free values behind each letter of `params`, for `aic` and `bic`."""
        return self._free_by_letter() if self._family else None

    @hook
    def _init(self, X: Array, lengths: Any = None) -> None:
        """Hook: initialise the parameters from the observed rows `X` (n, n_features)."""
        self._check_and_set_n_features(X)
        self._draw_from(self._as_corpus(X))

    @hook
    def _check_and_set_n_features(self, X: Array) -> None:
        """Hook: set `n_features` from `X`, or check `X` against it."""
        symbols = self._family is Categorical
        self._set(self._measured(self._as_corpus(np.reshape(X, (-1, 1)) if symbols else X)))

    @hook
    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        """Hook: the empty statistics, a dictionary that each E-step fills."""
        n_states = self.n_components
        nothing = np.empty((0, self._n_columns() or 1), np.int64), np.empty((0, n_states))
        chain = {"nobs": 0, "start": np.zeros(n_states), "trans": np.zeros((n_states, n_states))}
        return chain | self._built_in_statistics(*nothing)

    @hook
    def _accumulate_sufficient_statistics(
        self,
        stats: dict[str, Any],
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Floats,
        bwdlattice: Floats,
    ) -> None:
        """Hook: add one sequence's observed steps to `stats`. The lattices are (n, K).

        `posteriors` already carries the sequence's weight. The start and transition counts are
        added after the last sequence.
        """
        stats["nobs"] += 1
        self._add_statistics(stats, X, posteriors)

    @hook
    def _do_mstep(self, stats: dict[str, Any]) -> None:
        """Hook: update the parameters that `params` names from `stats`."""
        model = self._unhooked_model()
        sums = statistics.taken(self._built_in(), stats)
        found = Statistics(0.0, stats["start"], stats["trans"], sums)
        self._set(
            self._attributes_of(m_step(model, found, self._priors(self._corpus)), self.params)
        )

    @hook
    def _generate_sample_from_state(self, state: int, random_state: Any = None) -> Any:
        """Hook: one observation (n_features,) from `state`, drawn with a RandomState."""
        family = self._built_in()
        return () if family is None else family.sampler(legacy_stream(random_state))(state)
