"""A banded model against the same model with no zeros."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.jobs.estimators import method_call
from benchmarks.jobs.job import Call, Job
from benchmarks.jobs.models import Problem

# Fills the zeros, yet moves no answer by more than the tolerance.
_FILL = 1e-40
_N_SYMBOLS = 16


@dataclass(frozen=True)
class Banded(Job):
    """A ring of states, each of which stays or moves one or two ahead."""

    operation: str
    n_states: int
    n_steps: int

    @property
    def size(self) -> int:
        return self.n_steps

    def _band(self) -> Any:
        k = self.n_states
        odds = np.random.default_rng(0).dirichlet([5, 5, 5], size=k)
        ahead = (np.arange(k)[:, None] + np.arange(3)) % k
        return sparse.csr_array((odds.ravel(), ahead.ravel(), 3 * np.arange(k + 1)))

    def _call(self, transmat: Any) -> Call:
        from fasthmm import hmm

        k, rng = self.n_states, np.random.default_rng(1)
        parameters = {
            "startprob_": np.full(k, 1 / k),
            "transmat_": transmat,
            "emissionprob_": rng.dirichlet(np.full(_N_SYMBOLS, 20), size=k),
        }
        X = rng.integers(_N_SYMBOLS, size=(self.n_steps, 1))
        task = Problem(
            "CategoricalHMM", {"n_components": k, "n_features": _N_SYMBOLS}, parameters, X, None
        )
        call = method_call(task, self.operation, 1, hmm, n_jobs=1)
        if self.operation != "fit":
            return call
        return Call(call.run, lambda model: {"stays": model.transmat_.diagonal()})

    def fasthmm(self) -> Call:
        return self._call(self._band())

    def dense(self) -> Call:
        return self._call(self._band().toarray() + _FILL)
