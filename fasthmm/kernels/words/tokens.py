"""Cut spelled prose into tokens, as the model's training corpus did.

`counts` is a table from the folded keys of the corpus's words to their counts. A *chunk* is what
lies between spaces, and its *core* is the chunk without the signs at its end.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.jit import kernel, subroutine
from fasthmm.kernels.words.spelling import (
    APOSTROPHE,
    CLOSER,
    COMMA,
    DIGIT,
    HYPHEN,
    JOINER,
    LONGEST_SPAN,
    LOWER,
    PERIOD,
    QUOTE,
    SLASH,
    SPACE,
    STOP,
    UPPER,
    WIDE_STOP,
    ZERO,
    folded_key,
    kind_of,
)
from fasthmm.kernels.words.table import find

_COMMON_LETTER = 50  # a letter seen this often is a word, and not an initial, before a period
_STRAY = 3  # a word with a sign attached is a slip if the bare word is this many times commoner


@subroutine
def _count(counts: Array, keys: Array, start: int, end: int) -> int:
    return max(find(counts, folded_key(keys, start, end)), 0)


@subroutine
def _sign_end(letters: Array, keys: Array, counts: Array, start: int, end: int) -> int:
    """End a token that starts with a sign: a known clitic, or a run of one sign or of stops."""
    kind = kind_of(letters[start])
    i = start + 1
    if kind <= APOSTROPHE:
        clitic_end = 0
        for j in range(start + 2, min(end, start + LONGEST_SPAN) + 1):
            if j == end or kind_of(letters[j]) >= HYPHEN:
                if kind_of(letters[j - 1]) < HYPHEN and _count(counts, keys, start, j):
                    clitic_end = j
                if j == end or kind_of(letters[j]) != HYPHEN:
                    break
        if clitic_end:
            return clitic_end
    if PERIOD <= kind <= STOP:
        while i < end and PERIOD <= kind_of(letters[i]) <= STOP:
            i += 1
    elif not QUOTE <= kind <= CLOSER:
        while i < end and letters[i] == letters[start]:
            i += 1
    return i


@subroutine
def _word_end(letters: Array, cuts: Array, start: int, core: int) -> int:
    """Return where a word ends: at the first sign that does not join its two sides."""
    dotted = False
    for i in range(start + 1, core):
        kind = kind_of(letters[i])
        if kind < HYPHEN:
            if cuts[i] and kind > DIGIT:
                return i
            continue
        before, after = kind_of(letters[i - 1]), kind_of(letters[i + 1])
        scheme = kind == COMMA and after == SLASH and kind_of(letters[i + 2]) == SLASH
        if scheme or (kind == SLASH and dotted and before != DIGIT):
            while i < core and kind_of(letters[i]) != WIDE_STOP:
                i += 1
            return i + (kind_of(letters[i]) == SLASH)
        if before == DIGIT == after and (kind == COMMA) | (kind == SLASH):
            continue
        if after > DIGIT or not (kind <= JOINER or kind == PERIOD):
            return i
        dotted |= kind == PERIOD
    return core


@subroutine
def _part_end(
    letters: Array, keys: Array, counts: Array, start: int, end: int, splits_hyphens: bool
) -> int:
    """Return where the first part of an unknown word ends, if it has clitics or hyphens."""
    hyphen = 0
    for i in range(start + 1, end - 1):
        kind = kind_of(letters[i])
        if kind == APOSTROPHE:
            if i - 1 > start and _count(counts, keys, i - 1, end) > _count(counts, keys, i, end):
                return hyphen or i - 1
            if _count(counts, keys, start, i + 1) > _count(counts, keys, i, end):
                return hyphen or i + 1
        if HYPHEN <= kind <= APOSTROPHE and _count(counts, keys, i, end) > 1:
            return hyphen or i
        if JOINER <= kind <= SLASH:
            return end
        numeric = kind_of(letters[i - 1]) == DIGIT == kind_of(letters[i + 1])
        if kind == HYPHEN and splits_hyphens and not (hyphen or numeric):
            hyphen = i
    return hyphen or end


@subroutine
def _takes_period(
    letters: Array, keys: Array, counts: Array, start: int, end: int, dots_ordinals: bool
) -> bool:
    """Say whether the period after a word is a part of it."""
    if PERIOD <= kind_of(letters[end + 1]) <= STOP:
        return False
    bare, dotted = _count(counts, keys, start, end), _count(counts, keys, start, end + 1)
    if kind_of(letters[end - 1]) == DIGIT:
        return (
            dots_ordinals
            and kind_of(letters[end + 1]) == SPACE
            and kind_of(letters[end + 2]) == LOWER
        )
    if dotted and dotted * _STRAY >= bare:
        return True
    if end - start == 1:
        return kind_of(letters[start]) == UPPER and bare < _COMMON_LETTER
    return kind_of(letters[end - 2]) == PERIOD


@subroutine
def _phrase_end(
    letters: Array, keys: Array, counts: Array, openings: Array, start: int, end: int
) -> int:
    """Extend a word over spaces to the longest known word, such as "10 000"."""
    i = end
    while kind_of(letters[i]) == SPACE and _count(openings, keys, start, i):
        i += 1
        while kind_of(letters[i]) < HYPHEN:
            i += 1
        if kind_of(letters[i - 1]) < HYPHEN and _count(counts, keys, start, i):
            end = i
    return end


@kernel
def cut_tokens(
    letters: Array,
    keys: Array,
    cuts: Array,
    counts: Array,
    openings: Array,
    splits_hyphens: bool,
    dots_ordinals: bool,
    starts: Array,
    ends: Array,
) -> int:
    """Fill `starts` and `ends` with each token's letters; returns the number of tokens.

    Where ``cuts[i]`` is not 0, a token that starts at i ends there. Three newlines follow the text.
    `openings` holds the folded keys of what comes before each space in a word that has spaces.
    """
    n = i = chunk = core = ZERO
    while i < len(cuts):
        kind = kind_of(letters[np.uint64(i)])
        if kind >= SPACE:
            i += 1
            continue
        end = i
        while kind_of(letters[np.uint64(end)]) <= DIGIT:
            end += 1
        end += end == i
        if cuts[np.uint64(i)]:
            end = cuts[i]
        elif kind_of(letters[np.uint64(end)]) < SPACE:
            opens_chunk = i >= chunk
            if opens_chunk:
                chunk = end
                while kind_of(letters[chunk]) < SPACE:
                    chunk += 1
                core = chunk
                while core > i and kind_of(letters[core - 1]) >= HYPHEN:
                    core -= 1
            whole = _count(counts, keys, i, chunk) if opens_chunk else 0
            if (
                whole
                and kind_of(letters[chunk - 1]) != PERIOD
                and whole * _STRAY > _count(counts, keys, i, core)
            ):
                end = chunk
            elif kind >= HYPHEN and not (kind == JOINER and kind_of(letters[i + 1]) < DIGIT):
                end = _sign_end(letters, keys, counts, i, chunk)
            else:
                settled = end == core or _count(counts, keys, i, core) > 0
                end = core if settled else _word_end(letters, cuts, i, core)
                if (
                    kind_of(letters[end]) == PERIOD
                    and _takes_period(letters, keys, counts, i, end, dots_ordinals)
                ) or (
                    kind_of(letters[end]) == APOSTROPHE
                    and (_count(counts, keys, i, end + 1) > _count(counts, keys, i, end))
                ):
                    end += 1
                elif not (settled or end - i > LONGEST_SPAN or _count(counts, keys, i, end)):
                    end = _part_end(letters, keys, counts, i, end, splits_hyphens)
        if find(openings, folded_key(keys, i, end)) >= 0:
            end = _phrase_end(letters, keys, counts, openings, i, end)
        starts[np.uint64(n)], ends[np.uint64(n)] = i, end
        n += 1
        i = end + (kind_of(letters[np.uint64(end)]) >= SPACE)
    return n
