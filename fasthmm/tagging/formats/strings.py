"""Many strings as spans of one buffer, which is how the compiled writers take them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, frozen
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.loops.output import take_spans
from fasthmm.tagging.text.batch import PADDING


class Strings(NamedTuple):
    """Strings of UTF-8.

    Attributes
    ----------
    data : ndarray of uint8
        Read-only, and ending in `PADDING`.
    starts, ends : ndarray of uint32, shape (n,) or (n_columns, n)
    """

    data: Array
    starts: Array
    ends: Array

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Strings":
        """Pack Python's strings."""
        return cls.of_bytes([string.encode(errors="backslashreplace") for string in strings])

    @classmethod
    def of_bytes(cls, strings: Sequence[bytes]) -> "Strings":
        """Pack strings that are encoded already."""
        places = np.zeros(len(strings) + 1, np.uint32)
        np.cumsum(np.fromiter(map(len, strings), np.uint32, len(strings)), out=places[1:])
        return cls(np.frombuffer(b"".join([*strings, PADDING]), np.uint8), places[:-1], places[1:])

    @classmethod
    def stacked(cls, columns: Sequence["Strings"]) -> "Strings":
        """Return columns of one length as the rows of a table."""
        if not columns:
            return _NO_COLUMNS
        if len(columns) == 1:
            data, starts, ends = columns[0]
            return cls(frozen(data, np.uint8), starts[None], ends[None])
        data = buffers.empty(sum(len(column.data) for column in columns), np.uint8)
        shape = len(columns), len(columns[0].starts)
        starts, ends = buffers.empty(shape, np.uint32), buffers.empty(shape, np.uint32)
        at = 0
        for row, column in enumerate(columns):
            data[at : at + len(column.data)] = column.data
            np.add(column.starts, at, out=starts[row])
            np.add(column.ends, at, out=ends[row])
            at += len(column.data)
        return cls(frozen(data, np.uint8), starts, ends)

    @property
    def size(self) -> int:
        """The bytes of all the strings together."""
        return int(self.ends.sum(dtype=np.int64) - self.starts.sum(dtype=np.int64))

    def take(self, numbers: Array) -> "Strings":
        """Return the string of each of the numbers, which must all be in range."""
        starts, ends = buffers.empty((2, len(numbers)), np.uint32)
        take_spans(self.starts, self.ends, numbers, starts, ends)
        return Strings(self.data, starts, ends)


_NO_COLUMNS = Strings(np.frombuffer(PADDING, np.uint8), *np.empty((2, 0, 0), np.uint32))
