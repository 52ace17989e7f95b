"""An estimator's `fit`: starts, the EM loop, and a usable model whatever happens."""

import contextlib
import copy
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from fasthmm.arrays import Floats
from fasthmm.emissions.family import Statistics
from fasthmm.errors import FitWarning, callers_level
from fasthmm.estimator.core import ignoring_y
from fasthmm.estimator.iteration import Iteration
from fasthmm.estimator.sampling import legacy_seed
from fasthmm.inference import checks
from fasthmm.inference.transitions import Transitions
from fasthmm.training import diagnostics
from fasthmm.training.corpus import Corpus, LocalCorpus, Sequences
from fasthmm.training.em import best_start, run_em
from fasthmm.training.steps import training_score


class Run(NamedTuple):
    """The start distribution (K,) that EM began with, and each state's expected steps (K,)."""

    first_startprob: Floats
    occupancy: Floats


#: A start's attributes, its monitor's attributes, and its run.
Fitted: TypeAlias = tuple[dict[str, Any], dict[str, Any], Run]


class Fitting(Iteration):
    """Training."""

    #: The weight that the default priors are measured in, and what to say of a collapse.
    _unit = 1.0
    _collapse: str | None = None

    @ignoring_y
    def fit(
        self, X: Any, lengths: Any = None, states: Any = None, sample_weight: Any = None
    ) -> Self:
        """Estimate the parameters by EM.

        If it fails or is interrupted, the model keeps the parameters of its last whole iteration.

        Parameters
        ----------
        X : array-like of shape (n, n_features) or (n,)
            The sequences, one after another, or a list with an array for each. In a masked array,
            masked entries are missing.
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
        shard = self._sequences(X, lengths, states, sample_weight, self._kept_columns())
        return self._fit(LocalCorpus(shard))

    def _kept_columns(self) -> tuple[str, ...] | None:
        """The columns that a fit is held to, because it keeps emission parameters of theirs."""
        return None if self._letters.keys() <= {"s", "t", *self._to_draw()} else self._columns()

    def _fit(self, corpus: Corpus) -> Self:
        n_starts = checks.count_argument("n_init", self.n_init, 1)
        checks.count_argument("n_iter", self.n_iter, 0)
        checks.real_argument("tol", self.tol)
        if not corpus.size().n_counted:
            raise ValueError("sample_weight is 0 for every sequence, which leaves nothing to fit")
        if corpus.size().heaviest < checks.MIN_TOP_WEIGHT:
            raise ValueError(f"every sample_weight is under {checks.MIN_TOP_WEIGHT}; scale them up")
        self._tell_monitor()
        self.__dict__.pop("init_scores_", None)
        run = self._run(corpus) if n_starts == 1 else self._restart(corpus, n_starts)
        if self.monitor_.iter and (finding := self._diagnosis(corpus, run)):
            warnings.warn(finding, FitWarning, stacklevel=callers_level())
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
    def _all_or_nothing(self, hook: str) -> Iterator[dict[str, Any]]:
        snapshot = self._snapshot(deep=self._overrides(hook))
        try:
            yield snapshot
        except BaseException:
            self._restore(snapshot)
            raise

    def _run(self, corpus: Corpus) -> Run:
        """Initialise and run EM."""
        size, occupancy = corpus.size(), np.zeros(self._n_states())

        def m_step(statistics: Statistics) -> None:
            occupancy[:] = statistics["start"] + statistics["trans"].sum(axis=0)
            with self._all_or_nothing("_do_mstep") as before:
                self._do_mstep(statistics)
                self._check_update(before)

        with self._all_or_nothing("_init"):
            self._unit, self._collapse = size.unit, None
            found = self.__dict__.pop("_estimated_zeros_", {})
            drawn = self._initialise(corpus)
            first_startprob = self._checked_parameters()[0].copy()
            self._estimated_zeros_ = found
            imposed = {k: 0 if k in drawn else self._structural_zeros(k) for k in self._letters}
            self.n_features_in_ = size.n_columns
            self.__dict__.pop("feature_names_in_", None)
            if size.columns:
                self.feature_names_in_ = np.array(size.columns, object)
        try:
            run_em(lambda: self._statistics(corpus), m_step, self.monitor_, self.n_iter, size.unit)
        finally:
            self._estimated_zeros_ = {k: max(0, self._zeros(k) - n) for k, n in imposed.items()}
        return Run(first_startprob, occupancy)

    def _training_score(self, shard: Sequences) -> float:
        start, moves, family = self._parameters()
        batch = shard.batch(Transitions(start, moves), self._evidence(family, shard), self.n_jobs)
        return training_score(batch, shard.weights)

    def _restart(self, corpus: Corpus, n_starts: int) -> Run:
        """Run EM from several starts, the first of them the one that a single run would take."""
        original, given, seeds = self._snapshot(deep=True), self.random_state, []
        kept = []

        def attempt(index: int) -> tuple[float, Fitted]:
            self._restore(original)
            self._restore(self._snapshot(deep=True))
            if index == 1:
                stream = check_random_state(legacy_seed(given))
                seeds.extend(stream.randint(2**31, size=n_starts - 1).tolist())
            self.random_state = seeds[index - 1] if index else given
            try:
                run = self._run(corpus)
            finally:
                self.random_state = given
            fitted = self._snapshot(deep=False), copy.deepcopy(vars(self.monitor_)), run
            return corpus.total(self._training_score), fitted

        def keep(best: Fitted) -> None:
            snapshot, record, run = best
            kept.append(run)
            vars(self.monitor_).update(record)
            self._restore(snapshot)

        scores = best_start(n_starts, attempt, keep)
        self.init_scores_ = np.array(scores)
        return kept[0]

    def _diagnosis(self, corpus: Corpus, run: Run) -> str | None:
        """The gravest thing that there is to say of the fit."""
        (start, moves, family), size = self._parameters(), corpus.size()
        finding = self._collapse
        if not finding and size.n_labelled < size.n_steps:
            signatures = (
                family.signature() if family else np.hstack(corpus.each(self._hooked_signatures))
            )
            learned = bool(set(self.params) - {"s", "t"})
            finding = diagnostics.identical_states(signatures, moves, learned)
        finding = finding or diagnostics.unused_state(run.occupancy, size.lightest)
        finding = finding or diagnostics.still_gaining(self.monitor_, size.unit)
        if not finding and "s" in self.params and size.n_counted == 1:
            finding = diagnostics.collapsed_start(run.first_startprob, start)
        return finding

    def _hooked_signatures(self, shard: Sequences) -> Floats:
        """With no family to ask, states are compared by what they say of the first steps."""
        bounds = np.minimum(shard.bounds, 10_000)
        logs = self._hooked_logs(Sequences(shard.data.take(slice(bounds[-1])), bounds))
        return np.maximum(logs.values.T, -1e6)
