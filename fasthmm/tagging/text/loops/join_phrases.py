"""Join the known words that hold spaces, however their lines were wrapped."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.spelling import (
    ATTACHES,
    BASE,
    HYPHEN,
    LONGEST_SPAN,
    NEWLINE,
    SPACE,
    WIDE_STOP,
    folded,
    folded_key,
    kind_of,
    read_letter,
)

_BLANK = ord(" ")


@inline
def gap_end(letters: Array, space: np.uint64, start: int) -> int:
    """Return where the spaces and line break at `start` end, or `start` if a line is blank."""
    i = start
    last = earlier = space  # line ends: CR and LF may each come once
    while letters[i] == space or kind_of(letters[i]) == NEWLINE:
        if letters[i] != space:
            if (letters[i] == last) | (letters[i] == earlier):
                return start
            last, earlier = letters[i], last
        i += 1
    return i


@inline
def _has_room(letters: Array, end: int) -> bool:
    """Say whether white space, which `close_gaps` can widen, comes before the next sentence."""
    for i in range(end, end + LONGEST_SPAN):
        if (kind_of(letters[i]) >= SPACE) | (kind_of(letters[i]) == WIDE_STOP):
            return kind_of(letters[i]) >= SPACE
    return False


@inline
def phrase_end(
    letters: Array,
    keys: Array,
    counts: Array,
    openings: Array,
    space: np.uint64,
    start: int,
    end: int,
) -> tuple[int, bool]:
    """Extend an opening to the longest known word, such as "10 000"; and say if it is loose.

    A word is loose if it has a gap other than one space.
    """
    i, key = end, folded_key(keys, start, end)
    loose = found_loose = False
    while True:
        after = gap_end(letters, space, i)
        if after == i or kind_of(letters[after]) >= HYPHEN:
            break
        loose |= (after > i + 1) | (letters[i] != space)
        i, key = after, key * BASE + folded(space)
        while kind_of(letters[i]) < HYPHEN:
            key = key * BASE + folded(letters[i])
            i += 1
        if find(counts, key) > 0 and (not loose or _has_room(letters, i)):
            end, found_loose = i, loose
        if find(openings, key) < 0:
            break
    return end, found_loose


@kernel
def close_gaps(data: Array, alphabet: Array, starts: Array, ends: Array) -> None:
    """Rewrite `data`, and move the tokens' bytes, so that each gap in a token is one space.

    The spare bytes become spaces in the next gap between tokens, so no sentence moves.
    """
    at = source = 0
    for token in range(len(starts)):
        if source < starts[token]:
            at = source = starts[token]
        end, starts[token] = ends[token], at
        gap = -1  # where the latest gap was written, until a letter follows it
        while source < end:
            letter, following = read_letter(data, source, alphabet)
            is_visible = not (kind_of(letter) == SPACE and letter & np.uint64(ATTACHES))
            is_space = is_visible and SPACE <= kind_of(letter) <= NEWLINE
            if is_space and (gap >= 0 or kind_of(letter) == NEWLINE):
                gap = at if gap < 0 else gap
                data[gap], at = _BLANK, gap + 1
            else:
                gap = at if is_space else -1 if is_visible else gap
                for i in range(source, following):
                    data[at] = data[i]
                    at += 1
            source = following
        ends[token] = at
        if token + 1 == len(starts) or end < starts[token + 1]:
            data[at:source] = _BLANK
