"""Cut spelled prose into tokens, as the model's training corpus did.

`counts` is a table from the folded keys of the corpus's words to their counts. A *chunk* is what
lies between spaces, and its *core* is the chunk without the signs at its end.
"""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, subroutine, uncounted
from fasthmm.tagging.text.loops.addresses import address_end, in_mailbox, leaves_host
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.join_phrases import phrase_end
from fasthmm.tagging.text.loops.sieve import may_hold
from fasthmm.tagging.text.loops.spelling import (
    APOSTROPHE,
    CLOSER,
    COMMA,
    DIGIT,
    HYPHEN,
    JOINER,
    LONGEST_SPAN,
    LOWER,
    NEWLINE,
    OPENER,
    PERIOD,
    QUOTE,
    SLASH,
    SPACE,
    STOP,
    SYMBOL,
    UPPER,
    ZERO,
    Spelled,
    folded_key,
    kind_of,
    spell_prose,
)
from fasthmm.tagging.text.loops.symbols import symbol_end
from fasthmm.tagging.text.loops.tokens import BREAK, GLUED, LONG_KEY, SPACED, Tokens, shape_of

_STRIP = 1024  # bytes
_PAUSES, _BLANKS = tuple(b",."), tuple(b" \r\n")
_STRAY = 3  # a word with a sign attached is a slip if the bare word is this many times commoner


class Rules(NamedTuple):
    """What a model knows of tokens."""

    counts: Array
    signed: Array  # a sieve of the words that hold a sign
    openings: Array  # a table of what comes before each space in a word that has spaces
    space: np.uint64  # the letter
    splits_hyphens: bool
    dots_ordinals: bool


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
    data: Array, places: Array, letters: Array, is_unspaced: bool, start: int, core: int
) -> int:
    """Return where a word ends: at the first sign that does not join its two sides."""
    dotted = False
    for i in range(start + 1, core):
        kind = kind_of(letters[i])
        if kind < HYPHEN:
            if is_unspaced and kind > DIGIT:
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
def _takes_period(
    letters: Array, keys: Array, counts: Array, start: int, end: int, dots_ordinals: bool
) -> bool:
    """Say whether the period after a word is surely a part of it. Sentences settle the others."""
    if PERIOD <= kind_of(letters[end + 1]) <= STOP:
        return False
    is_number = kind_of(letters[end - 1]) == DIGIT
    dotted = _count(counts, keys, start, end + 1)
    if dotted and dotted * _STRAY >= _count(counts, keys, start, end):
        return dots_ordinals or not is_number
    return end - start > 1 and kind_of(letters[end - 2]) == PERIOD and not is_number


@subroutine
def _runs_on(letters: Array, at: int, end: int) -> bool:
    """Say whether the period at `at` lacks its space, as in "ended.The" but not "A.Name@host"."""
    if kind_of(letters[at - 1]) == UPPER or kind_of(letters[at + 1]) != UPPER:
        return False
    for i in range(at + 2, end):
        if kind_of(letters[i]) != LOWER and not HYPHEN <= kind_of(letters[i]) <= APOSTROPHE:
            return False
    return True


@uncounted
@subroutine
def _part_end(letters: Array, keys: Array, rules: Rules, start: int, end: int) -> int:
    """Return where the first part of an unknown word ends, if it has clitics, hyphens or a stop."""
    counts, hyphen = rules.counts, 0
    for i in range(start + 1, end - 1):
        kind = kind_of(letters[i])
        if kind == APOSTROPHE:
            if i - 1 > start and _count(counts, keys, i - 1, end) > _count(counts, keys, i, end):
                return hyphen or i - 1
            if _count(counts, keys, start, i + 1) > _count(counts, keys, i, end):
                return hyphen or i + 1
        if HYPHEN <= kind <= APOSTROPHE and _count(counts, keys, i, end) > 1:
            return hyphen or i
        if kind == PERIOD and _runs_on(letters, i, end):
            return hyphen or i + _takes_period(letters, keys, counts, start, i, rules.dots_ordinals)
        if JOINER <= kind <= SLASH or (kind == PERIOD and kind_of(letters[i + 1]) == LOWER):
            return end
        numeric = kind_of(letters[i - 1]) == DIGIT == kind_of(letters[i + 1])
        if kind == HYPHEN and rules.splits_hyphens and not (hyphen or numeric):
            hyphen = 0 if _count(counts, keys, start, i + 1) else i  # a prefix stays on
    return hyphen or end


@inline
def _skip_space(letters: Array, start: int, n: int) -> tuple[int, int]:
    """Return where the white space at `start` ends, and the joint that it makes."""
    i, feeds, returns = start, 0, 0
    while i < n and kind_of(letters[i]) >= SPACE:
        feeds += letters[i] == letters[n]
        returns += kind_of(letters[i]) == NEWLINE and letters[i] != letters[n]
        i += 1
    return i, BREAK if max(feeds, returns) > 1 else SPACED


@inline
def _chunk_at(letters: Array, start: int) -> tuple[int, int]:
    """Return where the chunk that begins at `start` ends, and where its core does."""
    chunk = start
    while kind_of(letters[np.uint64(chunk)]) < SPACE:
        chunk += 1
    core = chunk
    while core > start and kind_of(letters[np.uint64(core - 1)]) >= HYPHEN:
        core -= 1
    return chunk, core


@inline
def _is_whole(spelled: Spelled, counts: Array, start: int, core: int, chunk: int) -> bool:
    """Say whether a chunk is a known word, signs and all."""
    whole = _count(counts, spelled.keys, start, chunk)
    if not whole or kind_of(spelled.letters[chunk - 1]) == PERIOD:
        return False
    return core == chunk or whole * _STRAY > _count(counts, spelled.keys, start, core)


@inline
def _token_end(
    data: Array,
    spelled: Spelled,
    rules: Rules,
    is_unspaced: bool,
    start: int,
    core: int,
    chunk: int,
) -> int:
    """Return where a token ends in a chunk that has signs."""
    _, letters, places, keys = spelled
    counts, kind = rules.counts, kind_of(letters[start])
    if kind == SYMBOL:
        return symbol_end(data, places, letters, start, chunk)
    if kind == PERIOD and _opens_fraction(letters, start):
        return _word_end(data, places, letters, is_unspaced, start, core)
    if kind >= HYPHEN and not (kind == JOINER and kind_of(letters[start + 1]) < DIGIT):
        return _sign_end(letters, keys, counts, start, chunk)
    end, is_known = core, _count(counts, keys, start, core) > 0
    if not is_known:
        end = _word_end(data, places, letters, is_unspaced, start, core)
        is_known = end < core and _count(counts, keys, start, end) > 0
    following = kind_of(letters[end])
    if following == PERIOD and _takes_period(
        letters, keys, counts, start, end, rules.dots_ordinals
    ):
        return end + 1
    if following == APOSTROPHE and (
        _count(counts, keys, start, end + 1) > _count(counts, keys, start, end)
    ):
        return end + 1
    if not is_known and end - start <= LONGEST_SPAN:
        end = _part_end(letters, keys, rules, start, end)
        while places[end] == places[end - 1]:  # inside a ligature
            end += 1
    return end


@uncounted
@subroutine
def _cut_strip(
    data: Array,
    spelled: Spelled,
    n_letters: int,
    joined: Array,
    rules: Rules,
    signs: Array,
    tokens: Tokens,
    n: int,
) -> tuple[int, bool]:
    """Add a spelled strip's tokens after the first n; returns the new n, and if any is loose."""
    _, letters, places, keys = spelled
    # Most of the time would go on wrong guesses of branches, so words' ends are listed first.
    sign = ZERO
    for i in range(n_letters + 1):
        signs[np.uint64(sign)] = i
        sign += kind_of(letters[i]) > DIGIT
    sign = chunk = core = ZERO
    any_loose, is_unspaced = False, len(joined) > 0
    i, joint = _skip_space(letters, ZERO, n_letters)
    while i < n_letters:
        while signs[np.uint64(sign)] < i:
            sign += 1
        kind, end = (
            kind_of(letters[np.uint64(i)]),
            max(int(np.int64(signs[np.uint64(sign)])), i + 1),
        )
        following = kind_of(letters[np.uint64(end)])
        # The usual word comes before a space, or before one sign and a space.
        is_plain = following >= SPACE or (
            (kind <= DIGIT)
            & (following >= HYPHEN)
            & (kind_of(letters[np.uint64(end + 1)]) >= SPACE)
            & (not may_hold(rules.signed, folded_key(keys, i, end + 1)))
        )
        if is_unspaced and DIGIT < kind < HYPHEN:
            while joined[places[end]]:
                end += 1
        elif not is_plain:
            opens_chunk = i >= chunk
            if opens_chunk:
                chunk, core = _chunk_at(letters, i)
            if opens_chunk and _is_whole(spelled, rules.counts, i, core, chunk):
                end = chunk
            else:
                end = _token_end(data, spelled, rules, is_unspaced, i, core, chunk)
        key = folded_key(keys, i, end)
        if find(rules.openings, key) >= 0:
            end, loose = phrase_end(
                letters, keys, rules.counts, rules.openings, rules.space, i, end
            )
            key, any_loose = folded_key(keys, i, end), any_loose | loose
        at = np.uint64(n)
        tokens.starts[at], tokens.ends[at] = places[np.uint64(i)], places[np.uint64(end)]
        tokens.keys[at] = key if end - i <= LONGEST_SPAN else LONG_KEY
        tokens.shapes[at], tokens.joints[at] = shape_of(letters, i, end), joint
        n += 1
        is_spaced = kind_of(letters[np.uint64(end)]) >= SPACE
        i, joint = end + is_spaced, SPACED if is_spaced else GLUED
        if kind_of(letters[np.uint64(i)]) >= SPACE:
            i, joint = _skip_space(letters, end, n_letters)
    return n, any_loose


@uncounted
@kernel
def cut_tokens(
    data: Array,
    size: int,
    joined: Array,
    rules: Rules,
    spelled: Spelled,
    signs: Array,
    tokens: Tokens,
) -> tuple[int, bool]:
    """Fill `tokens` from ``data[:size]``; returns how many there are, and if any is loose.

    `joined` marks the bytes that go on with a word of a script without spaces, or is empty if
    there is none. `spelled` and `signs` are scratch. They stay in the CPU's cache, as the text is
    taken in strips, which end between a comma or a period and white space: no token spans that.
    """
    n = end = ZERO
    any_loose = False
    while end < size:
        start, end = end, min(end + _STRIP, size)
        while end < size and not (data[end - 1] in _PAUSES and data[end] in _BLANKS):
            end += 1
        n_letters = spell_prose(data, start, end, spelled)
        n, loose = _cut_strip(data, spelled, n_letters, joined, rules, signs, tokens, n)
        any_loose |= loose
    tokens.joints[0] = tokens.joints[n] = BREAK
    return n, any_loose
