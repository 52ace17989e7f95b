"""The EM loop that a monitor stops."""

import contextlib
import math
from collections.abc import Callable, Iterator

from fasthmm.display.progress import progress_bar
from fasthmm.inference import checks
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus
from fasthmm.training.monitor import ConvergenceMonitor
from fasthmm.training.stepper import Stepper
from fasthmm.training.steps import Allowance, Priors, Step

_NO_BAR = contextlib.nullcontext(lambda: None)


def iterate(
    model: HMM,
    step: Callable[[HMM, Allowance], Step],
    monitor: ConvergenceMonitor,
    n_iter: int,
    unit: float,
) -> Iterator[Step]:
    """Yield each step from `model` until `monitor` says to stop, and leave the reason in it.

    The monitor's `tol` counts in the weight `unit`.
    """
    monitor._reset()
    tol, n_done, score = monitor.tol, 0, math.nan
    monitor.tol = tol * unit
    bar = progress_bar("EM", n_iter, True) if monitor.verbose else _NO_BAR
    try:
        with bar as advance:
            while n_done < n_iter:
                end = min(n_iter, monitor.n_iter) if n_done < monitor.n_iter else n_iter
                yield (done := step(model, Allowance(int(end - n_done), float(monitor.tol), score)))
                model, n_done = done.model, n_done + len(done.scores)
                for score in done.scores:
                    monitor.report(score)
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


def run_em(
    model: HMM, corpus: Corpus, n_iter: int, tol: float, n_jobs: int | None
) -> tuple[Step | None, ConvergenceMonitor]:
    """Run EM with no prior. Return the last iteration, if there was one, and the record of all."""
    n_iter, last = checks.count_argument("n_iter", n_iter, 0), None
    monitor = ConvergenceMonitor(checks.real_argument("tol", tol), n_iter, verbose=False)
    step = Stepper(corpus, Priors(), n_jobs)
    for last in iterate(model, step, monitor, n_iter, corpus.size().unit):  # noqa: B007
        pass
    return last, monitor
