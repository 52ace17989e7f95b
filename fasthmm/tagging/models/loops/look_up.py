"""Look tokens up as they are written, which is many times quicker than spelling them."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel
from fasthmm.jit.instructions import eight_bytes, prefetch
from fasthmm.tagging.text.loops.hash_table import find, home
from fasthmm.tagging.text.loops.spelling import BASE

_ONES = np.uint64(2**64 - 1)
_STRIP = 256  # tokens whose places in the table are asked for before any is read


@kernel
def look_up(
    data: Array,
    starts: Array,
    ends: Array,
    marks: Array,
    table: Array,
    entries: Array,
    missing: Array,
    keys: Array,
) -> int:
    """Put each token's value in `entries`; returns how many tokens the table lacks.

    Those are listed in `missing`, and their keys in `keys`. A key is a hash of a token's bytes
    and of its mark, an int16. All four arrays have shape (n,).
    """
    n_missing = 0
    for first in range(0, len(starts), _STRIP):
        last = min(first + _STRIP, len(starts))
        shift = n_missing - first  # the strip's keys wait behind those that are kept
        for i in range(first, last):
            start, end = np.int64(starts[np.uint64(i)]), np.int64(ends[np.uint64(i)])
            key = np.uint64((end - start) << 16 | marks[np.uint64(i)]) * BASE
            while end - start > 8:
                key = (key ^ eight_bytes(data, start)) * BASE
                key = (key ^ key >> 32) * BASE
                key ^= key >> 32
                start += 8
            key ^= eight_bytes(data, start) & _ONES >> np.uint64(64 - 8 * (end - start))
            key *= BASE
            keys[np.uint64(i + shift)] = key = key ^ key >> 32
            prefetch(table, home(table, key))
        for i in range(first, last):
            key = keys[np.uint64(i + shift)]
            entries[np.uint64(i)] = entry = find(table, key)
            if entry < 0:
                missing[n_missing], keys[n_missing] = i, key
                n_missing += 1
    return n_missing
