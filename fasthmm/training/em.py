"""The one EM loop, and restarts of it."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from fasthmm.emissions.family import Statistics
from fasthmm.training.monitor import ConvergenceMonitor

Fitted = TypeVar("Fitted")


@contextlib.contextmanager
def _progress(n_iter: int, shown: bool) -> Iterator[Callable[[], None]]:
    if not shown:
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("EM", total=n_iter)
        yield lambda: bar.advance(task)


def run_em(
    e_step: Callable[[], Statistics],
    m_step: Callable[[Statistics], None],
    monitor: ConvergenceMonitor,
    n_iter: int,
    unit: float = 1.0,
) -> None:
    """Alternate the two steps until `monitor` says to stop, and leave the reason in it.

    The monitor's `tol` counts in the weight `unit`.
    """
    monitor._reset()
    tol = monitor.tol
    monitor.tol = tol * unit
    try:
        with _progress(n_iter, monitor.verbose) as advance:
            for _ in range(n_iter):
                statistics = e_step()
                log_prob = statistics.pop("log_prob")
                with np.errstate(under="ignore"):
                    m_step(statistics)
                monitor.report(log_prob)
                advance()
                if monitor.converged:
                    break
    except BaseException as error:
        monitor.stop_reason = "error" if isinstance(error, Exception) else "interrupted"
        raise
    finally:
        monitor.tol = tol
    early = monitor.iter < min(n_iter, monitor.n_iter)
    history = monitor.history
    settled = len(history) > 1 and history[-1] - history[-2] < tol * unit
    monitor.stop_reason = "tol" if early or settled else "n_iter"


def best_start(
    n_starts: int, attempt: Callable[[int], tuple[float, Fitted]], keep: Callable[[Fitted], None]
) -> list[float]:
    """Run ``attempt(index)`` for each start, `keep` the best result, and return every score.

    A start that fails with a ValueError scores -inf; if all do, the first error is raised. The best
    result so far is kept even when the run is interrupted.
    """
    scores: list[float] = []
    errors: list[ValueError] = []
    best: list[Fitted] = []
    try:
        for index in range(n_starts):
            try:
                score, fitted = attempt(index)
            except ValueError as error:
                errors.append(error)
                scores.append(-math.inf)
                continue
            if not best or score > max(scores):
                best[:] = [fitted]
            scores.append(score)
    finally:
        for fitted in best:
            keep(fitted)
    if not best:
        raise errors[0]
    return scores
