"""Warnings about fits that are valid but probably not what was wanted."""

import warnings
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.errors import FitWarning

_SAME = 1e-6
_CALLER_OF_FIT = 5


def _twins(signatures: Floats) -> list[tuple[int, int]]:
    """Pairs of states whose rows agree. Sorting by a projection makes such rows neighbours."""
    direction = np.cos(np.arange(signatures.shape[1]))
    order = np.argsort(np.einsum("km,m->k", signatures, direction), kind="stable")
    # Most neighbours already differ in their first few numbers.
    close = abs(np.diff(signatures[order, :8], axis=0)).max(axis=1) < _SAME
    pairs = (sorted(order[i : i + 2].tolist()) for i in np.flatnonzero(close))
    return [(i, j) for i, j in pairs if abs(signatures[i] - signatures[j]).max() < _SAME]


def warn_of_identical_states(signatures: Floats, transmat: Any, emissions_learned: bool) -> None:
    """Warn of two states that emit alike, unless that was imposed and they move differently."""
    for i, j in _twins(signatures):
        if emissions_learned or abs(transmat[[i]] - transmat[[j]]).max() < _SAME:
            warnings.warn(
                f"EM stopped with states {i} and {j} identical, and it cannot pull equal states "
                "apart. Start them from different parameters, use n_init, or use fewer states.",
                FitWarning,
                stacklevel=_CALLER_OF_FIT,
            )
            return


def warn_of_collapsed_start(before: Floats, after: Floats) -> None:
    """Warn if a start distribution that was learned from one sequence became certain."""
    if after.max() > 0.999 and np.count_nonzero(before) > 1:
        warnings.warn(
            f"startprob_ was learned from one sequence and has collapsed onto state "
            f"{after.argmax()}, so new data that begins elsewhere will score badly. Pass several "
            "sequences with lengths, set startprob_prior above 1, or take 's' out of params and "
            "init_params and set startprob_ yourself.",
            FitWarning,
            stacklevel=_CALLER_OF_FIT,
        )
