"""What takes a process of its own to measure: start-up and peak memory."""

import json
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.jobs.estimators import Method
from benchmarks.jobs.job import Call, Job

_MODEL = """
import numpy as np
start, moves = np.array([0.6, 0.4]), np.array([[0.7, 0.3], [0.4, 0.6]])
emissions, X = np.array([[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]), np.array([[0], [1], [2]])
"""
_FUNCTION = """
import fasthmm
print(fasthmm.viterbi(start, moves, np.log(emissions.T[X[:, 0]]))[1].tolist())
"""
_ESTIMATOR = """
from {library} import hmm
model = hmm.CategoricalHMM(2)
model.startprob_, model.transmat_, model.emissionprob_ = start, moves, emissions
print(model.decode(X)[1].tolist())
"""


def _python(code: str, cold: bool = False) -> Any:
    """Run code in a new interpreter that finds this process's fasthmm; return what it prints."""
    homes = [Path(find_spec(name).origin).parents[1] for name in ("fasthmm", "benchmarks")]
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, homes))}
        if cold:
            variables["NUMBA_CACHE_DIR"] = folder
        output = subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=variables)
    return json.loads(output)


@dataclass(frozen=True)
class StartUp(Job):
    """A whole process that imports a library and decodes three steps."""

    estimator: bool
    cold: bool = False

    @property
    def repeatable(self) -> bool:
        return not self.cold

    def _call(self, code: str) -> Call:
        def check(path: list[int]) -> None:
            if path != [1, 0, 0]:
                raise AssertionError(f"wrong path: {path}")

        return Call(lambda: _python(_MODEL + code, self.cold), check)

    def fasthmm(self) -> Call:
        return self._call(_ESTIMATOR.format(library="fasthmm") if self.estimator else _FUNCTION)

    def hmmlearn(self, mode: str) -> Call:
        return self._call(_ESTIMATOR.format(library="hmmlearn"))


@dataclass(frozen=True)
class PeakMemory(Job):
    """The most that one call holds at once, its result included, in a process with no history."""

    method: Method
    unit = "B"

    def _call(self, library: str, *arguments: str) -> Call:
        request = pickle.dumps((self.method, library, arguments))
        code = f"from {__name__} import print_peak; print_peak({request!r})"
        return Call(lambda: _python(code), lambda result: result["answer"])

    def fasthmm(self) -> Call:
        return self._call("fasthmm")

    def hmmlearn(self, mode: str) -> Call:
        return self._call("hmmlearn", mode)


def print_peak(request: bytes) -> None:
    """Serve `PeakMemory` in the child process."""
    logging.disable(logging.WARNING)
    method, library, arguments = pickle.loads(request)
    # Importing and compiling allocate too, so a small call gets that over with.
    getattr(replace(method, data=replace(method.data, n_steps=5000)), library)(*arguments).run()
    call = getattr(method, library)(*arguments)
    tracemalloc.start()
    result = call.run()
    _, peak = tracemalloc.get_traced_memory()
    totals = {name: float(np.sum(part)) for name, part in call.answer(result).items()}
    print(json.dumps({"bytes": peak, "answer": totals}))
