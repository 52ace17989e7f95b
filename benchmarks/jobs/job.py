"""What all jobs have in common."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from benchmarks.contenders import Contender

Answer: TypeAlias = Mapping[str, Any]
Job: TypeAlias = Callable[[Contender], "Call"]

# The files and clusters of the cell that is being measured; closed when it ends.
resources = ExitStack()


class NoDataError(Exception):
    """The job needs a corpus that is not here, so its cell is skipped."""


class Call(NamedTuple):
    """One contender's way to do a job, with its inputs ready.

    Attributes
    ----------
    run : callable
        The public call, which is timed.
    answer : callable
        Turns its result into named arrays that other contenders' must equal within `tolerance`,
        or checks it itself and returns None. Not timed.
    size : int
        What a measurement is divided by: the steps or tokens of a call.
    reset : callable
        Runs before every call. Not timed.
    figure : callable, optional
        Reads the measurement from the result, where that is not the call's duration.
    same_as : Job, optional
        The job that was really done, where the contender needs other inputs.
    remote : bool
        Whether a cluster does the work, so that this process's CPU time says nothing.
    """

    run: Callable[[], Any]
    answer: Callable[[Any], Answer | None] = lambda _: None
    size: int = 1
    tolerance: float = 1e-8
    reset: Callable[[], Any] = lambda: None
    figure: Callable[[Any], float] | None = None
    same_as: Job | None = None
    remote: bool = False


@contextmanager
def one_core() -> Iterator[None]:
    """Pin this thread, and those that it starts, to one core, where the system can."""
    with ExitStack() as stack:
        if hasattr(os, "sched_setaffinity"):
            stack.callback(os.sched_setaffinity, 0, allowed := os.sched_getaffinity(0))
            os.sched_setaffinity(0, {max(allowed)})
        yield


def silence_libraries() -> None:
    """Drop warnings, and the line that hmmlearn logs for every short fit."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)


def child(start_method: str = "spawn") -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context(start_method), silence_libraries)


def scratch_folder() -> Path:
    return Path(resources.enter_context(TemporaryDirectory()))


def expect(known: Any) -> Callable[[Any], None]:
    """Return the check of a job whose result is known in advance."""
    return lambda result: np.testing.assert_equal(result, known)


def disagreement(answer: Answer, reference: Answer, tolerance: float) -> str | None:
    """Describe the first part that two answers share and differ in, relative to its scale."""
    shared = sorted(answer.keys() & reference.keys())
    if not shared:
        return f"{sorted(answer)} has no part in common with {sorted(reference)}"
    for name in shared:
        given, expected = np.ravel(answer[name]), np.ravel(reference[name])
        if given.shape != expected.shape:
            return f"{name} has {given.size} values, not {expected.size}"
        error = abs(given - expected).max()
        if not error <= tolerance * abs(expected).max():
            return f"{name} is off by {error:.3g}"
    return None
