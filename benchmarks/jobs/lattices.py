"""The log-space forward and backward lattices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.jobs.job import Call, Job
from benchmarks.jobs.models import Data, problem


@dataclass(frozen=True)
class Lattice(Job):
    """`forward` or `backward` on an (n, K) matrix of log-emissions."""

    operation: str
    data: Data
    tolerance = 1e-10

    @property
    def size(self) -> int:
        return self.data.n_steps

    def _inputs(self) -> tuple[Any, Any, Any]:
        task = problem(self.data)
        startprob, transmat, emissionprob = task.parameters.values()
        return startprob, transmat, np.log(emissionprob.T[task.X[:, 0]])

    def fasthmm(self) -> Call:
        import fasthmm

        function = getattr(fasthmm, self.operation)
        inputs = self._inputs()[self.operation == "backward" :]
        return Call(lambda: function(*inputs, n_jobs=1), lambda lattice: {"lattice": lattice})

    def hmmlearn(self, mode: str) -> Call:
        from hmmlearn import _hmmc

        function, inputs = getattr(_hmmc, f"{self.operation}_{mode}"), self._inputs()
        return Call(
            lambda: function(*inputs),
            lambda result: {"lattice": result[1] if self.operation == "forward" else result},
        )
