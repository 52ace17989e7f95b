"""The later stages of a search, on their own, so that other processes can compile their kernels."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np

from fasthmm.data.sequences import Sequences
from fasthmm.fitting.guesses import Guesser
from fasthmm.fitting.runners import Course, Pace, Runners
from fasthmm.fitting.task import Task
from fasthmm.inference.threads import thread_count
from fasthmm.jit.rehearsal import Rehearsal, rehearsing
from fasthmm.model.hmm import HMM, from_archive
from fasthmm.storage.archive import Archive
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.steps import Priors, training_score

# Enough values to reach the kernels that large data does.
_MOST_VALUES = 2**18


def _climb(model: HMM, shard: Sequences, priors: Priors) -> None:
    Runners.alone(Course(model, LocalCorpus(shard), priors, 1)).advance(np.array([0]), Pace(1, 0))


def _finish(model: HMM, shard: Sequences, priors: Priors) -> None:
    if model.n_states > 2:
        course = Course(model, LocalCorpus(shard), priors, 1)
        posteriors = course.posteriors(course.theta)
        Guesser(model, shard, True, np.random.default_rng(0), 1).regrouped(posteriors, model.start)
    training_score(shard, model, 1)


def _staged(stage: Callable[..., None], archive: Archive, shard: Sequences, priors: Priors) -> None:
    # An archive, unlike a pickle, never imports a user's code.
    stage(from_archive(archive, "a rehearsal"), shard, priors)


def rehearsed(task: Task, n_jobs: int | None) -> contextlib.AbstractContextManager[None]:
    """Have a search's later kernels compiled beside its first, if it may use several cores."""

    def stages() -> list[Rehearsal]:
        shard, archive = task.corpus.shard, task.model._archive()
        some = shard.first(_MOST_VALUES // shard.data.values.shape[1])
        priors = task.priors._replace(emissions=None)
        return [functools.partial(_staged, s, archive, some, priors) for s in (_climb, _finish)]

    return (
        rehearsing(stages) if task.blank and thread_count(n_jobs) > 1 else contextlib.nullcontext()
    )
