"""What the guesser sees of a word: its spelling, and what the lexicon knows of its parts."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, subroutine, uncounted
from fasthmm.tagging.text.lexicon import Lexicon
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.spelling import (
    BASE,
    DIGIT,
    HAN,
    HYPHEN,
    SPACE,
    UPPER,
    WORD,
    ZERO,
    Spelled,
    exact_key,
    folded,
    folded_key,
    kind_of,
    spell,
)

MAX_FEATURES = 96
_INSIDE = 24  # letters of a word whose inner features are taken
_MAX_RELATIVES = 8

(
    _LENGTH,
    _CASE,
    _HAS_KIND,
    _IDEOGRAPH,
    _SHAPE,
    _SUFFIX,
    _CASE_SUFFIX,
    _PREFIX,
    _TRIGRAM,
    _STEM,
    _STEM_REST,
    _HEAD,
    _FIRST_PART,
    _FIRST_PART_TAG,
    _LAST_PART,
    _LAST_PART_TAG,
    _RELATIVE,
) = np.arange(17, dtype=np.uint64)  # Numba would compile anew for each plain int


# What `list_features` finds out about a word. An unknown form or family is -1.
FOUND = np.dtype([("form", "i4"), ("family", "i4"), ("capitalised", "?"), ("initial", "?")])


@inline
def _pair(key: np.uint64, other: np.uint64) -> np.uint64:
    return key * BASE + other


@subroutine
def _spelling_features(
    letters: Array, keys: Array, length: int, case: np.uint64, out: Array, n: int
) -> int:
    out[n] = _pair(np.uint64(min(length, 10)), _LENGTH)
    out[n + 1] = _pair(case, _CASE)
    n += 2
    shape = np.uint64(0)
    previous = -1
    seen = 0
    for i in range(length):
        kind = kind_of(letters[i])
        if kind != previous:
            shape = _pair(shape, folded(letters[i]) if kind >= HYPHEN else np.uint64(kind + 1))
        if kind >= DIGIT and not seen >> kind & 1:
            out[n] = _pair(np.uint64(kind), _HAS_KIND)
            n += 1
        if kind == HAN and i < _INSIDE // 2:
            out[n] = _pair(folded(letters[i]), _IDEOGRAPH)
            n += 1
        seen |= 1 << kind
        previous = kind
    out[n] = _pair(shape, _SHAPE)
    n += 1
    for size in range(1, min(length, 5) + 1):
        suffix = folded_key(keys, length - size, length)
        out[n] = _pair(suffix, _SUFFIX)
        out[n + 1] = _pair(keys[size], _PREFIX)
        out[n + 2] = _pair(_pair(suffix, case), _CASE_SUFFIX)
        n += 1 + (size <= 4) + (size <= 2)
    for i in range(max(1, length - _INSIDE), length - 3):
        out[n] = _pair(folded_key(keys, i, i + 3), _TRIGRAM)
        n += 1
    return n


@subroutine
def _tag_of(families: Array, key: np.uint64) -> np.uint64:
    """Return 1 + a family's commonest tag, or 0 if it is unknown."""
    return np.uint64(find(families, key) + 1 & 0xFFFF)


@uncounted
@subroutine
def _part_features(
    letters: Array, keys: Array, length: int, families: Array, out: Array, n: int
) -> int:
    """Add the longest known prefix and suffix, and the two ends of a compound."""
    longest, shortest = min(length - 1, _INSIDE), 1 if kind_of(letters[0]) == HAN else 3
    for size in range(longest, shortest - 1, -1):
        tag = _tag_of(families, keys[size])
        if tag:
            out[n] = _pair(tag, _STEM)
            out[n + 1] = _pair(_pair(folded_key(keys, size, length), tag), _STEM_REST)
            n += 2
            break
    for size in range(longest, shortest - 1, -1):
        tag = _tag_of(families, folded_key(keys, length - size, length))
        if tag:
            out[n] = _pair(_pair(np.uint64(min(size, 6)), tag), _HEAD)
            n += 1
            break
    first = last = ZERO
    for i in range(1, length - 1):
        if kind_of(letters[i]) == HYPHEN or kind_of(letters[i]) == SPACE:
            first, last = first or i, i
    if first:
        last_part = folded_key(keys, last + 1, length)
        out[n] = _pair(keys[first], _FIRST_PART)
        out[n + 1] = _pair(_tag_of(families, keys[first]), _FIRST_PART_TAG)
        out[n + 2] = _pair(last_part, _LAST_PART)
        out[n + 3] = _pair(_tag_of(families, last_part), _LAST_PART_TAG)
        n += 4
    return n


@subroutine
def _relative_features(
    lexicon: Lexicon, family: int, form: int, case: np.uint64, out: Array, n: int
) -> int:
    """Add the tags of the word's other casings. Both rows are in the order of their tags."""
    own = own_end = 0
    if form >= 0:
        own, own_end = lexicon.form_rows[form], lexicon.form_rows[form + 1]
    limit = n + _MAX_RELATIVES
    for i in range(lexicon.family_rows[family], lexicon.family_rows[family + 1]):
        others = lexicon.family_counts[i]
        if own < own_end and lexicon.form_tags[own] == lexicon.family_tags[i]:
            others -= lexicon.form_counts[own]
            own += 1
        if others > 0 and n < limit:
            out[n] = _pair(_pair(np.uint64(lexicon.family_tags[i]), case), _RELATIVE)
            n += 1
    return n


@uncounted
@kernel
def list_features(
    data: Array,
    starts: Array,
    ends: Array,
    first: Array,
    spelled: Spelled,
    lexicon: Lexicon,
    found: Array,
    rows: Array,
    out: Array,
) -> None:
    """Put the features of word i in ``out[rows[i] : rows[i + 1]]``, and fill ``found[i]``.

    `first` says which words start a sentence. `out` needs room for MAX_FEATURES a word.
    """
    letters, keys = spelled.letters, spelled.keys
    rows[0] = 0
    for i in range(len(starts)):
        length = spell(data, starts[i], ends[i], spelled, WORD)
        capitals = 0
        for j in range(length):
            capitals += kind_of(letters[j]) == UPPER
        capitalised = kind_of(letters[0]) == UPPER
        initial = capitalised and first[i]
        case = np.uint64(initial + 2 * capitalised + 4 * (capitals > 1) + 8 * (capitals == length))
        n = _spelling_features(letters, keys, length, case, out, rows[i])
        n = _part_features(letters, keys, length, lexicon.families, out, n)
        family = find(lexicon.families, keys[length]) >> 16
        form = -1
        if family >= 0:
            word = find(lexicon.words, exact_key(letters, ZERO, length))
            form = max(2 * word + initial, -1)
            n = _relative_features(lexicon, family, form, case & np.uint64(3), out, n)
        rows[i + 1] = n
        facts = found[i]
        facts["form"], facts["family"] = form, family
        facts["capitalised"], facts["initial"] = capitalised, initial
