"""Hash tokens as they are written, which is many times quicker than spelling them."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.jit import kernel
from fasthmm.kernels.words.instructions import eight_bytes
from fasthmm.kernels.words.spelling import BASE

_ONES = np.uint64(2**64 - 1)


@kernel
def fingerprint(data: Array, starts: Array, ends: Array, bounds: Array, keys: Array) -> None:
    """Give each token a key of its bytes, whose lowest bit says that it starts a sentence."""
    for i in range(len(starts)):
        start, end = np.int64(starts[i]), np.int64(ends[i])
        key = np.uint64(end - start) * BASE
        while end - start > 8:
            key = (key ^ eight_bytes(data, start)) * BASE
            key = (key ^ key >> 32) * BASE
            key ^= key >> 32
            start += 8
        last = eight_bytes(data, start) & _ONES >> np.uint64(64 - 8 * (end - start))
        key = (key ^ last) * BASE
        keys[i] = (key ^ key >> 32) * BASE >> 1 << 1
    for sentence in range(len(bounds) - 1):
        if bounds[sentence] < bounds[sentence + 1]:
            keys[bounds[sentence]] |= np.uint64(1)
