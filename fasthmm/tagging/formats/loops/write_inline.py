"""Write each token with its tag beside it: the slash and vertical formats."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel, uncounted
from fasthmm.tagging.formats.loops.lines import LINE_FEED, SPACE
from fasthmm.tagging.formats.loops.output import Spans, put, put_further, put_word

_PLUS = ord("+")


@uncounted
@kernel
def write_inline(
    data: Array,
    starts: Array,
    ends: Array,
    parts: Array,
    bounds: Array,
    tags: Array,
    shares: Array,
    labels: Array,
    places: Array,
    further: Spans,
    gap: int,
    hide_spaces: bool,
    keep_empty: bool,
    out: Array,
) -> int:
    """Write ``word/TAG`` and then `gap` for each token; returns the number of bytes.

    Tag t is ``labels[places[t + 1] : places[t + 2]]``. Each starts with the separator, which also
    stands alone before them all. A token of several parts gets ``TAG+TAG``. `further` and `shares`
    follow, as `put_further` describes. With `keep_empty`, an empty sentence is an empty line.
    """
    at = first = last = 0
    separator = places[1]
    has_more, is_spaced = len(shares) + len(further[1]) > 0, gap == SPACE
    for sentence in range(len(bounds) - 1):
        if bounds[sentence] == bounds[sentence + 1]:
            out[at] = LINE_FEED
            at += keep_empty
            continue
        for token in range(bounds[sentence], bounds[sentence + 1]):
            i = np.uint64(token)
            tag = np.uint16(tags[i])
            label, label_end = places[tag + np.uint16(1)], places[tag + np.uint16(2)]
            if parts[i]:
                first, last = token, token + parts[i] - 1
                at = put_word(out, at, data, starts[i], ends[i], hide_spaces)
            else:
                out[at - 1] = _PLUS
                label = np.uint32(label + separator)
            at = put(out, at, labels, label, label_end)
            if has_more and token == last:
                at = put_further(
                    out, at, further, shares, first, last, labels, separator, is_spaced
                )
            out[np.uint64(at)] = gap
            at += 1
        # A line of tokens loses its last space; a column of them gains a blank line.
        at -= is_spaced
        out[at] = LINE_FEED
        at += 1
    return at
