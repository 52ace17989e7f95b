"""Decide when EM has converged."""

import logging
import math
import sys
from collections import deque

_log = logging.getLogger(__name__)


class ConvergenceMonitor:
    """Record the log-likelihood of each EM iteration, and say when to stop.

    To stop by another rule, override `converged` and assign an instance to a model's `monitor_`.

    Parameters
    ----------
    tol : float
        Stop when an iteration gains less than this.
    n_iter : int
        Stop after this many iterations.
    verbose : bool
        Print a line for each iteration on standard error.

    Attributes
    ----------
    history : collections.deque of float
        The log-likelihood of the parameters that each iteration began with.
    iter : int
        The iterations done.
    stop_reason : {None, "tol", "n_iter", "interrupted", "error"}
        Why the last `fit` ended. "tol" stands for any rule that held before `n_iter` was reached.
    """

    __module__ = "fasthmm.base"
    _template = "{iter:10d} {log_prob:16.8f} {delta:+16.8f}"
    stop_reason: str | None = None

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol = tol
        self.n_iter = n_iter
        self.verbose = verbose
        self.history: deque[float] = deque()
        self.iter = 0

    def __repr__(self) -> str:
        fields = vars(self) | {"history": list(self.history)}
        lines = (f"    {name}={fields[name]!r},\n" for name in sorted(fields))
        return f"{type(self).__name__}(\n{''.join(lines)})"

    def _reset(self) -> None:
        self.history.clear()
        self.iter = 0
        self.stop_reason = None

    @property
    def gain(self) -> float:
        """What the last iteration added to the log-likelihood; NaN before the second."""
        return self.history[-1] - self.history[-2] if len(self.history) > 1 else math.nan

    def report(self, log_prob: float) -> None:
        """Record one iteration's log-likelihood."""
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            line = self._template.format(iter=self.iter, log_prob=log_prob, delta=self.gain)
            print(line, file=sys.stderr)
        if self.gain < -1e-8 - 1e-13 * abs(log_prob):
            _log.warning(
                "Model is not converging: the log-likelihood fell by %g at iteration %d. "
                "A prior can cause that.",
                -self.gain,
                self.iter,
            )

    @property
    def converged(self) -> bool:
        """Whether to stop now, for either reason; `stop_reason` tells them apart."""
        return bool(self.iter == self.n_iter or self.gain < self.tol)
