"""Large arrays whose memory is used again: fresh pages for each block cost a third of its time."""

import collections
import math
import weakref

import numpy as np
from numpy.typing import DTypeLike

from fasthmm.arrays import Array

# By the power of two that is their size in bytes. Popping and appending are atomic.
_idle = {power: collections.deque[Array](maxlen=8) for power in range(17, 26)}


def empty(shape: int | tuple[int, int], dtype: DTypeLike = np.float64) -> Array:
    """Return an uninitialised array, whose memory is taken back once it and its views are gone."""
    count = int(math.prod(shape) if isinstance(shape, tuple) else shape)
    power = (count * np.dtype(dtype).itemsize).bit_length()
    if power not in _idle:
        return np.empty(shape, dtype)
    try:
        memory = _idle[power].pop()
    except IndexError:
        memory = np.empty(1 << power, np.uint8)
    # Through a memoryview, so that views keep this array alive, and not just the memory.
    lent = np.frombuffer(memory.data, dtype, count)
    weakref.finalize(lent, _idle[power].append, memory)
    return lent.reshape(shape)


def joined(text: bytes, tail: bytes) -> Array:
    """Return the bytes of `text` and then of `tail`, read-only."""
    data = empty(len(text) + len(tail), np.uint8)
    data.data[: len(text)], data.data[len(text) :] = text, tail
    data.flags.writeable = False
    return data
