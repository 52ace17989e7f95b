"""A hash table from 64-bit keys to non-negative numbers, with linear probing.

A table is a flat uint64 array of (key, value + 1) pairs whose length is a power of two. Words are
known by their keys alone: among a million words, a new one is mistaken once in 10¹³ times.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel
from fasthmm.jit.instructions import prefetch

_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 16  # keys between asking for a place and reading it


@inline
def home(table: Array, key: np.uint64) -> int:
    """Return the first place at which a key is looked for."""
    return int(np.int64((key * _SPREAD) >> 32)) & (len(table) - 2)


@inline
def _place(table: Array, key: np.uint64) -> int:
    """Return where the key is, or else the free place where it belongs."""
    place = home(table, key)
    while table[np.uint64(place)] != key and table[np.uint64(place + 1)]:
        place = (place + 2) & (len(table) - 2)
    return place


@inline
def find(table: Array, key: np.uint64) -> int:
    """Return the key's value, or -1."""
    return int(np.int64(table[np.uint64(_place(table, key) + 1)])) - 1


@kernel
def put_all(table: Array, keys: Array, values: Array) -> None:
    """Set ``table[keys[i]] = values[i]`` for every i. A place must be left free."""
    for i in range(len(keys)):
        place = _place(table, keys[i])
        table[place] = keys[i]
        table[place + 1] = values[i] + 1


@kernel
def find_all(table: Array, keys: Array, values: Array) -> None:
    """Set ``values[i] = table[keys[i]]``, or -1, for every i."""
    for i in range(len(keys)):
        if i + _AHEAD < len(keys):
            prefetch(table, home(table, keys[i + _AHEAD]))
        values[i] = find(table, keys[i])
