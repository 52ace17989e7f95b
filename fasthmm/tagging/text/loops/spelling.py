"""Turn UTF-8 into letters that ignore how accents are encoded, and letters into keys.

A letter is a uint64. Its low byte says what sort of character it is; the rest is the sum of the
hashes of its case-folded, decomposed code points. Since a combining mark adds its hash to the
letter before it, every canonically equivalent spelling gives the same letters. An invisible mark
gives no letter, and a ligature gives several.
"""

from typing import NamedTuple, cast

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, subroutine, uncounted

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
    LIGATURE,  # in the alphabet alone: code points stand in the place of its hash
) = range(23)

KIND_BITS = 0x1F
VARIANT_SHIFT = 5  # two bits tell apart the characters that fold to one letter, such as A and a
ATTACHES = 0x80  # what the character gives depends on its neighbours, or it is a ligature
CODE_BITS = 17

INVISIBLE = ATTACHES | SPACE
BYTE_ORDER_MARK = INVISIBLE | 1 << VARIANT_SHIFT
ZERO_WIDTH_SPACE = INVISIBLE | 2 << VARIANT_SHIFT
_INVISIBLE_PLANE = 0xE  # tag characters and variation selectors
_APOSTROPHE, _GRAVE, _LINE_FEED = b"'`\n"
LOOKAHEAD = 3  # letters that kernels may read past the end of prose

ZERO = cast(int, np.int64(0))  # Numba would compile a subroutine once more for a plain 0
BASE = np.uint64(0xD6E8FEB86659FD93)
PROSE, WORD = cast(bool, np.True_), cast(bool, np.False_)  # and for a plain bool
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


@inline
def read_letter(data: Array, start: int, alphabet: Array) -> tuple[np.uint64, int]:
    """Return the alphabet's entry for the character at `start`, and where the next one starts."""
    code, size = int(np.int64(data[np.uint64(start)])), 1
    if code >= 0xC0:
        size = 2 + (code >= 0xE0) + (code >= 0xF0)
        code &= 0x7F >> size
        for i in range(start + 1, start + size):
            code = code << 6 | data[np.uint64(i)] & 0x3F
    if code < len(alphabet):
        letter = alphabet[np.uint64(code)]
    elif code >> 16 == _INVISIBLE_PLANE:
        letter = np.uint64(INVISIBLE)
    else:
        letter = np.uint64(code) * BASE & _HASH_BITS | np.uint64(HAN)
    return letter, start + size


@subroutine
def _next_visible(data: Array, start: int, end: int, alphabet: Array) -> tuple[int, int]:
    """Return where the first visible character from `start` is, and its kind; SPACE if none is."""
    while start < end:
        letter, following = read_letter(data, start, alphabet)
        if letter & ~_VARIANT_BITS != INVISIBLE:
            return start, kind_of(letter)
        start = following
    return end, SPACE


@inline
def _append(spelled: Spelled, n: int, letter: np.uint64, place: int) -> int:
    spelled.letters[n], spelled.places[n] = letter, place
    spelled.keys[n + 1] = spelled.keys[n] * BASE + folded(letter)
    return n + 1


@uncounted
@subroutine
def _spell_special(
    data: Array, start: int, end: int, spelled: Spelled, n: int, is_prose: bool
) -> tuple[int, int]:
    """Spell a character with the ATTACHES bit after n letters; returns the new n and start."""
    alphabet, letters, places, _ = spelled
    before = kind_of(letters[n - 1]) if n else SPACE
    place, here = start, start
    letter, start = read_letter(data, here, alphabet)
    if kind_of(letter) == SPACE:
        if is_prose and letter == ZERO_WIDTH_SPACE and before == THAI_LIKE:
            return _append(spelled, n, letter, place), start  # these scripts part words with it
        if before < SPACE or (is_prose and letter == BYTE_ORDER_MARK):
            return n, start
        # Marks that lead a word go out with it; those in white space are a part of that.
        here, kind = _next_visible(data, start, end, alphabet)
        if here == end:
            return _append(spelled, n, np.uint64(INVISIBLE), place), end
        if SPACE <= kind <= NEWLINE:
            return n, here
        letter, start = read_letter(data, here, alphabet)
    if kind_of(letter) == LIGATURE:
        codes = folded(letter)
        while codes:  # they share one place, so the last has all the bytes
            n = _append(spelled, n, alphabet[codes & np.uint64((1 << CODE_BITS) - 1)], place)
            codes >>= np.uint64(CODE_BITS)
        return n, start
    if data[here] == _GRAVE:
        # Beside a space in prose it is a quote, as in ``this'' or `that`.
        _, after = _next_visible(data, start, end, alphabet)
        left, right = before <= DIGIT, after <= DIGIT or after == LIGATURE
        joins = (left and right) if is_prose else (left or right)
        letter = alphabet[_APOSTROPHE] if joins else letter ^ np.uint64(ATTACHES)
    elif before < SPACE:
        n, letter, place = n - 1, letters[n - 1] + (letter & _HASH_BITS), places[n - 1]
    return _append(spelled, n, letter, place), start


@uncounted
@subroutine
def spell(data: Array, first: np.uint32, last: np.uint32, spelled: Spelled, is_prose: bool) -> int:
    """Spell ``data[first:last]``, which is valid UTF-8; returns the number of letters."""
    alphabet, letters, places, keys = spelled
    start, end = int(np.int64(first)), int(np.int64(last))
    n = ZERO
    keys[0] = key = np.uint64(0)
    while start < end:
        letter, following = read_letter(data, start, alphabet)
        if letter & np.uint64(ATTACHES):
            n, start = _spell_special(data, start, end, spelled, n, is_prose)
            key = keys[n]
        else:
            letters[np.uint64(n)], places[np.uint64(n)] = letter, start
            n, start = n + 1, following
            keys[np.uint64(n)] = key = key * BASE + folded(letter)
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


@inline
def spell_prose(data: Array, start: int, end: int, spelled: Spelled) -> int:
    """Spell ``data[start:end]``, with LOOKAHEAD line feeds after it; returns its size."""
    n = spell(data, np.uint32(start), np.uint32(end), spelled, PROSE)
    for i in range(n, n + LOOKAHEAD):
        spelled.letters[i] = spelled.alphabet[_LINE_FEED]
    return n


@kernel
def spell_text(data: Array, size: int, spelled: Spelled) -> int:
    """Do `spell_prose` on ``data[:size]``."""
    return spell_prose(data, ZERO, size, spelled)


@kernel
def describe_words(data: Array, starts: Array, ends: Array, spelled: Spelled, out: Array) -> None:
    """Fill `out` (4, n) with the fields of `fasthmm.tagging.text.alphabet.Spellings`."""
    for word in range(len(starts)):
        n = spell(data, starts[word], ends[word], spelled, WORD)
        kinds = 0
        for i in range(n):
            kinds |= 1 << kind_of(spelled.letters[i])
        out[0, word] = exact_key(spelled.letters, ZERO, n)
        out[1, word] = spelled.keys[n]
        out[2, word] = kind_of(spelled.letters[0])
        out[3, word] = kinds
