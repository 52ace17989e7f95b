"""A set of keys that errs on the side of yes, and is small enough to stay in the CPU's cache.

A sieve is a uint64 array whose length is a power of two, with one bit set for each key.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline

_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def sieve_of(keys: Array) -> Array:
    """Build a sieve that lets through about one in 200 of the other keys, or fewer."""
    sieve = np.zeros(2 << (len(keys) + 64).bit_length(), np.uint64)
    places = keys * _SPREAD >> np.uint64(32)
    words = places >> np.uint64(6) & np.uint64(len(sieve) - 1)
    np.bitwise_or.at(sieve, words, np.uint64(1) << (places & np.uint64(63)))
    return sieve


@inline
def may_hold(sieve: Array, key: np.uint64) -> bool:
    """Say whether a key may be one of the sieve's."""
    place = key * _SPREAD >> np.uint64(32)
    word = sieve[place >> np.uint64(6) & np.uint64(len(sieve) - 1)]
    return bool(word >> (place & np.uint64(63)) & np.uint64(1))
