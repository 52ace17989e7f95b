"""Cut spelled prose into tokens, as the model's training corpus did.

`counts` is a table from the folded keys of the corpus's words to their counts. A *chunk* is what
lies between spaces, and its *core* is the chunk without the signs at its end.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel, subroutine
from fasthmm.tagging.text.loops.addresses import address_end, in_mailbox, leaves_host
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.join_phrases import gap_end, phrase_end
from fasthmm.tagging.text.loops.spelling import (
    APOSTROPHE,
    CLOSER,
    COMMA,
    DIGIT,
    HYPHEN,
    JOINER,
    LONGEST_SPAN,
    LOWER,
    OPENER,
    PERIOD,
    QUOTE,
    SLASH,
    SPACE,
    STOP,
    SYMBOL,
    UPPER,
    ZERO,
    folded_key,
    kind_of,
)
from fasthmm.tagging.text.loops.symbols import symbol_end

_COMMON_LETTER = 50  # a letter seen this often is a word, and not an initial, before a period
_STRAY = 3  # a word with a sign attached is a slip if the bare word is this many times commoner
# Before a number, a word of so many letters is an abbreviation if it was seen less often than this.
_RARE_BY_LENGTH = (0, 500, 500, 50, 10, 3, 3)
_SHORT_TITLE = 3  # letters; so is a word this short with a capital, however common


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
def _word_end(
    data: Array, places: Array, letters: Array, cuts: Array, start: int, core: int
) -> int:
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
        if scheme or (dotted and leaves_host(data, places, letters, i)):
            return address_end(data, places, letters, i)
        if kind == SYMBOL and in_mailbox(data, places, letters, i, core):
            continue
        if before == DIGIT == after and (kind == COMMA) | (kind == SLASH):
            continue
        if after > DIGIT or not (kind <= JOINER or kind == PERIOD):
            return i
        dotted |= kind == PERIOD
    return core


@subroutine
def _opens_fraction(letters: Array, at: int) -> bool:
    """Say whether a period is the start of a number, and not the end of what comes before."""
    before = kind_of(letters[at - 1]) if at else SPACE
    free = (before >= SYMBOL) | (before == OPENER) | (before == HYPHEN)
    return free and kind_of(letters[at + 1]) == DIGIT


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
        if JOINER <= kind <= SLASH or (kind == PERIOD and kind_of(letters[i + 1]) == LOWER):
            return end
        numeric = kind_of(letters[i - 1]) == DIGIT == kind_of(letters[i + 1])
        if kind == HYPHEN and splits_hyphens and not (hyphen or numeric):
            hyphen = i
    return hyphen or end


@subroutine
def _takes_period(
    letters: Array,
    keys: Array,
    counts: Array,
    space: np.uint64,
    start: int,
    end: int,
    dots_ordinals: bool,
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
    after = gap_end(letters, space, end + 1)
    if end - start < len(_RARE_BY_LENGTH) and after > end + 1:
        titled = end - start <= _SHORT_TITLE and kind_of(letters[start]) == UPPER
        titled &= kind_of(letters[end - 1]) == LOWER
        numbered = kind_of(letters[after + (kind_of(letters[after]) == OPENER)]) == DIGIT
        if numbered and (titled or bare < _RARE_BY_LENGTH[end - start]):
            return True
    if end - start == 1:
        return kind_of(letters[start]) == UPPER and bare < _COMMON_LETTER
    return kind_of(letters[end - 2]) == PERIOD


@kernel
def cut_tokens(
    data: Array,
    places: Array,
    letters: Array,
    keys: Array,
    cuts: Array,
    counts: Array,
    openings: Array,
    space: np.uint64,
    splits_hyphens: bool,
    dots_ordinals: bool,
    starts: Array,
    ends: Array,
) -> tuple[int, bool]:
    """Fill `starts` and `ends` with tokens' letters; returns how many, and if any is loose.

    Where ``cuts[i]`` is not 0, a token that starts at i ends there. Three newlines follow the text.
    `openings` holds the folded keys of what comes before each space in a word that has spaces.
    """
    n = i = chunk = core = ZERO
    any_loose = False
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
            elif kind == SYMBOL:
                end = symbol_end(data, places, letters, i, chunk)
            elif kind == PERIOD and _opens_fraction(letters, i):
                end = _word_end(data, places, letters, cuts, i, core)
            elif kind >= HYPHEN and not (kind == JOINER and kind_of(letters[i + 1]) < DIGIT):
                end = _sign_end(letters, keys, counts, i, chunk)
            else:
                settled = end == core or _count(counts, keys, i, core) > 0
                end = core if settled else _word_end(data, places, letters, cuts, i, core)
                if (
                    kind_of(letters[end]) == PERIOD
                    and _takes_period(letters, keys, counts, space, i, end, dots_ordinals)
                ) or (
                    kind_of(letters[end]) == APOSTROPHE
                    and (_count(counts, keys, i, end + 1) > _count(counts, keys, i, end))
                ):
                    end += 1
                elif not (settled or end - i > LONGEST_SPAN or _count(counts, keys, i, end)):
                    end = _part_end(letters, keys, counts, i, end, splits_hyphens)
                    while places[end] == places[end - 1]:  # inside a ligature
                        end += 1
        if find(openings, folded_key(keys, i, end)) >= 0:
            end, loose = phrase_end(letters, keys, counts, openings, space, i, end)
            any_loose |= loose
        starts[np.uint64(n)], ends[np.uint64(n)] = i, end
        n += 1
        i = end + (kind_of(letters[np.uint64(end)]) >= SPACE)
    return n, any_loose
