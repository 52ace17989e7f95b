"""The columns of a data frame, matched by name to those that a model was fitted on."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def labels_of(X: Any) -> list[Any] | None:
    """The labels of a data frame's columns; None for anything else."""
    labels = getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", None)
    return None if labels is None else list(labels)


def names_of(X: Any) -> tuple[str, ...] | None:
    """The labels as text."""
    labels = labels_of(X)
    return None if labels is None else tuple(map(str, labels))


def is_numbering(names: Sequence[str]) -> bool:
    """Whether the names are the numbers from 0, which pandas gives by default."""
    return all(name == str(place) for place, name in enumerate(names))


def places_of(wanted: Sequence[str], labels: Sequence[Any]) -> list[int] | None:
    """Where each `wanted` name is among `labels`, or None if the columns go by position.

    They do if they are in order already, and if the names say nothing: those of a single column,
    or the numbers from 0 that pandas gives by default.
    """
    names = [str(label) for label in labels]
    if names == list(wanted) or len(names) == len(wanted) == 1:
        return None
    if set(names) != set(wanted) and (is_numbering(names) or is_numbering(wanted)):
        return None
    places = {name: place for place, name in enumerate(names)}
    if absent := [name for name in wanted if name not in places]:
        raise ValueError(
            f"X has no column {absent[0]!r}, which the model was fitted on; to take the columns "
            "by position, pass X.to_numpy()"
        )
    if len(places) < len(names) or len(set(wanted)) < len(wanted):
        raise ValueError("X has other columns than at the fit, and some share a name; rename them")
    return [places[name] for name in wanted]


def in_order(X: Any, wanted: Sequence[str] | None) -> Any:
    """`X`, with the `wanted` columns alone and in their order if it is a data frame or its rows."""
    if wanted and isinstance(X, list) and X and row_labels(X[0]) is not None:
        return [row_in_order(row, wanted) for row in X]
    labels = None if wanted is None else labels_of(X)
    if wanted is None or labels is None or (places := places_of(wanted, labels)) is None:
        return X
    return np.column_stack([np.asarray(X[labels[place]]) for place in places])


def row_in_order(row: Any, wanted: Sequence[str] | None) -> Any:
    """As `in_order`, for one row of a data frame: a Series or a named tuple."""
    labels = row_labels(row)
    if wanted is None or labels is None:
        return row
    if len(wanted) == 1 and (is_numbering(wanted) or wanted[0] not in map(str, labels)):
        return row  # a column, whose labels are its steps
    places, values = places_of(wanted, labels), list(row)
    return row if places is None else [values[place] for place in places]


def row_labels(row: Any) -> Any:
    """The labels of one row of a data frame; None for anything else."""
    return row.index if hasattr(row, "iloc") and row.ndim == 1 else getattr(row, "_fields", None)
