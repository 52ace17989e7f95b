"""Turn UTF-8 into letters that ignore how accents are encoded, and letters into keys.

A letter is a uint64. Its low byte says what sort of character it is; the rest is the sum of the
hashes of its case-folded, decomposed code points. Since a combining mark adds its hash to the
letter before it, every canonically equivalent spelling gives the same letters.
"""

from typing import NamedTuple, cast

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.jit import inline, kernel, subroutine

# Kinds, in an order that tests rely on: letters and digits, scripts without spaces, signs, space.
(
    LOWER,
    UPPER,
    CASELESS,
    DIGIT,
    HAN,
    HIRAGANA,
    KATAKANA,
    THAI_LIKE,
    HYPHEN,
    APOSTROPHE,
    JOINER,
    SLASH,
    PERIOD,
    STOP,
    WIDE_STOP,
    COMMA,
    QUOTE,
    OPENER,
    CLOSER,
    SYMBOL,
    SPACE,
    NEWLINE,
) = range(22)

KIND_BITS = 0x1F
VARIANT_SHIFT = 5  # two bits tell apart the characters that fold to one letter, such as A and a
ATTACHES = 0x80

ZERO = cast(int, np.int64(0))  # Numba would compile a subroutine once more for a plain 0
BASE = np.uint64(0xD6E8FEB86659FD93)
_VARIANT_BITS = np.uint64(3 << VARIANT_SHIFT)
_HASH_BITS = np.uint64(2**64 - 256)

LONGEST_SPAN = 64  # letters; a longer part of a text has no usable key
_POWERS = np.array([pow(int(BASE), size, 2**64) for size in range(LONGEST_SPAN + 1)], np.uint64)


class Spelled(NamedTuple):
    """The alphabet, and room for the letters of a text."""

    alphabet: Array  # code point -> letter
    letters: Array
    places: Array  # the byte at which each letter starts, and where the last ends
    keys: Array  # the folded key of the first i letters: a polynomial of them in BASE


@inline
def kind_of(letter: np.uint64) -> int:
    """Return what sort of character a letter is."""
    return int(np.int64(letter)) & KIND_BITS


@inline
def folded(letter: np.uint64) -> np.uint64:
    """Return a letter without its case."""
    return letter >> 8


@subroutine
def spell(data: Array, first: np.uint32, last: np.uint32, spelled: Spelled) -> int:
    """Spell ``data[first:last]``, which is valid UTF-8; returns the number of letters."""
    alphabet, letters, places, keys = spelled
    start, end = int(np.int64(first)), int(np.int64(last))
    n = 0
    keys[0] = key = np.uint64(0)
    while start < end:
        code, size = int(np.int64(data[np.uint64(start)])), 1
        if code >= 0xC0:
            size = 2 + (code >= 0xE0) + (code >= 0xF0)
            code &= 0x7F >> size
            for i in range(start + 1, start + size):
                code = code << 6 | data[np.uint64(i)] & 0x3F
        if code < len(alphabet):
            letter = alphabet[np.uint64(code)]
        else:
            letter = np.uint64(code) * BASE & _HASH_BITS | np.uint64(HAN)
        if letter & np.uint64(ATTACHES) and n and kind_of(letters[n - 1]) < SPACE:
            letters[n - 1] += letter & _HASH_BITS
            key = keys[n - 1] * BASE + folded(letters[n - 1])
        else:
            letters[np.uint64(n)], places[np.uint64(n)] = letter, start
            key = key * BASE + folded(letter)
            n += 1
        keys[np.uint64(n)] = key
        start += size
    places[n] = end
    return n


@inline
def folded_key(keys: Array, start: int, end: int) -> np.uint64:
    """Return the key that all casings of a span of letters share."""
    power = _POWERS[np.uint64(min(end - start, LONGEST_SPAN))]
    return np.uint64(keys[np.uint64(end)] - keys[np.uint64(start)] * power)


@inline
def exact_key(letters: Array, start: int, end: int) -> np.uint64:
    """Return the key of one casing. For a word in lower case it equals the folded key."""
    key = np.uint64(0)
    for i in range(start, end):
        letter = letters[np.uint64(i)]
        key = key * BASE + folded(letter) + (letter & _VARIANT_BITS)
    return key


@kernel
def spell_text(data: Array, size: np.uint32, spelled: Spelled) -> int:
    """Spell ``data[:size]``; returns the number of letters."""
    return spell(data, np.uint32(0), size, spelled)


@kernel
def describe_words(data: Array, starts: Array, ends: Array, spelled: Spelled, out: Array) -> None:
    """Fill `out` (4, n) with the fields of `fasthmm.tagging.alphabet.Spellings`."""
    for word in range(len(starts)):
        n = spell(data, starts[word], ends[word], spelled)
        kinds = 0
        for i in range(n):
            kinds |= 1 << kind_of(spelled.letters[i])
        out[0, word] = exact_key(spelled.letters, ZERO, n)
        out[1, word] = spelled.keys[n]
        out[2, word] = kind_of(spelled.letters[0])
        out[3, word] = kinds
