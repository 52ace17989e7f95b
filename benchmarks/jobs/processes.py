"""What takes a process of its own to measure: start-up and peak memory."""

import os
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from typing import Any

from benchmarks.contenders import OURS, Contender
from benchmarks.jobs.corpora import write_text
from benchmarks.jobs.estimators import method
from benchmarks.jobs.job import Answer, Call, child, expect, scratch_folder
from benchmarks.jobs.models import Data

_MODEL = """import numpy as np
start, moves = np.array([0.6, 0.4]), np.array([[0.7, 0.3], [0.4, 0.6]])
emissions, X = np.array([[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]), np.array([[0], [1], [2]])
"""
_FUNCTION = "import fasthmm; print(fasthmm.viterbi(start, moves, np.log(emissions.T[X[:, 0]]))[1])"
_ESTIMATOR = """from {} import hmm
model = hmm.CategoricalHMM(2)
model.startprob_, model.transmat_, model.emissionprob_ = start, moves, emissions
print(model.decode(X)[1])"""
_FIT = """import sys, numpy as np, fasthmm
counts = np.loadtxt(sys.argv[1], int, delimiter=",", skiprows=1)[:, 1]
print(round(fasthmm.fit(counts, 3, fasthmm.emissions.Poisson()).log_likelihood, 2))"""
_EARTHQUAKES = Path(__file__).resolve().parents[2] / "examples" / "earthquakes.csv"


def _python(*arguments: str, cold: bool = False, output: int = subprocess.PIPE) -> str:
    """Run a new interpreter that finds this process's fasthmm; return what it prints."""
    home = Path(find_spec("fasthmm").origin).parents[1]
    env = os.environ | ({"NUMBA_CACHE_DIR": str(scratch_folder())} if cold else {})
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=home, env=env, stdout=output, text=True, check=True).stdout


def start_up(interface: str, who: Contender, cold: bool = False) -> Call:
    """Run a whole process that imports a library and decodes three steps."""
    code = _FUNCTION if interface == "viterbi" and who == OURS else _ESTIMATOR.format(who.library)
    return Call(partial(_python, "-c", _MODEL + code, cold=cold), expect("[1 0 0]\n"))


def _in_child(start_method: str, *task: Any) -> Any:
    with child(start_method) as pool:
        return pool.submit(*task).result()


def _trace(operation: str, data: Data, who: Contender) -> tuple[int, Answer]:
    # Importing and compiling allocate too, so a small call gets that over with.
    method(operation, data._replace(n_steps=5000), who).run()
    call = method(operation, data, who)
    tracemalloc.start()
    result = call.run()
    return tracemalloc.get_traced_memory()[1], call.answer(result)


def allocated(operation: str, data: Data, who: Contender) -> Call:
    """Find the most that one call holds at once, with its result, in a process with no history."""
    run = partial(_in_child, "spawn", _trace, operation, data, who)
    return Call(run, itemgetter(1), figure=itemgetter(0))


def _peak_after(work: Callable[[], Any]) -> int:
    from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

    work()
    peak = max(getrusage(whose).ru_maxrss for whose in (RUSAGE_SELF, RUSAGE_CHILDREN))
    return peak * (1 if sys.platform == "darwin" else 1024)


def _resident(*work: Any, **options: Any) -> Call:
    # A child's peak starts from its parent's size, so the small fork server stands in between.
    run = partial(_in_child, "forkserver", _peak_after, partial(*work, **options))
    # The run before leaves the kernels in the cache: compiling them would count in the peak.
    return Call(run, reset=run, figure=float)


def resident_in_method(operation: str, data: Data, who: Contender) -> Call:
    """Find the peak of a whole process that calls a method, with its input and its result."""
    return _resident(_trace, operation, data, who)


def resident_in_command(corpus: str, n_tokens: int, who: Contender) -> Call:
    """Find the peak of ``fasthmm tag``, with the built-in model and two threads."""
    write_text(source := scratch_folder() / "input.tokens", corpus, "tokens", n_tokens)
    command = "-m", "fasthmm", "tag", str(source), "--jobs", "2"
    return _resident(_python, *command, output=subprocess.DEVNULL)


def one_sentence(who: Contender, cold: bool = False) -> Call:
    """Tag a sentence as a whole process, with the built-in model; the rival only imports Numba."""
    if who != OURS:
        return Call(partial(_python, "-c", "import numba"), expect(""))
    (source := scratch_folder() / "input").write_text("Time flies like an arrow.\n")
    run = partial(_python, "-m", "fasthmm", "tag", str(source), cold=cold)
    return Call(run, _check_tagged, remote=cold)


def first_fit(who: Contender) -> Call:
    """Fit the README's earthquakes in a process with no cache; the rival only imports Numba."""
    if who != OURS:
        return one_sentence(who)
    run = partial(_python, "-c", _FIT, str(_EARTHQUAKES), cold=True)
    return Call(run, expect("-329.46\n"), remote=True)


def _check_tagged(output: str) -> None:
    expect(6)(output.count("/"))
