"""Large arrays whose memory is used again: fresh pages for each block cost a third of its time."""

import collections
import mmap
import weakref

import numpy as np
from numpy.typing import DTypeLike

from fasthmm.arrays import Array

_FEW = 1 << 13  # items, which the allocator has at hand

# By the power of two that is their size in bytes. Popping and appending are atomic.
_idle = {power: collections.deque[mmap.mmap](maxlen=8) for power in range(16, 27)}


def empty(shape: int | tuple[int, int], dtype: DTypeLike = np.float64) -> Array:
    """Return an uninitialised array, whose memory is taken back once it and its views are gone."""
    count = shape[0] * shape[1] if isinstance(shape, tuple) else shape
    if count < _FEW or (power := int(count * np.dtype(dtype).itemsize).bit_length()) not in _idle:
        return np.empty(shape, dtype)
    try:
        memory = _idle[power].pop()
    except IndexError:
        # NumPy would ask for huge pages, though most of an array for the worst case stays unused.
        memory = mmap.mmap(-1, 1 << power, access=mmap.ACCESS_COPY)
    lent = np.frombuffer(memory, dtype, count)
    weakref.finalize(lent, _idle[power].append, memory)
    return lent.reshape(shape)


def joined(text: bytes, tail: bytes) -> Array:
    """Return the bytes of `text` and then of `tail`, read-only."""
    if len(text) < _FEW:
        return np.frombuffer(text + tail, np.uint8)
    data = empty(len(text) + len(tail), np.uint8)
    data.data[: len(text)], data.data[len(text) :] = text, tail
    data.flags.writeable = False
    return data
