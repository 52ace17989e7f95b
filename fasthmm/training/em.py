"""The one EM loop, and `improve`, which runs it on a model."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from fasthmm.errors import FitWarning
from fasthmm.inference import checks
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus, LocalCorpus
from fasthmm.training.monitor import ConvergenceMonitor
from fasthmm.training.stepper import Stepper
from fasthmm.training.steps import Allowance, Priors, Step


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
    try:
        with _progress(n_iter, monitor.verbose) as advance:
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


def improve(
    model: HMM,
    X: Any,
    lengths: Any = None,
    *,
    states: Any = None,
    sample_weight: Any = None,
    n_iter: int = 1000,
    tol: float = 1e-4,
    n_jobs: int | None = None,
) -> HMM:
    """Climb from `model` to a maximum of the likelihood, by EM. Zeros stay zeros.

    Parameters
    ----------
    model : HMM
    X, lengths, states, sample_weight, n_jobs
        As for `HMM.score`.
    n_iter : int
        The most iterations.
    tol : float
        Stop when an iteration gains less log-likelihood than this.

    Returns
    -------
    HMM
        A new model, whose `columns` are those of `X` if it is a data frame and `model` had none.
    """
    shard = model._reader(X, lengths, states, sample_weight)
    corpus = LocalCorpus(shard)
    corpus.refuse_weightless()
    last, _ = run_em(model.unchecked(columns=shard.columns), corpus, n_iter, tol, n_jobs)
    if last and last.note:
        warnings.warn(last.note, FitWarning, stacklevel=2)
    return HMM(**last.model.parameters) if last else model
