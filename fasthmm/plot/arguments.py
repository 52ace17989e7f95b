"""The model and the column that a plot is asked for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasthmm.fitting.result import Fit
from fasthmm.model.hmm import HMM


def model_of(model: Any) -> HMM:
    """The `HMM` itself, a `Fit`'s, or an estimator's."""
    if isinstance(model, Fit):
        return model.model
    if isinstance(model, HMM):
        return model
    if not hasattr(model, "n_components"):
        raise TypeError(f"model must be a Fit, an HMM or an estimator, not {type(model).__name__}")
    return HMM.from_estimator(model)


def column_of(column: Any, names: Sequence[str] | None, n_columns: int) -> tuple[int, str]:
    """The place of a column that is given by name or place, by default the first; and its label."""
    if column is not None and names and str(column) in names:
        column = names.index(str(column))
    place = 0 if column is None else column
    if not isinstance(place, int | np.integer) or not 0 <= place < n_columns:
        known = f"one of {', '.join(map(repr, names[:20]))}, or " if names else ""
        raise ValueError(f"column must be {known}from 0 to {n_columns - 1}, not {column!r}")
    unnamed = "observation" if n_columns == 1 else f"column {place}"
    return int(place), names[int(place)] if names else unnamed
