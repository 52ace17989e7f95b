"""Statistics for a family that has no shorter ones: each value, with its weight in each state."""

import functools
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints, frozen
from fasthmm.inference.scratch import zeros
from fasthmm.inference.transitions import dense_layout
from fasthmm.kernels.recursions.counts import scatter_rows

Column = tuple[Floats, Floats]


def _numbered(x: Floats) -> tuple[Floats, Ints]:
    """Values, of which the last may be NaN, and the place of each of `x` (n,) among them."""
    top = np.fmax.reduce(x, initial=0.0)
    if top < 4 * len(x) and np.fmin.reduce(x, initial=0.0) == 0:  # small counts need no sorting
        filled = np.fmin(x, top + 1)
        if ((places := filled.astype(np.int64)) == filled).all():
            return np.append(np.arange(top + 1), np.nan), places
    return np.unique(x, return_inverse=True)


def _merged(x: Floats, weights: Floats) -> Column:
    """The distinct values (m,) of `x` (n,) that have any `weights` (n, width), and their sums."""
    (values, places), width = _numbered(x), weights.shape[1]
    sums = zeros(len(values), width)
    scatter_rows(dense_layout(width))(weights, frozen(places, np.int64), sums)
    kept = sums.any(axis=1) & ~np.isnan(values)
    return values[kept], sums[kept]


class Tally:
    """Weighted values of D columns. Those of different data add up."""

    def __init__(self, blocks: tuple[list[Column], ...]) -> None:
        self._blocks = blocks

    @classmethod
    def of(cls, X: Floats, posteriors: Floats) -> "Tally":
        """The tally of `X` (n, D), which is NaN where missing, under `posteriors` (n, width)."""
        return cls(([_merged(x, posteriors) for x in X.T],))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self._blocks + other._blocks)

    def __reduce__(self) -> tuple[Any, ...]:
        # Merged, a shard's tally is far smaller on its way to the client.
        return Tally, ((self.columns,),)

    @functools.cached_property
    def columns(self) -> list[Column]:
        """For each column, its distinct values (m,) and their weights (m, width)."""
        if len(self._blocks) == 1:
            return self._blocks[0]
        by_column = (zip(*parts, strict=True) for parts in zip(*self._blocks, strict=True))
        return [_merged(np.concatenate(x), np.concatenate(weights)) for x, weights in by_column]
