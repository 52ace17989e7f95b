"""The estimators' methods."""

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.jobs.job import Call, Job
from benchmarks.jobs.models import Data, Problem, problem


def method_call(
    task: Problem, operation: str, n_iter: int, module: ModuleType, **options: Any
) -> Call:
    """Prepare `score`, `decode`, `predict_proba`, or `n_iter` iterations of `fit`."""
    if operation == "fit":
        return Call(
            lambda: task.model(module, n_iter=n_iter, tol=-np.inf, **options).fit(
                task.X, task.lengths
            ),
            lambda model: {
                "log-likelihood": model.monitor_.history[0],
                f"transitions after {n_iter}": model.transmat_,
            },
        )
    method = getattr(task.model(module, **options), operation)
    answers = {
        "score": lambda result: {"log-likelihood": result},
        "decode": lambda result: {"log-probability": result[0], "path": result[1]},
        "predict_proba": lambda result: {"posteriors": result},
    }
    return Call(lambda: method(task.X, task.lengths), answers[operation])


@dataclass(frozen=True)
class Method(Job):
    """One method of an estimator whose parameters are given, per step and EM iteration."""

    operation: str
    data: Data
    n_iter: int = 1

    @property
    def size(self) -> int:
        return self.data.n_steps * (self.n_iter if self.operation == "fit" else 1)

    @property
    def multiply_adds(self) -> int:
        """What the recursions need: K² a step, and three times that for EM."""
        return self.size * self.data.n_states**2 * (3 if self.operation == "fit" else 1)

    def _call(self, module: ModuleType, **options: Any) -> Call:
        return method_call(problem(self.data), self.operation, self.n_iter, module, **options)

    def fasthmm(self, n_jobs: int = 1) -> Call:
        from fasthmm import hmm

        return self._call(hmm, n_jobs=n_jobs)

    def hmmlearn(self, mode: str) -> Call:
        from hmmlearn import hmm

        if mode == "log" and self.operation == "fit" and self.n_iter > 1:
            # This mode is the slower here, and a part of the job already takes it seconds.
            once = Method("fit", replace(self.data, n_steps=self.data.n_steps // 5))
            return replace(once.hmmlearn(mode), same_as=once)
        return self._call(hmm, implementation=mode)

    def accelerated(self, mode: str) -> Call:
        from fasthmm import backend

        plain = self.hmmlearn(mode)

        def run() -> Any:
            with backend.accelerate():
                return plain.run()

        return replace(plain, run=run)

    def dynamax(self) -> Call:
        from benchmarks.jobs.dynamax import prepare

        data = replace(self.data, shape="equal") if self.data.shape == "short" else self.data
        return replace(prepare(self.operation, problem(data)), same_as=Method(self.operation, data))

    def peak(self) -> Call:
        from benchmarks.jobs.peak import prepare

        return prepare(self.multiply_adds)


@dataclass(frozen=True)
class DefaultFit(Job):
    """A whole `GaussianHMM.fit` with default settings, its k-means included."""

    data: Data
    tolerance = 1e-6

    def _call(self, module: ModuleType, **options: Any) -> Call:
        X, k = problem(self.data).X, self.data.n_states
        return Call(
            lambda: module.GaussianHMM(k, random_state=0, **options).fit(X),
            lambda model: {"means": model.means_, "iterations": model.monitor_.iter},
        )

    def fasthmm(self) -> Call:
        from fasthmm import hmm

        return self._call(hmm, n_jobs=1)

    def hmmlearn(self, mode: str) -> Call:
        from hmmlearn import hmm

        return self._call(hmm, implementation=mode)


@dataclass(frozen=True)
class OnlineStep(Job):
    """One observation: an online filter's update, against hmmlearn's `score`."""

    data: Data

    def fasthmm(self) -> Call:
        from fasthmm import hmm

        task = problem(self.data)
        model = task.model(hmm, n_jobs=1)
        stream = model.online()
        return Call(
            lambda: stream.update(task.X), lambda _: {"filtered": model.online().update(task.X)}
        )

    def hmmlearn(self, mode: str) -> Call:
        from hmmlearn import hmm

        task = problem(self.data)
        model = task.model(hmm, implementation=mode)
        return Call(
            lambda: model.score(task.X), lambda _: {"filtered": model.predict_proba(task.X)}
        )
