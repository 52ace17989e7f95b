"""Number the distinct values of a column, in the order of their first appearance."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools, Ints

# On fewer rows, calling a frame's library costs more than it saves.
_MANY_ROWS = 2000


class Numbering(NamedTuple):
    """Each value's place, in `codes`, among the distinct ones that were `found`."""

    codes: Ints
    found: list[Any]

    def absent(self) -> Bools:
        """Which of `found` stand for a missing value."""
        return np.array([not isinstance(v, str) and _is_missing(v) for v in self.found], bool)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def numbered(values: Array) -> Numbering:
    """Number an array of any dtype. The codes have its shape."""
    if values.dtype.kind == "M":  # NumPy would give nanoseconds as integers
        values = values.astype("datetime64[us]")
    flat = values.ravel()
    codes, found = _of_numbers(flat) if flat.dtype.kind in "biuf" else of_items(flat.tolist())
    return Numbering(codes.reshape(values.shape), found)


def of_items(items: Iterable[Any]) -> Numbering:
    """Number anything hashable."""
    index: dict[Any, int] = defaultdict(itertools.count().__next__)
    return Numbering(np.fromiter(map(index.__getitem__, items), np.int64), list(index))


def _of_numbers(values: Array) -> Numbering:
    n = len(values)
    if type(values) is np.ndarray and values.dtype.kind in "iu" and n and _are_places(values):
        slots, firsts = values, np.full(n, n)
        np.minimum.at(firsts, slots, np.arange(n))
    else:
        _, firsts, slots = np.unique(values, return_index=True, return_inverse=True)
    used = np.flatnonzero(firsts < n)
    order, ranks = used[np.argsort(firsts[used])], np.empty(len(firsts), np.int64)
    ranks[order] = np.arange(len(order))
    return Numbering(ranks[slots], values[firsts[order]].tolist())


def _are_places(values: Array) -> bool:
    """Whether the integers can index a table of their own length, which spares a sort."""
    return bool(values.min() >= 0 and int(values.max()) < len(values))


def of_text(series: Any) -> Numbering | None:
    """Number a long narwhals Series of text in its own library; None for any other Series.

    That makes a Python string for each distinct value, and not for each row.
    """
    import narwhals as nw

    if len(series) < _MANY_ROWS or not isinstance(
        series.dtype, nw.String | nw.Categorical | nw.Enum
    ):
        return None
    if series.implementation.is_pandas():
        codes, distinct = series.to_native().factorize(use_na_sentinel=False)
        found = distinct.tolist()
    elif series.implementation.is_polars():
        text = series.cast(nw.String).to_native()
        distinct = text.unique(maintain_order=True)
        codes, found = text.replace_strict(distinct, np.arange(len(distinct))), distinct.to_list()
    else:
        return None
    # pandas' categories may be numbers.
    has_text = any(isinstance(value, str) for value in found)
    return Numbering(np.asarray(codes, np.int64), found) if has_text else None
