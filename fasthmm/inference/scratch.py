"""Aligned buffers, and per-thread scratch space that spares each call its page faults."""

import threading
from dataclasses import dataclass

import numpy as np

from fasthmm.arrays import Floats, Ints, frozen
from fasthmm.kernels.recursions.scans import misalignment

#: Stand-ins for the arrays that a kernel is told not to use.
NO_VALUES: Floats = np.empty(0)
NO_ROWS: Floats = np.empty((0, 0))

# A thread keeps no buffer larger than this many values between calls.
_KEPT_CELLS = 5 * 2**20
# Scratch space this small is used too briefly for finding and aligning it to pay.
_TINY_CELLS = 2**10
# So small a matrix is kept in registers, or read in short vectors.
_UNALIGNED_CELLS = 32
_COUNTING = frozen(np.arange(2**17), np.int64)
_kept = threading.local()


def aligned(n_rows: int, width: int) -> Floats:
    """An uninitialised (n_rows, width) array that begins on a cache line, unless it is tiny."""
    if n_rows * width <= _UNALIGNED_CELLS:
        return np.empty((n_rows, width))
    raw = np.empty(n_rows * width + 7)
    return np.ndarray((n_rows, width), buffer=raw, offset=8 * misalignment(raw))


def zeros(n_rows: int, width: int) -> Floats:
    """An aligned (n_rows, width) array of zeros."""
    array = aligned(n_rows, width)
    array.fill(0.0)
    return array


def counting(n: int) -> Ints:
    """A read-only ``arange(n)``."""
    return _COUNTING[:n] if n <= len(_COUNTING) else frozen(np.arange(n), np.int64)


@dataclass(slots=True)
class Slot:
    """The rows ``first:first + n_rows`` of this thread's buffers, which have `capacity` rows."""

    first: int
    n_rows: int
    capacity: int

    def take(self, name: str, width: int) -> Floats:
        """These rows of the buffer `name`, (n_rows, width). They last until it is next taken."""
        cells = self.capacity * width
        if cells <= _TINY_CELLS:
            return np.empty((self.n_rows, width))
        if cells > _KEPT_CELLS:
            return aligned(self.n_rows, width)
        buffers = _kept.__dict__
        buffer = buffers.get(name)
        if buffer is None or buffer.size < cells:
            buffer = buffers[name] = aligned(1, cells)
        return np.ndarray((self.n_rows, width), buffer=buffer, offset=8 * self.first * width)


def scratch(name: str, n_rows: int, width: int) -> Floats:
    """The calling thread's buffer `name`, as (n_rows, width). It lasts until it is next taken."""
    if n_rows * width <= _TINY_CELLS:
        return np.empty((n_rows, width))
    return Slot(0, n_rows, n_rows).take(name, width)
