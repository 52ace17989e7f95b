"""Training data, as shards that are only ever reached through functions of one shard."""

import functools
import math
import operator
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.moments import Moments, Scatter
from fasthmm.inference import checks

Result = TypeVar("Result")


class Size(NamedTuple):
    """How much data there is, and the names of its columns if it has any.

    `n_counted` and the extreme weights leave out sequences that are empty or weigh nothing.
    """

    n_steps: int
    n_columns: int
    n_counted: int
    n_labelled: int
    lightest: float
    heaviest: float
    columns: tuple[str, ...] | None

    @property
    def unit(self) -> float:
        """The weight that `tol` and the default priors are measured in."""
        return min(1.0, self.heaviest)


def _size_of(shard: Sequences) -> Size:
    counted, extremes, n_labelled = shard.bounds[1:] > shard.bounds[:-1], (1.0, 1.0), 0
    if len(shard.weights):
        counted &= shard.weights > 0
        weights = shard.weights[counted]
        extremes = float(weights.min(initial=np.inf)), float(weights.max(initial=0))
    if (labels := shard.labels) is not None:
        n_labelled = sum(
            int(np.count_nonzero(labels[rows] >= 0)) for rows in checks.row_blocks(labels)
        )
    n_steps, n_columns = shard.data.values.shape
    counts = n_steps, n_columns, int(np.count_nonzero(counted)), n_labelled
    return Size(*counts, *extremes, shard.columns)


def _one_in(stride: int, n_rows: int, shard: Sequences) -> Any:
    """One row out of each `stride`, drawn at random so that no period of the data is missed."""
    if stride == 1:
        return slice(None)
    # The data seeds the draw, so that a fit repeats and equally long shards do not draw alike.
    generator = np.random.default_rng([n_rows, zlib.crc32(shard.data.floats(slice(64)).data)])
    firsts = np.arange(0, n_rows, stride)
    rows = firsts + generator.integers(stride, size=len(firsts))
    return rows[rows < n_rows]


def _every(shard: Sequences, stride: int) -> Observations:
    return shard.counted().take(_one_in(stride, len(shard.data.values), shard))


def _labelled(shard: Sequences, stride: int) -> tuple[Floats, Ints]:
    labels = np.empty(0, int) if shard.labels is None else shard.labels
    blocks = checks.row_blocks(labels)
    known = (rows.start + np.flatnonzero(labels[rows] >= 0) for rows in blocks)
    found = [steps[_one_in(stride, len(steps), shard)] for steps in known]
    steps = np.concatenate([np.empty(0, int), *found])
    return shard.counted().take(steps).floats(slice(None)), labels[steps].astype(np.int64)


def _overall_moments(shard: Sequences, scatter: Scatter) -> Moments:
    return Moments.overall(shard.counted(), scatter)


class Corpus(ABC):
    """Shards of `Sequences`, in a fixed order."""

    _size: Size | None = None
    _moments: dict[Scatter, Moments] | None = None

    @abstractmethod
    def each(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """``function(shard, *arguments)`` for each shard."""

    @abstractmethod
    def sample_rows(self, n_columns: int) -> int:
        """The most rows that initialisation may bring together."""

    def names(self) -> list[int]:
        """The number by which the user knows each shard."""
        return [0]

    def total(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The sum of `each`, always in the same order."""
        return functools.reduce(operator.add, self.each(function, *arguments))

    def size(self) -> Size:
        """How much data there is."""
        if self._size is None:
            self._size = self._measure()
        return self._size

    def moments(self, scatter: Scatter) -> Moments:
        """The moments of all the observations, as those of one state."""
        self._moments = known = self._moments or {}
        if scatter not in known:
            known[scatter] = self.total(_overall_moments, scatter)
        return known[scatter]

    def refuse_weightless(self) -> None:
        """Raise if the weights leave nothing to fit."""
        if not self.size().n_counted:
            raise ValueError("sample_weight is 0 for every sequence, which leaves nothing to fit")
        if self.size().heaviest < checks.MIN_TOP_WEIGHT:
            raise ValueError(f"every sample_weight is under {checks.MIN_TOP_WEIGHT}; scale them up")

    def _measure(self) -> Size:
        sizes = self.each(_size_of)
        named = [size.columns for size in sizes if size.columns]
        for index, size in zip(self.names(), sizes, strict=True):
            if size.n_columns != sizes[0].n_columns:
                raise ValueError(
                    f"shard {index} has {size.n_columns} feature(s), but the first has "
                    f"{sizes[0].n_columns}"
                )
            if size.columns and named[0] != size.columns:
                raise ValueError(
                    f"shard {index} has the columns {size.columns}, but an earlier one has "
                    f"{named[0]}; give them all in one order"
                )
        n_steps, _, n_counted, n_labelled, lightest, heaviest, _ = zip(*sizes, strict=True)
        counts = sum(n_steps), sizes[0].n_columns, sum(n_counted), sum(n_labelled)
        return Size(*counts, min(lightest), max(heaviest), named[0] if named else None)

    def _spaced(self) -> list[Observations]:
        size = self.size()
        return self.each(_every, math.ceil(size.n_steps / self.sample_rows(size.n_columns)))

    def sample(self) -> Floats:
        """The rows (m, D), or a draw from all over if there are too many; NaN where missing."""
        parts = [part.floats(slice(None)) for part in self._spaced()]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def observed(self) -> tuple[Array, Ints]:
        """Rows (m, D) with nothing missing, in their own dtype, and the lengths that cut them."""
        parts = [v if gaps is None else v[~gaps.any(axis=1)] for v, gaps in self._spaced()]
        return np.concatenate(parts), np.array([len(part) for part in parts])

    def labelled_sample(self) -> tuple[Floats, Ints]:
        """As `sample`, of the labelled rows, with their labels (m,)."""
        size = self.size()
        stride = math.ceil(size.n_labelled / self.sample_rows(size.n_columns))
        rows, labels = zip(*self.each(_labelled, max(1, stride)), strict=True)
        return np.concatenate(rows), np.concatenate(labels)


class LocalCorpus(Corpus):
    """One shard, in this process."""

    def __init__(self, shard: Sequences) -> None:
        self.shard = shard

    def _measure(self) -> Size:
        return _size_of(self.shard)

    def each(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """See `Corpus.each`."""
        return [function(self.shard, *arguments)]

    def observed(self) -> tuple[Array, Ints]:
        """Every such row, cut into the sequences that it came in."""
        (values, missing), bounds = self.shard.counted(), self.shard.bounds
        if missing is None:
            return values, np.diff(bounds)
        seen = ~missing.any(axis=1)
        return values[seen], np.diff(np.concatenate([[0], np.cumsum(seen)])[bounds])

    def sample_rows(self, n_columns: int) -> int:
        """As many as fill 128 MB, so that a large memory map is never copied whole."""
        return max(1, 2**24 // n_columns)
