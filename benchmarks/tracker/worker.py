"""A process that does jobs with one version of fasthmm."""

import functools
import logging
import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.cores import one_core
from benchmarks.jobs.job import Call, Job

_SAMPLE_SECONDS = 0.004


class Worker(ProcessPoolExecutor):
    """One new interpreter, which imports the fasthmm that lies in `tree`."""

    def __init__(self, tree: Path) -> None:
        context = multiprocessing.get_context("spawn")
        super().__init__(1, context, initializer=_adopt, initargs=(str(tree),))

    def warm_up(self, job: Job) -> Future[tuple[float, Any]]:
        """Start to prepare and do the job once; yields that call's cost and its answer."""
        return self.submit(_warm_up, job)

    def sample(self, job: Job) -> float:
        """Return the CPU seconds of one call."""
        return self.submit(_sample, job).result()


def _adopt(tree: str) -> None:
    sys.path.insert(0, tree)
    import fasthmm

    if not Path(fasthmm.__file__).is_relative_to(tree):
        raise ImportError(f"{fasthmm.__file__} was imported in place of the one in {tree}")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)


def _cpu_seconds() -> float:
    """Count this process and its children, but not the time that other programs take from them."""
    if sys.platform == "win32":  # its CPU clock is coarse, and leaves children out
        return time.perf_counter()
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


@functools.lru_cache(maxsize=1)
def _prepared(job: Job) -> Call:
    return job.fasthmm()


def _warm_up(job: Job) -> tuple[float, Any]:
    call, start = _prepared(job), _cpu_seconds()
    result = call.run()
    cost = result["bytes"] if job.unit == "B" else _cpu_seconds() - start
    return cost, call.answer(result)


def _sample(job: Job) -> float:
    run = _prepared(job).run
    # Both versions use the same core, since cores differ in clock and in neighbours.
    with one_core():
        calls, start = 0, _cpu_seconds()
        while (spent := _cpu_seconds() - start) < _SAMPLE_SECONDS:
            run()
            calls += 1
    return spent / calls
