"""A process that does jobs with one version of fasthmm."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean

from benchmarks.contenders import Contender
from benchmarks.jobs.job import Answer, Call, Job, resources, silence_libraries
from benchmarks.measure import cpu_seconds, once, repeat

_SAMPLE_SECONDS = 0.004

_prepared: list[Call] = []


def start(tree: Path) -> ProcessPoolExecutor:
    """Start an interpreter that imports the fasthmm in `tree`, for the functions below."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _adopt, (str(tree),))


def _adopt(tree: str) -> None:
    sys.path.insert(0, tree)
    import fasthmm

    if not Path(fasthmm.__file__).is_relative_to(tree):
        raise ImportError(f"{fasthmm.__file__} was imported in place of the one in {tree}")
    silence_libraries()


def warm_up(job: Job, who: Contender) -> tuple[float, Answer | None, float]:
    """Prepare the job and do it once; return that call's cost, its answer and their tolerance."""
    _prepared.append(call := job(who))
    cost, result = once(call, cpu_seconds)
    return cost, call.answer(result), call.tolerance


def sample(who: Contender) -> float:
    """Return the cost of one call of the prepared job."""
    return mean(repeat(_prepared[0], who, _SAMPLE_SECONDS, cpu_seconds))


def finish() -> None:
    _prepared.clear()
    resources.close()
