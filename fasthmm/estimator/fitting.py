"""An estimator's `fit`: starts, the EM loop, and a usable model whatever happens."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from fasthmm.arrays import Floats
from fasthmm.emissions.family import Statistics
from fasthmm.estimator.iteration import Iteration
from fasthmm.estimator.sampling import legacy_seed
from fasthmm.inference import checks
from fasthmm.inference.transitions import Transitions
from fasthmm.training import diagnostics
from fasthmm.training.corpus import Corpus, LocalCorpus, Sequences
from fasthmm.training.em import best_start, run_em
from fasthmm.training.steps import training_score

#: A start's attributes, its monitor's attributes, and the start distribution that it began with.
Fitted: TypeAlias = tuple[dict[str, Any], dict[str, Any], Floats]


class Fitting(Iteration):
    """Training."""

    def fit(
        self, X: Any, lengths: Any = None, states: Any = None, sample_weight: Any = None
    ) -> Self:
        """Estimate the parameters by EM.

        If it fails or is interrupted, the model keeps the parameters of its last whole iteration.

        Parameters
        ----------
        X : array-like of shape (n, n_features) or (n,)
            The sequences, one after another. In a masked array, masked entries are missing.
        lengths : array-like of shape (n_sequences,), optional
            How the n steps are cut into sequences. By default they are one.
        states : array-like of shape (n,), optional
            The state at each step where it is known, and -1 elsewhere.
        sample_weight : array-like of shape (n_sequences,), optional
            How many times each sequence counts.

        Returns
        -------
        self
        """
        return self._fit(LocalCorpus(self._sequences(X, lengths, states, sample_weight)))

    def _fit(self, corpus: Corpus) -> Self:
        n_starts = checks.count_argument("n_init", self.n_init, 1)
        checks.count_argument("n_iter", self.n_iter, 0)
        checks.real_argument("tol", self.tol)
        if not corpus.size().n_counted:
            raise ValueError("sample_weight is 0 for every sequence, which leaves nothing to fit")
        self._tell_monitor()
        self.__dict__.pop("init_scores_", None)
        first_startprob = self._run(corpus) if n_starts == 1 else self._restart(corpus, n_starts)
        if self.monitor_.iter:
            self._diagnose(corpus, first_startprob)
        return self

    def _tell_monitor(self) -> None:
        """Pass on the arguments that changed; leave alone what was set on the monitor itself."""
        settings = {name: getattr(self, name) for name in self._told_monitor}
        for name, value in settings.items():
            if value != self._told_monitor[name]:
                setattr(self.monitor_, name, value)
        self._told_monitor = settings

    def _snapshot(self, deep: bool) -> dict[str, Any]:
        """The attributes. Built-in steps replace arrays, but a hook may write into them."""
        return {
            name: value.copy() if deep and isinstance(value, np.ndarray) else value
            for name, value in vars(self).items()
        }

    def _restore(self, snapshot: dict[str, Any]) -> None:
        self.__dict__ = dict(snapshot)

    @contextlib.contextmanager
    def _all_or_nothing(self, hook: str) -> Iterator[None]:
        snapshot = self._snapshot(deep=self._overrides(hook))
        try:
            yield
        except BaseException:
            self._restore(snapshot)
            raise

    def _run(self, corpus: Corpus) -> Floats:
        """Initialise and run EM, and return the start distribution that it began with."""

        def m_step(statistics: Statistics) -> None:
            with self._all_or_nothing("_do_mstep"):
                self._do_mstep(statistics)
                self._check_update()

        with self._all_or_nothing("_init"):
            self._initialise(corpus)
            first_startprob = self._checked_parameters()[0].copy()
        run_em(lambda: self._statistics(corpus), m_step, self.monitor_, self.n_iter)
        return first_startprob

    def _training_score(self, shard: Sequences) -> float:
        start, moves, family = self._parameters()
        batch = shard.batch(Transitions(start, moves), self._evidence(family, shard), self.n_jobs)
        return training_score(batch, shard.weights)

    def _restart(self, corpus: Corpus, n_starts: int) -> Floats:
        """Run EM from several starts, the first of them the one that a single run would take."""
        original, given, seeds = self._snapshot(deep=True), self.random_state, []
        first_startprob = np.empty(0)

        def attempt(index: int) -> tuple[float, Fitted]:
            self._restore(original)
            self._restore(self._snapshot(deep=True))
            if index == 1:
                stream = check_random_state(legacy_seed(given))
                seeds.extend(stream.randint(2**31, size=n_starts - 1).tolist())
            self.random_state = seeds[index - 1] if index else given
            try:
                startprob = self._run(corpus)
            finally:
                self.random_state = given
            fitted = self._snapshot(deep=False), copy.deepcopy(vars(self.monitor_)), startprob
            return corpus.total(self._training_score), fitted

        def keep(best: Fitted) -> None:
            nonlocal first_startprob
            snapshot, record, first_startprob = best
            vars(self.monitor_).update(record)
            self._restore(snapshot)

        scores = best_start(n_starts, attempt, keep)
        self.init_scores_ = np.array(scores)
        return first_startprob

    def _diagnose(self, corpus: Corpus, first_startprob: Floats) -> None:
        start, moves, family = self._parameters()
        if "s" in self.params and corpus.size().n_counted == 1:
            diagnostics.warn_of_collapsed_start(first_startprob, start)
        if corpus.size().n_labelled == corpus.size().n_steps:
            return
        if family is not None:
            signatures = family.signature()
        else:
            signatures = np.hstack(corpus.each(self._hooked_signatures))
        learned = bool(set(self.params) - {"s", "t"})
        diagnostics.warn_of_identical_states(signatures, moves, learned)

    def _hooked_signatures(self, shard: Sequences) -> Floats:
        """With no family to ask, states are compared by what they say of the first steps."""
        bounds = np.minimum(shard.bounds, 10_000)
        logs = self._hooked_logs(Sequences(shard.data.take(slice(bounds[-1])), bounds))
        return np.maximum(logs.T, -1e6)
