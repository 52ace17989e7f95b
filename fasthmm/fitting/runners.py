"""Runs of EM from several starts, which advance side by side."""

import contextlib
import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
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
from fasthmm.training.compiled import CALL_WORK, flattened, small_fit, unflattened
from fasthmm.training.corpus import Corpus, LocalCorpus
from fasthmm.training.steps import Priors, em_step

# Many short runs repay the compiled loop up to a larger lattice than one run does.
_SMALL_CELLS = 2**17
# The multiply-adds that are worth waking another thread for.
_THREAD_WORK = 2**21


class Course:
    """What the runners of one fit share: the data, the priors, and a model of the right shape."""

    def __init__(self, like: HMM, corpus: Corpus, priors: Priors, n_jobs: int | None) -> None:
        self.like, self.corpus, self.priors = like, corpus, priors
        self.n_threads = thread_count(n_jobs)
        self.small = small_fit(like, corpus, priors, _SMALL_CELLS)
        self.theta = flattened(like, like, like.start)
        #: Why the general iteration last failed.
        self.error: ValueError | None = None

    def model(self, theta: Floats) -> HMM:
        """The model that a runner has reached."""
        return unflattened(theta, self.like)

    def _iteration(self, n_jobs: int, theta: Floats) -> float:
        """What `em_iteration` does, for any model and data."""
        stop_if_abandoned()
        n_states = self.like.n_states
        end = n_states + self.like.transitions.size
        if self.priors.stationary and theta[n_states:end].min() >= 0:
            stationary(theta[n_states:end].reshape(n_states, -1), theta[:n_states])
        if not theta[:end].min() >= 0:
            return -math.inf
        try:
            with np.errstate(all="ignore"):
                step = em_step(self.model(theta), self.corpus, self.priors, n_jobs)
            if step.note:
                raise ValueError(step.note)
        except ValueError as error:
            self.error = error
            return -math.inf
        theta[:] = flattened(step.model, self.like, step.occupancy)
        return step.scores[0]

    def climb(self, thetas: Floats, records: Floats, chosen: Ints, n_iter: int, tol: float) -> None:
        """Advance the `chosen` runners by up to `n_iter` iterations; see `climbing`."""
        work = self.small.work * n_iter * len(chosen) if self.small else _THREAD_WORK
        n_threads = min(self.n_threads, len(chosen)) if work >= _THREAD_WORK else 1
        n_jobs, size = (
            self.n_threads // max(1, n_threads),
            1 if n_threads > 1 or work > CALL_WORK else len(chosen),
        )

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
        shard, family, n_states = self.corpus.shard, self.like.emissions, self.like.n_states
        thetas = np.repeat([self.theta], len(guesses), axis=0)
        if "transitions" not in self.priors.fixed:
            starts.start_chains(guesses, shard.bounds, n_states, thetas)
        # A count or a symbol that a state has not seen would stay impossible in it.
        doubt = 0.05 if family.discrete else 0.0
        if self.small:
            starts.start_emissions(*self.small.kind)(self.small.problem, guesses, doubt, thetas)
            return thetas
        posteriors = np.empty((guesses.shape[1], n_states))
        for theta, guess in zip(thetas, guesses, strict=True):
            starts.spread_guess(guess, shard.bounds, shard.weights, doubt, n_states, posteriors)
            with contextlib.suppress(ValueError), np.errstate(all="ignore"):
                values = family.started(shard.data.array(), posteriors, generator).flat()
                theta[-n_states - len(values) : -n_states] = values
        return thetas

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

    def ranked(self) -> Ints:
        """The runners that have not collapsed, best first."""
        order = np.argsort(-self.records[:, SCORE], kind="stable")
        return np.compress(self.records[order, STATUS] != COLLAPSED, order)

    def advance(self, chosen: Ints, n_iter: int, tol: float) -> None:
        """Run those `chosen` until under `tol` is left to gain, or for `n_iter` iterations."""
        small = self.course.small
        stride = max(8, CALL_WORK // small.work) if small else n_iter
        for done in range(0, n_iter, stride):
            self.course.climb(self.thetas, self.records, chosen, min(stride, n_iter - done), tol)
            if done + stride < n_iter and not len(
                chosen := chosen[self.records[chosen, STATUS] == RUNNING]
            ):
                break
