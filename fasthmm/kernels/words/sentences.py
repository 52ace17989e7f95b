"""Group tokens of prose into sentences, and find the contractions among them."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.jit import kernel
from fasthmm.kernels.words.spelling import (
    APOSTROPHE,
    CLOSER,
    COMMA,
    LOWER,
    PERIOD,
    QUOTE,
    WIDE_STOP,
    Spelled,
    exact_key,
    folded_key,
    kind_of,
)
from fasthmm.kernels.words.table import find

LONGEST_SENTENCE = 1000  # tokens; text with no stops is cut at the next space, or at twice this


@kernel
def find_sentences(data: Array, spelled: Spelled, starts: Array, ends: Array, bounds: Array) -> int:
    """Fill `bounds` with each sentence's first token, and the end; returns how many there are.

    A sentence ends at a blank line, and after a stop and its closing quotes unless the text goes on
    in lower case on the same line. `starts` and `ends` count letters.
    """
    letters, places = spelled.letters, spelled.places
    n = bounds[0] = 0
    stop = 0
    for token in range(1, len(starts)):
        last = kind_of(letters[ends[token - 1] - 1])
        if PERIOD <= last <= WIDE_STOP and kind_of(letters[starts[token - 1]]) >= PERIOD:
            stop = last
        feeds = returns = 0
        for i in range(ends[token - 1], starts[token]):
            feeds += data[places[i]] == 10
            returns += data[places[i]] == 13
        lines = max(feeds, returns)
        spaced = ends[token - 1] < starts[token]
        kind = kind_of(letters[starts[token]])
        closes = kind == CLOSER or (not spaced and ((kind == QUOTE) | (kind == APOSTROPHE)))
        goes_on = closes or PERIOD <= kind <= COMMA or (kind == LOWER and not lines)
        if (
            lines > 1
            or (stop and not goes_on and (spaced or stop == WIDE_STOP))
            or token - bounds[n] >= LONGEST_SENTENCE * (2 - spaced)
        ):
            n += 1
            bounds[n] = token
            stop = 0
        elif not closes:
            stop = 0
    n += len(starts) > 0
    bounds[n] = len(starts)
    return n


@kernel
def find_contractions(
    spelled: Spelled, starts: Array, ends: Array, table: Array, found: Array
) -> None:
    """Put each token's contraction, or -1, in `found`. One in lower case serves any casing."""
    for token in range(len(starts)):
        start, end = np.int64(starts[token]), np.int64(ends[token])
        found[token] = find(table, exact_key(spelled.letters, start, end))
        if found[token] < 0:
            found[token] = find(table, folded_key(spelled.keys, start, end))
