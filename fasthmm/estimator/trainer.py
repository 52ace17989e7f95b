"""An estimator's `fit`: a start, the EM loop, and a usable model whatever happens."""

import copy
import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fasthmm.errors import FitWarning, callers_level
from fasthmm.estimator import starts
from fasthmm.inference import checks
from fasthmm.model.hmm import HMM
from fasthmm.model.sampling import legacy_stream
from fasthmm.training import diagnostics
from fasthmm.training.corpus import Corpus
from fasthmm.training.em import iterate
from fasthmm.training.stepper import Stepper
from fasthmm.training.steps import Allowance, Step, training_score

if TYPE_CHECKING:
    from fasthmm.estimator.estimator import Estimator


class Start(NamedTuple):
    """An estimator with every parameter set, the zeros imposed on each, its model and its step."""

    estimator: "Estimator"
    imposed: dict[str, int]
    model: HMM
    step: Callable[[HMM, Allowance], Step]


class Run(NamedTuple):
    """The model that EM began with, its last step if it took one, and its last repair."""

    first: HMM
    last: Step | None
    note: str | None


class Trainer:
    """One call of `fit`. It works on copies and models, and then has the estimator `adopt` them."""

    def __init__(self, estimator: "Estimator", corpus: Corpus) -> None:
        self.estimator = estimator
        self.corpus = corpus
        self.given = estimator._with()

    def fit(self) -> None:
        """Check the settings, run EM from each start, and warn of a poor result."""
        given = self.given
        n_starts = checks.count_argument("n_init", given.n_init, 1)
        checks.count_argument("n_iter", given.n_iter, 0)
        checks.real_argument("tol", given.tol)
        self.corpus.refuse_weightless()
        run = self.run(given.random_state) if n_starts == 1 else self.best_run(n_starts)
        if finding := self.diagnosis(run):
            warnings.warn(finding, FitWarning, stacklevel=callers_level())

    def start(self, seed: Any) -> Start:
        """Initialise a copy of the estimator."""
        corpus, ready = self.corpus, self.measured(seed)
        attributes, letters = starts.drawn(ready, corpus)
        ready._set(attributes)
        ready._set(starts.following_labels(ready, corpus, letters))
        model, zeros = ready._converted(), ready._zeros()
        counts, imposed = (
            ready._values_by_letter(model.emissions, zeros),
            ready._imposed(zeros, letters),
        )
        starts.note_scarcity(ready, corpus, {k: n - imposed[k] for k, n in counts.items()})
        return Start(ready, imposed, model, Stepper(corpus, ready._priors(corpus), ready.n_jobs))

    def measured(self, seed: Any) -> "Estimator":
        """A copy of the estimator, with this seed and with what the data says of its columns."""
        return self.given._with(
            random_state=seed, **self.given._measured(self.corpus), **self.names()
        )

    def names(self) -> dict[str, Any]:
        """scikit-learn's attributes for the columns; None stands for one that is not set."""
        size = self.corpus.size()
        names = np.array(size.columns, object) if size.columns else None
        return {"n_features_in_": size.n_columns, "feature_names_in_": names}

    def run(self, seed: Any) -> Run:
        """Run EM from one start. Whatever stops it, adopt its last whole iteration."""
        ready, imposed, first, step = self.start(seed)
        last, note = None, None
        try:
            for last in iterate(first, step, ready.monitor_, ready.n_iter, self.corpus.size().unit):
                note = last.note or note
        finally:
            if last:
                self.update(ready, last.model)
            found = {k: max(0, n - imposed[k]) for k, n in ready._zeros().items()}
            self.adopt(vars(ready) | {"_estimated_zeros_": found, "init_scores_": None})
        return Run(first, last, note)

    def update(self, ready: "Estimator", model: HMM) -> None:
        """Bring the estimator that EM began with to `model`."""
        ready._set(ready._attributes_of(model, ready.params))

    def adopt(self, attributes: dict[str, Any]) -> None:
        """Give the user's estimator these attributes. Results that are None are left unset."""
        unset = {n for n in ("init_scores_", "feature_names_in_") if attributes.get(n) is None}
        kept = attributes | {"random_state": self.given.random_state}
        for name in "_conversion", *unset:
            kept.pop(name, None)
        self.estimator.__dict__ = kept

    def best_run(self, n_starts: int) -> Run:
        """Run EM from several starts, the first of them the one that a single run would take.

        A start that fails with a ValueError scores -inf; if all do, the first error is raised. The
        best result so far is kept even when the run is interrupted.
        """
        estimator, seeds = self.estimator, [self.given.random_state]
        scores, errors, best = np.full(n_starts, -np.inf), [], None
        try:
            for index in range(n_starts):
                if index == 1:
                    seeds += legacy_stream(seeds[0]).randint(2**31, size=n_starts - 1).tolist()
                try:
                    run = self.run(seeds[index])
                    score = self.final_score()
                except ValueError as error:
                    errors.append(error)
                    continue
                # Starts often differ in their numbering alone, and rounding must not choose.
                if math.isclose(score, scores.max(), rel_tol=1e-13):
                    score = scores.max()
                if not best or score > scores.max():
                    best = run, dict(vars(estimator)), copy.deepcopy(vars(estimator.monitor_))
                scores[index] = score
        finally:
            if best:
                self.adopt(best[1])
                vars(estimator.monitor_).update(best[2])
        if not best:
            raise errors[0]
        estimator.init_scores_ = scores
        return best[0]

    def final_score(self) -> float:
        """What a run that was just adopted is judged by."""
        return self.corpus.total(training_score, self.estimator._model(), self.estimator.n_jobs)

    def diagnosis(self, run: Run) -> str | None:
        """The gravest thing that there is to say of the fit."""
        if not run.last:
            return None
        estimator, size, finding = self.estimator, self.corpus.size(), run.note
        model, occupancy = run.last.model, run.last.occupancy
        if not finding and size.n_labelled < size.n_steps:
            learned = bool(set(estimator.params) - {"s", "t"})
            finding = diagnostics.identical_states(model, self.corpus, learned)
        finding = finding or diagnostics.unused_state(occupancy, size.lightest)
        finding = finding or diagnostics.still_gaining(estimator.monitor_, size.unit)
        if not finding and "s" in estimator.params and size.n_counted == 1:
            finding = diagnostics.collapsed_start(run.first.start, model.start)
        return finding
