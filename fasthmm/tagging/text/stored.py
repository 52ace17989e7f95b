"""A tagger's parts in a model file, and the checks that they pass on the way back.

A file holds counts and weights alone. Every table that a kernel indexes is built from them after
loading, so these checks are all that stands between a damaged file and a wrong memory access.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.tagging.text.tables import Tally

_LARGEST = 1e15  # above any real count, and far from overflow in float32


def pack_strings(strings: Iterable[str]) -> Array:
    """Join strings into one array of UTF-8, with a NUL after each."""
    text = "".join(f"{string}\0" for string in strings)
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)


def narrowed(numbers: Array) -> Array:
    """Return non-negative numbers in the smallest type that holds them exactly."""
    whole = numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))))
    return whole if np.array_equal(whole, numbers) else numbers


def pack_tally(name: str, tally: Tally) -> dict[str, Array]:
    """Return a tally's arrays."""
    return {f"{name}_cells": narrowed(tally.cells), f"{name}_counts": narrowed(tally.counts)}


class Stored:
    """The arrays of a model file. Each method raises ValueError unless its array is sound."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def array(self, name: str, kinds: str, *shape: int | None) -> Array:
        """Return an array whose dtype is of one of `kinds`; None in `shape` allows any size."""
        if name not in self._arrays:
            raise ValueError(f"{name} is missing")
        array = self._arrays[name]
        sizes = zip(shape, array.shape, strict=False)
        if (
            array.dtype.kind not in kinds
            or array.ndim != len(shape)
            or any(wanted not in (None, size) for wanted, size in sizes)
        ):
            raise ValueError(f"{name} has the wrong type or shape")
        return array

    def strings(self, name: str) -> list[str]:
        """Return what `pack_strings` joined."""
        text = self.array(name, "u", None).tobytes().decode(errors="surrogatepass")
        return text.split("\0")[:-1]

    def indices(self, name: str, limit: int, *shape: int | None) -> Ints:
        """Return whole numbers from 0 up to, but not including, `limit`."""
        return _within(name, self.array(name, "iu", *shape).astype(np.int64), 0, limit - 1)

    def numbers(self, name: str, *shape: int | None, low: float = 0) -> Floats:
        """Return finite numbers of at least `low`."""
        return _within(name, self.array(name, "iuf", *shape).astype(np.float64), low, _LARGEST)

    def tally(self, name: str, *shape: int) -> Tally:
        """Return what `pack_tally` saved, for a table of the given shape."""
        cells = self.indices(f"{name}_cells", max(shape), len(shape), None)
        counts = self.numbers(f"{name}_counts", cells.shape[1], low=np.finfo(float).tiny)
        for axis, size in zip(cells, shape, strict=True):
            _within(name, axis, 0, size - 1)
        if (np.diff(np.ravel_multi_index(tuple(cells), shape)) <= 0).any():
            raise ValueError(f"{name} is out of order")
        return Tally(cells, counts)


def _within(name: str, array: Array, low: float, high: float) -> Array:
    if array.size and not low <= array.min() <= array.max() <= high:
        raise ValueError(f"{name} holds a value out of range")
    return array
