"""Group tokens of prose into sentences."""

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
    kind_of,
)

LONGEST_SENTENCE = 1000  # tokens; text with no stops is cut at the next space, or at twice this


@kernel
def find_sentences(data: Array, spelled: Spelled, starts: Array, ends: Array, bounds: Array) -> int:
    """Fill `bounds` with each sentence's first token, and the end; returns how many there are.

    A sentence ends at a blank line, and after a stop and its closing quotes unless the text goes on
    in lower case on the same line. `starts` and `ends` count letters.
    """
    letters, places = spelled.letters, spelled.places
    n = bounds[0] = 0
    stop = opening = 0
    for token in range(1, len(starts)):
        at = np.uint64(token)
        before, start = ends[at - np.uint64(1)], starts[at]
        last = kind_of(letters[np.uint64(before - 1)])
        usual = (start - before <= 1) & (not stop) & (token - opening < LONGEST_SENTENCE)
        if usual & (not PERIOD <= last <= WIDE_STOP):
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
        closes = kind == CLOSER or (not spaced and ((kind == QUOTE) | (kind == APOSTROPHE)))
        goes_on = closes or PERIOD <= kind <= COMMA or (kind == LOWER and not lines)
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
