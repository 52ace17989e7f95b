"""What `accelerate` replaces in hmmlearn: its compiled module, and the Python around each call."""

import contextlib
import threading
import weakref
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints, frozen
from fasthmm.backend import batches, hmmc
from fasthmm.kernels.recursions.counts import normalise_rows
from fasthmm.kernels.recursions.scans import first_bad_row

#: The releases whose own tests are run on these replacements.
TESTED_VERSIONS = ("0.3.3",)

# Well within what hmmlearn allows, in float32 too.
_SURE_SLACK = 1e-6


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.split: Callable[[], _Split | None] = lambda: None


_this_thread = _ThisThread()


def _scaled_posteriors(_: Any, fwdlattice: Floats, bwdlattice: Floats) -> Floats:
    posteriors = np.ascontiguousarray(fwdlattice * bwdlattice, float)
    normalise_rows(posteriors, posteriors)
    return posteriors


def _log_posteriors(_: Any, fwdlattice: Floats, bwdlattice: Floats) -> Floats:
    return hmmc.shares(fwdlattice + bwdlattice)


def _sums_to_1(model: Any, name: str) -> None:
    """Pass what is surely right. hmmlearn's check is a third of a call on one short sequence."""
    rows = np.atleast_2d(getattr(model, name))
    if rows.ndim > 2 or first_bad_row(frozen(rows, np.float64), _SURE_SLACK, False) >= 0:
        raise batches.DeclinedError


def _tried_first(owner: type, name: str, ours: Callable[..., Any]) -> tuple[type, str, Any]:
    """The replacement of a method by one that calls it only if `ours` declines."""
    theirs = getattr(owner, name)

    def method(*arguments: Any, **options: Any) -> Any:
        with contextlib.suppress(batches.DeclinedError):
            return ours(*arguments, **options)
        return theirs(*arguments, **options)

    return owner, name, method


class _Split(list[Array]):
    """The sequences that a loop of hmmlearn's is going through, with any paths found for them.

    The loop of `decode` lies in a public method, of which callers and subclasses hold copies. So it
    stays, and its first sequence sets off the batch that answers for them all.
    """

    def __init__(self, X: Array, lengths: Any) -> None:
        super().__init__(batches.sequences(X, lengths))
        self.X, self.lengths = X, lengths
        self.answers: dict[int, tuple[float, Ints]] = {}
        _this_thread.split = weakref.ref(self)


def _decode_viterbi(model: Any, X: Array) -> tuple[float, Ints]:
    if split := _this_thread.split():
        if X is split[0] and batches.pays(model, split.X, split.lengths):
            with contextlib.suppress(batches.DeclinedError):
                paths = batches.best_paths(model, split.X, split.lengths)
                split.answers = dict(zip(map(id, split), paths, strict=True))
        if answer := split.answers.pop(id(X), None):
            return answer
    logs = model._compute_log_likelihood(X)
    return hmmc.viterbi(model.startprob_, model.transmat_, logs)


def is_in_place() -> bool:
    """Whether hmmlearn has the `replacements` now."""
    return import_module("hmmlearn.base")._hmmc is hmmc


def replacements() -> list[tuple[Any, str, Any]]:
    """Each module or class, the name of its attribute, and what to put there."""
    base = import_module("hmmlearn.base")
    root = base._AbstractHMM
    return [
        (base, "_hmmc", hmmc),
        (base._utils, "split_X_lengths", _Split),
        (root, "_decode_viterbi", _decode_viterbi),
        (root, "_compute_posteriors_scaling", _scaled_posteriors),
        (root, "_compute_posteriors_log", _log_posteriors),
        _tried_first(base.BaseHMM, "_check_sum_1", _sums_to_1),
        _tried_first(root, "_check_sum_1", _sums_to_1),
        _tried_first(root, "_score_scaling", batches.score),
        _tried_first(root, "_score_log", batches.score),
        _tried_first(root, "_do_estep", batches.e_step),
    ]
