"""Hash tables and sparse tables of counts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.tagging.text.loops.hash_table import find_all, put_all


def empty_table(n_keys: int) -> Array:
    """Allocate a hash table that `n_keys` keys fill by half at most."""
    return np.zeros(4 << n_keys.bit_length(), np.uint64)


def hash_table(keys: Array, values: Array, room: int = 1) -> Array:
    """Build a hash table from uint64 keys to non-negative numbers.

    With `room` for several times the keys, most that it lacks are ruled out at the first place.
    """
    table = empty_table((len(keys) + 16) * room)
    put_all(table, np.array(keys, np.uint64), np.array(values, np.int64))
    return table


def frequency_table(keys: Array, values: Array, counts: Array) -> Array:
    """Build a hash table of distinct keys, in which those with large `counts` are found first."""
    order = np.argsort(-counts.clip(max=255).astype(np.int16), kind="stable")
    return hash_table(keys[order], values[order])


def values_of(table: Array, keys: Array) -> Ints:
    """Look keys up in a hash table; -1 stands for a key that it lacks."""
    values = np.empty(len(keys), np.int64)
    find_all(table, keys, values)
    return values


def row_starts(rows: Array, n_rows: int) -> Ints:
    """Return where each row starts in an array sorted by row, and where the last ends."""
    return np.append(0, np.cumsum(np.bincount(rows, minlength=n_rows)))


def commonest(counts: Array, n: int, at_least: float = 0) -> Ints:
    """Return the indices of up to n of the largest counts, largest first."""
    order = np.argsort(-counts, kind="stable")[:n]
    return order[counts[order] >= at_least]


class Tally(NamedTuple):
    """The nonzero cells of a table of counts, in ascending order.

    Attributes
    ----------
    cells : ndarray of int64, shape (n_axes, n)
    counts : ndarray of float64, shape (n,)
    """

    cells: Ints
    counts: Floats

    @classmethod
    def of(cls, axes: Sequence[Array], weights: Array | None = None) -> "Tally":
        """Count how often each combination of indices occurs, or sum its weights."""
        shape = [int(axis.max(initial=0)) + 1 for axis in axes]
        cells, which = np.unique(np.ravel_multi_index(axes, shape), return_inverse=True)
        counts = np.bincount(which, weights).astype(np.float64)
        return cls(np.array(np.unravel_index(cells, shape), np.int64), counts)

    def dense(self, *shape: int) -> Floats:
        """Return the whole table."""
        flat = np.ravel_multi_index(tuple(self.cells), shape)
        return np.bincount(flat, self.counts, math.prod(shape)).reshape(shape).astype(np.float64)
