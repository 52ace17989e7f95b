"""Group tokens of prose into sentences."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel, subroutine
from fasthmm.tagging.text.loops.spelling import (
    APOSTROPHE,
    CLOSER,
    COMMA,
    HYPHEN,
    LOWER,
    OPENER,
    PERIOD,
    QUOTE,
    WIDE_STOP,
    Spelled,
    kind_of,
)

LONGEST_SENTENCE = 1000  # tokens; text with no stops is cut at the next space, or at twice this
_LONGEST_NOTE = 8  # tokens
_OPEN_NOTE, _CLOSE_NOTE = b"[]"


@subroutine
def _note_end(data: Array, places: Array, starts: Array, ends: Array, first: int) -> int:
    """Return the last token of a mark such as "[1]" that starts at token `first`, or 0."""
    if data[places[starts[first]]] == _OPEN_NOTE:
        for token in range(first + 1, min(first + _LONGEST_NOTE, len(starts))):
            if starts[token] - ends[token - 1] > 1:
                break
            if data[places[starts[token]]] == _CLOSE_NOTE:
                return token
    return 0


@kernel
def find_sentences(data: Array, spelled: Spelled, starts: Array, ends: Array, bounds: Array) -> int:
    """Fill `bounds` with each sentence's first token, and the end; returns how many there are.

    A sentence ends at a blank line, and after a stop and its closing quotes and note marks unless
    the text goes on in lower case. `starts` and `ends` count letters.
    """
    letters, places = spelled.letters, spelled.places
    n = bounds[0] = 0
    stop = opening = note_end = 0
    for token in range(1, len(starts)):
        at = np.uint64(token)
        before, start = ends[at - np.uint64(1)], starts[at]
        last = kind_of(letters[np.uint64(before - 1)])
        usual = (start - before <= 1) & (not stop) & (token - opening < LONGEST_SENTENCE)
        if usual & (not PERIOD <= last <= WIDE_STOP) or token <= note_end:
            continue
        if PERIOD <= last <= WIDE_STOP and kind_of(letters[starts[token - 1]]) >= PERIOD:
            stop = last
        feeds = returns = 0
        for i in range(before, start):
            feeds += data[places[i]] == 10
            returns += data[places[i]] == 13
        lines = max(feeds, returns)
        spaced = before < start
        kind = kind_of(letters[start])
        # Languages point their quotes either way, so the side that a quote touches decides.
        leads = kind_of(letters[ends[at]]) < HYPHEN
        if spaced:
            closes = kind == CLOSER and not leads
        elif kind == OPENER:
            note_end = _note_end(data, places, starts, ends, token) if stop else 0
            closes = note_end > 0 or not (leads or stop == WIDE_STOP)
        else:
            closes = (kind == CLOSER) | (kind == QUOTE) | (kind == APOSTROPHE)
        goes_on = closes or PERIOD <= kind <= COMMA or kind == LOWER
        if (
            lines > 1
            or (stop and not goes_on and (spaced or stop == WIDE_STOP))
            or token - opening >= LONGEST_SENTENCE * (2 - spaced)
        ):
            n += 1
            bounds[n] = opening = token
            stop = 0
        elif not closes:
            stop = 0
    n += len(starts) > 0
    bounds[n] = len(starts)
    return n
