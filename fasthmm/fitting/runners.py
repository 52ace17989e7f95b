"""Runs of EM from several starts, which advance side by side."""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.covariances import CollapseError
from fasthmm.inference.algorithms import fill_posteriors
from fasthmm.inference.threads import run_in_order, stop_if_abandoned, thread_count
from fasthmm.kernels.search import starts
from fasthmm.kernels.search.climb import (
    COLLAPSED,
    NEEDS_LOGS,
    NEW_RECORD,
    RUNNING,
    SCORE,
    STATUS,
    climbing,
    compiled_climb,
)
from fasthmm.kernels.updates.stationary import stationary
from fasthmm.model.hmm import HMM
from fasthmm.training.compiled import CALL_WORK, chain_size, flattened, small_fit, unflattened
from fasthmm.training.corpus import Corpus, LocalCorpus
from fasthmm.training.steps import Priors, em_step

# Many short runs repay the compiled loop up to a larger lattice than one run does.
_SMALL_CELLS = 2**17
# The multiply-adds that are worth waking another thread for.
_THREAD_WORK = 2**21
# The share of a start's weight that does not follow its guess.
_DOUBT = 0.05


class Pace(NamedTuple):
    """A run ends after `n_iter` iterations, or with less than `tol` left to gain."""

    n_iter: int
    tol: float


#: For the result.
FINE = Pace(5000, 1e-8)


class Course:
    """What the runners of one fit share: the data, the priors, and a model of the right shape."""

    def __init__(self, like: HMM, corpus: Corpus, priors: Priors, n_jobs: int | None) -> None:
        self.like, self.corpus, self.priors = like, corpus, priors
        self.n_jobs, self.n_threads = n_jobs, thread_count(n_jobs)
        self.small = small_fit(like, corpus, priors, _SMALL_CELLS)
        self.theta = flattened(like, like, like.start)
        self._chain_size = chain_size(like)
        #: Why the general iteration first failed, or last if that was by a collapse.
        self.error: ValueError | None = None

    def model(self, theta: Floats) -> HMM:
        """The model that a runner has reached."""
        return unflattened(theta, self.like)

    def _iteration(self, n_jobs: int | None, theta: Floats) -> float:
        """What `em_iteration` does, for any model and data."""
        stop_if_abandoned()
        n_states, end = self.like.n_states, self._chain_size
        if self.priors.stationary and theta[n_states:end].min() >= 0:
            stationary(theta[n_states:end].reshape(n_states, -1), theta[:n_states])
        model = None
        try:
            with np.errstate(all="ignore"):
                step = em_step(model := self.model(theta), self.corpus, self.priors, n_jobs)
            if step.note:
                raise CollapseError(step.note)
        except ValueError as error:
            # With no model, a jump has only left the parameters' range.
            if model and (self.error is None or isinstance(self.error, CollapseError)):
                self.error = error
            return -math.inf
        theta[:] = flattened(step.model, self.like, step.occupancy)
        return step.scores[0]

    def climb(self, thetas: Floats, records: Floats, chosen: Ints, n_iter: int, tol: float) -> None:
        """Advance the `chosen` runners by up to `n_iter` iterations; see `climbing`."""
        work = self.small.work * n_iter * len(chosen) if self.small else _THREAD_WORK
        n_threads = min(self.n_threads, len(chosen)) if work >= _THREAD_WORK else 1
        # The threads either take a runner each, or share each iteration of one.
        n_jobs = 1 if n_threads > 1 else self.n_jobs
        size = 1 if n_threads > 1 or work > CALL_WORK else len(chosen)

        def advance(some: Ints) -> None:
            # Each thread needs buffers of its own.
            small = (
                self.small
                if n_threads == 1
                else small_fit(self.like, self.corpus, self.priors, _SMALL_CELLS)
            )
            if small:
                compiled_climb(*small.kind)(small.problem, thetas, records, some, n_iter, tol)
                some = some[records[some, STATUS] == NEEDS_LOGS]
            if len(some):
                climbing(self._iteration)(n_jobs, thetas, records, some, n_iter, tol)

        parts = [chosen[first : first + size] for first in range(0, len(chosen), max(1, size))]
        run_in_order(advance, parts, id, max(1, n_threads))

    def started(self, guesses: Array, generator: np.random.Generator) -> Floats:
        """The parameters (S, P) that best fit each of the `guesses` (S, n) at the states."""
        assert isinstance(self.corpus, LocalCorpus)
        n_states = self.like.n_states
        thetas = np.repeat([self.theta], len(guesses), axis=0)
        if "transitions" not in self.priors.fixed:
            moves = self.like._law
            matrices = np.repeat([moves.allowed()], len(guesses), axis=0).astype(np.float64)
            starts.start_chains(guesses, self.corpus.shard.bounds, matrices)
            for theta, matrix in zip(thetas, matrices, strict=True):
                theta[n_states : self._chain_size] = moves.flattened(moves.resembling(matrix))
        # A count or a symbol that a state has not seen would stay impossible in it.
        self._start_emissions(thetas, guesses, _DOUBT * self.like.emissions.discrete, generator)
        # Where a cluster was one point or one value, no state has moved from where all are alike.
        values = slice(self._chain_size, -n_states)
        if (stuck := (thetas[:, values] == self.theta[values]).all(axis=1)).any():
            again = thetas[stuck]
            self._start_emissions(again, guesses[stuck], _DOUBT, generator)
            thetas[stuck] = again
        return thetas

    def _start_emissions(
        self, thetas: Floats, guesses: Array, doubt: float, generator: np.random.Generator
    ) -> None:
        assert isinstance(self.corpus, LocalCorpus)
        if self.small:
            starts.start_emissions(*self.small.kind)(self.small.problem, guesses, doubt, thetas)
            return
        shard, family, n_states = self.corpus.shard, self.like.emissions, self.like.n_states
        posteriors = np.empty((guesses.shape[1], n_states))
        for theta, guess in zip(thetas, guesses, strict=True):
            starts.spread_guess(guess, shard.bounds, shard.weights, doubt, n_states, posteriors)
            with contextlib.suppress(ValueError), np.errstate(all="ignore"):
                values = family.started(shard.data.array(), posteriors, generator).flat()
                family.from_flat(values)  # its checks
                theta[-n_states - len(values) : -n_states] = values

    def posteriors(self, theta: Floats) -> Floats:
        """The posteriors (n, K) of a runner's model."""
        assert isinstance(self.corpus, LocalCorpus)
        batch = self.model(theta)._bound(self.corpus.shard, self.n_threads)
        fill_posteriors(batch, out := np.zeros((batch.evidence.n_steps, self.like.n_states)))
        return out


class Runners:
    """The parameters `thetas` (S, P) of several runs on a course, and their `records`."""

    def __init__(self, course: Course, thetas: Floats) -> None:
        self.course, self.thetas = course, thetas
        self.records = np.repeat([NEW_RECORD], len(thetas), axis=0)

    @classmethod
    def alone(cls, course: Course) -> "Runners":
        """One runner, at the course's own model."""
        return cls(course, course.theta[np.newaxis].copy())

    def occupancy(self, row: int) -> Floats:
        """Each state's expected steps (K,), in a runner's last iteration."""
        return self.thetas[row, -self.course.like.n_states :]

    def ranked(self) -> Ints:
        """The runners that have not collapsed, best first."""
        order = np.argsort(-self.records[:, SCORE], kind="stable")
        return np.compress(self.records[order, STATUS] != COLLAPSED, order)

    def advance(self, chosen: Ints, pace: Pace) -> None:
        """Run those `chosen`, in calls short enough for Ctrl-C. `tol` follows small weights."""
        small, tol = self.course.small, pace.tol * self.course.corpus.size().unit
        stride = max(8, CALL_WORK // small.work) if small else pace.n_iter
        for done in range(0, pace.n_iter, stride):
            if done and not len(chosen := chosen[self.records[chosen, STATUS] == RUNNING]):
                break
            self.course.climb(
                self.thetas, self.records, chosen, min(stride, pace.n_iter - done), tol
            )
