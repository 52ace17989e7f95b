"""What `accelerate` replaces in hmmlearn: its compiled module, and the Python around each call."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, frozen
from fasthmm.backend import batches, hmmc
from fasthmm.kernels.recursions.counts import normalise_rows
from fasthmm.kernels.recursions.scans import first_bad_row

#: The releases whose own tests are run on these replacements.
TESTED_VERSIONS = ("0.3.3",)

# Well within what hmmlearn allows, in float32 too.
_SURE_SLACK = 1e-6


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

    @functools.wraps(theirs)
    def method(*arguments: Any, **options: Any) -> Any:
        with contextlib.suppress(batches.DeclinedError):
            return ours(*arguments, **options)
        return theirs(*arguments, **options)

    return owner, name, method


def _decoders(cls: Any) -> Iterator[type]:
    """The classes from `cls` down that hold hmmlearn's `decode`, as each categorical one does."""
    if "decode" in vars(cls) and not batches.overrides(cls, "decode"):
        yield cls
    for subclass in cls.__subclasses__():
        yield from _decoders(subclass)


def replacements() -> list[tuple[Any, str, Any]]:
    """Each module or class, the name of its attribute, and what to put there."""
    base, *_ = [import_module(f"hmmlearn.{name}") for name in ("base", "hmm", "vhmm")]
    root = base._AbstractHMM
    return [
        (base, "_hmmc", hmmc),
        (base._utils, "split_X_lengths", batches.sequences),
        (root, "_compute_posteriors_scaling", _scaled_posteriors),
        (root, "_compute_posteriors_log", _log_posteriors),
        _tried_first(base.BaseHMM, "_check_sum_1", _sums_to_1),
        _tried_first(root, "_check_sum_1", _sums_to_1),
        _tried_first(root, "_score_scaling", batches.score),
        _tried_first(root, "_score_log", batches.score),
        _tried_first(root, "_do_estep", batches.e_step),
        *(
            _tried_first(owner, "decode", batches.decode)
            for owner in dict.fromkeys(_decoders(root))
        ),
    ]
