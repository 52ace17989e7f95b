"""The race: many starts take a few iterations, and the best run to convergence."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.emissions import ZeroInflated
from fasthmm.emissions.columns import block_at
from fasthmm.emissions.covariances import CollapseError
from fasthmm.fitting.guesses import Guesser
from fasthmm.fitting.runners import FINE, Course, Pace, Runners
from fasthmm.fitting.task import Task, TooManyStatesError
from fasthmm.kernels.search.climb import COLLAPSED, CONVERGED, ITERATIONS, SCORE, STATUS
from fasthmm.model.hmm import HMM
from fasthmm.training.diagnostics import identical_states
from fasthmm.transitions import Logit

#: Log-likelihoods that are closer than this count as the same fit.
AGREEMENT = 0.05
# For the finalists.
_ROUGH = Pace(200, 3e-3)
# Each heat's iterations, and the runners that go on from it: for fresh starts, and for variations.
_HEATS, _LATER_HEATS = ((5, 7), (8, 3)), ((3, 5), (6, 2))
_MOST_ROUNDS = 12
# Little data has many maxima and costs little, so disagreement buys it more starts.
_MOST_FIELDS, _STEPS_IN_ALL = 12, 1500


class Effort(NamedTuple):
    """How a search went; see `Fit`."""

    converged: bool
    n_iterations: int
    n_starts: int
    n_finished: int
    n_agreed: int


class Outcome(NamedTuple):
    """The best model, and each state's expected steps (K,)."""

    model: HMM
    occupancy: Floats
    effort: Effort


class _Finisher(NamedTuple):
    score: float
    runners: Runners
    row: int


class Search:
    """One search. `tick` is called as it goes."""

    def __init__(
        self, task: Task, random_state: object, n_jobs: int | None, tick: Callable[[], None]
    ) -> None:
        self._task, self._tick = task, tick
        self._course = Course(task.model, task.corpus, task.priors, n_jobs)
        self._generator = np.random.default_rng(random_state)  # type: ignore[arg-type]
        self._fields: list[Runners] = []
        self._finishers: list[_Finisher] = []
        size = task.corpus.size()
        self._unit, self._n_states = size.unit, task.model.n_states
        self._labelled = size.n_labelled == size.n_steps

    def outcome(self) -> Outcome:
        """Search, and polish the winner."""
        if self._task.blank:
            self._explore()
        else:
            self._fields.append(Runners.alone(self._course))
            self._finishers.append(_Finisher(0.0, self._fields[0], 0))
        for best in sorted(self._finishers, key=lambda finisher: -finisher.score):
            best.runners.advance(np.array([best.row]), FINE)
            if self._is_sound(best.runners, best.row):
                model = self._course.model(best.runners.thetas[best.row])
                if not self._has_twins(model):
                    return Outcome(model, best.runners.occupancy(best.row), self._effort(best))
        raise self._failure()

    def _explore(self) -> None:
        task, n_threads = self._task, self._course.n_threads
        guesser = Guesser(task.model, task.corpus.shard, task.symmetric, self._generator, n_threads)
        n_fields = min(_MOST_FIELDS, max(1, _STEPS_IN_ALL // self._task.corpus.size().n_steps))
        varied = -np.inf
        for _ in range(n_fields):
            guesses = guesser.first()
            self._race(guesses[:1] if self._n_states == 1 and not self._mixed else guesses, _HEATS)
            for _ in range(_MOST_ROUNDS if self._n_states > 2 and not self._labelled else 0):
                best = max(self._finishers, key=lambda finisher: finisher.score, default=None)
                if best is None or best.score < varied + 0.5 * self._unit:
                    break
                varied, runners, row = best
                posteriors = self._course.posteriors(runners.thetas[row])
                self._race(guesser.regrouped(posteriors, runners.occupancy(row)), _LATER_HEATS)
            scores = [finisher.score for finisher in self._finishers]
            if scores and max(scores) - min(scores) < AGREEMENT * self._unit:
                return

    @property
    def _mixed(self) -> bool:
        return self._task.model.emissions.has_components

    def _race(self, guesses: Array, heats: tuple[tuple[int, int], ...]) -> None:
        runners = Runners(self._course, self._course.started(guesses, self._generator))
        self._fields.append(runners)
        n_most = len(guesses)
        for n_iter, n_kept in heats:
            self._tick()
            runners.advance(runners.ranked()[:n_most], _ROUGH._replace(n_iter=n_iter))
            n_most = n_kept
        # A finalist that collapses gives its place to the next.
        waiting = runners.ranked()
        while n_most and len(waiting):
            self._tick()
            chosen, waiting = waiting[:n_most], waiting[n_most:]
            runners.advance(chosen, _ROUGH)
            for s in chosen.tolist():
                if self._is_sound(runners, s):
                    self._finishers.append(_Finisher(runners.records[s, SCORE], runners, s))
                    n_most -= 1

    def _is_sound(self, runners: Runners, s: int) -> bool:
        if runners.records[s, STATUS] == COLLAPSED:
            return False
        occupancy, size = runners.occupancy(s), self._task.corpus.size()
        n_steps = occupancy * (size.n_steps / occupancy.sum())
        # No family needs more than this many steps a feature, so most runners need no model.
        if (
            not self._task.blank
            or self._labelled
            or (n_steps.min() > 10 * size.n_columns and not self._mixed)
        ):
            return True
        return not self._course.model(runners.thetas[s]).emissions.has_collapsed(n_steps)

    def _has_twins(self, model: HMM) -> bool:
        """Whether two states never came apart, so that it is a fit of fewer states."""
        if not self._task.blank or self._labelled or self._n_states == 1:
            return False
        means = model.emissions.expected()
        if means is not None and len(set(means[:, 0].tolist())) == self._n_states:
            return False
        if isinstance(moves := model.transitions, Logit):
            model = model.unchecked(transitions=moves.matrices(np.zeros((1, len(moves.on))))[0])
        return bool(
            identical_states(
                model, self._task.corpus, emissions_learned=not model.emissions.discrete
            )
        )

    def _effort(self, best: _Finisher) -> Effort:
        record = best.runners.records[best.row]
        gaps = [abs(f.runners.records[f.row, SCORE] - record[SCORE]) for f in self._finishers]
        return Effort(
            converged=bool(record[STATUS] == CONVERGED),
            n_iterations=int(sum(field.records[:, ITERATIONS].sum() for field in self._fields)),
            n_starts=sum(len(field.thetas) for field in self._fields),
            n_finished=len(gaps),
            n_agreed=int(sum(gap < AGREEMENT * self._unit for gap in gaps)),
        )

    def _failure(self) -> ValueError:
        error = self._course.error
        if error and not (self._task.blank and isinstance(error, CollapseError)):
            return error
        reason = "in every run a state collapsed onto a few points or onto one value"
        return TooManyStatesError(self._n_states, f"{reason}. {self._suspect()}")

    def _suspect(self) -> str:
        """What in the data a state most likely collapses onto."""
        table, rows = self._task.table, self._task.corpus.shard.counted().floats(slice(None))
        family = self._task.model.emissions
        rows = rows[:, : family.n_features]
        for column, values in enumerate(rows.T):
            part = block_at(family, column).family
            free = ~np.isnan(values) & ~(isinstance(part, ZeroInflated) & (values == 0))
            distinct, counts = np.unique(values[free], return_counts=True)
            if not part.discrete and counts.max(initial=0) > max(5, 0.1 * len(values)):
                value, n_rows = distinct[counts.argmax()], counts.max()
                remedy = "count in whole numbers" if value else "use emissions.ZeroInflated(...)"
                return (
                    f"{table.column_name(column)} is {value:g} in {n_rows:,} rows, which suits no "
                    f"continuous family; treat those as missing, or {remedy}"
                )
        distances = abs(rows - np.nanmedian(rows, axis=0)) / (np.nanstd(rows, axis=0) + 1e-300)
        farthest = table.row_name(int(np.nan_to_num(distances).max(axis=1).argmax()))
        return f"Use fewer states, or look for outliers; the farthest is in {farthest}"
