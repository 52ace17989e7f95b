"""What takes a process of its own to measure: start-up and peak memory."""

import json
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import OURS, Contender
from benchmarks.jobs.corpora import write_text
from benchmarks.jobs.estimators import method
from benchmarks.jobs.job import Call, expect, scratch_folder
from benchmarks.jobs.models import Data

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
# A child's peak starts from its parent's size, so a small process stands in between.
_RESIDENT_PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024))
"""
_WARM_UP_STEPS = 5000


def _python(code: str, *arguments: str, cold: bool = False) -> Any:
    """Run code in a new interpreter that finds this process's fasthmm; return what it prints."""
    homes = [str(Path(find_spec(name).origin).parents[1]) for name in ("fasthmm", "benchmarks")]
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(homes), "PYTHONWARNINGS": "ignore"}
    with tempfile.TemporaryDirectory() as folder:
        if cold:
            variables["NUMBA_CACHE_DIR"] = folder
        command = [sys.executable, "-c", code, *arguments]
        return json.loads(subprocess.check_output(command, cwd=folder, env=variables))


def start_up(interface: str, who: Contender, cold: bool = False) -> Call:
    """Run a whole process that imports a library and decodes three steps."""
    function = interface == "viterbi" and who == OURS
    code = _MODEL + (_FUNCTION if function else _ESTIMATOR.format(library=who.library))
    return Call(lambda: _python(code, cold=cold), expect([1, 0, 0]))


def _tracing(*request: Any) -> str:
    return f"from {__name__} import trace; trace({pickle.dumps(request)!r})"


def trace(request: bytes) -> None:
    """Call a method in the child process, and print what it allocated."""
    logging.disable(logging.WARNING)
    operation, data, who = pickle.loads(request)
    # Importing and compiling allocate too, so a small call gets that over with.
    method(operation, data._replace(n_steps=_WARM_UP_STEPS), who).run()
    call = method(operation, data, who)
    tracemalloc.start()
    result = call.run()
    _, peak = tracemalloc.get_traced_memory()
    totals = {name: float(np.sum(part)) for name, part in call.answer(result).items()}
    print(json.dumps({"bytes": peak, "answer": totals}))


def allocated(operation: str, data: Data, who: Contender) -> Call:
    """Find the most that one call holds at once, with its result, in a process with no history."""
    code = _tracing(operation, data, who)
    return Call(lambda: _python(code), itemgetter("answer"), figure=itemgetter("bytes"))


def _resident(*arguments: str) -> Call:
    def run() -> int:
        return _python(_RESIDENT_PEAK, *arguments)

    # The run before leaves the kernels in the cache: compiling them would count in the peak.
    return Call(run, reset=run, figure=float)


def resident_in_method(operation: str, data: Data, who: Contender) -> Call:
    """Find the peak of a whole process that calls a method, with its input and its result."""
    return _resident("-c", _tracing(operation, data, who))


def resident_in_command(corpus: str, n_tokens: int, who: Contender) -> Call:
    """Find the peak of ``fasthmm tag``, with the built-in model and two threads."""
    source = scratch_folder() / "input.tokens"
    write_text(source, corpus, "tokens", n_tokens)
    return _resident("-m", "fasthmm", "tag", str(source), "--jobs", "2")
