"""Tokens of prose, as compiled loops hand them on."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline
from fasthmm.tagging.text.loops.spelling import KIND_BITS, kind_of

# What joins a token to the one before: nothing, white space, or the end of a sentence.
# A FUSED token has turned out to be the rest of the word before it.
GLUED, SPACED, BREAK, FUSED = range(4)

# For tokens of over LONGEST_SPAN letters, whose folded key depends on the text before them.
LONG_KEY = np.uint64(1)

_SIZE_SHIFT = 10
_LONG = 7  # letters, from which on a shape does not tell sizes apart


class Tokens(NamedTuple):
    """The n tokens of a text, each field of shape (n,)."""

    starts: Array  # in bytes
    ends: Array
    keys: Array  # folded, or LONG_KEY
    shapes: Array  # as `shape_of` packs them
    joints: Array  # this one has a last BREAK too, after the text


@inline
def shape_of(letters: Array, start: int, end: int) -> int:
    """Pack a token's rough size and the kinds of its last and first letters. No shape is 0."""
    first, last = kind_of(letters[np.uint64(start)]), kind_of(letters[np.uint64(end - 1)])
    return min(end - start, _LONG) << _SIZE_SHIFT | last << 5 | first


@inline
def first_kind(shape: int) -> int:
    """Return what sort of character starts a token."""
    return shape & KIND_BITS


@inline
def last_kind(shape: int) -> int:
    """Return what sort of character ends a token."""
    return shape >> 5 & KIND_BITS


@inline
def size_of(shape: int) -> int:
    """Return a token's number of letters, or 7 if it has more."""
    return shape >> _SIZE_SHIFT


@inline
def capped(shape: int, size: int) -> int:
    """Return a shape in which all sizes from `size` up are one."""
    return min(shape, size << _SIZE_SHIFT | shape % (1 << _SIZE_SHIFT))
