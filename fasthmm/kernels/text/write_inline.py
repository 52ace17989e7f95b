"""Write each token with its tag beside it: the slash and vertical formats."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.jit import kernel
from fasthmm.kernels.text.lines import LINE_FEED, SPACE
from fasthmm.kernels.text.output import put, put_share

_PLUS, _UNDERSCORE = b"+_"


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
    gap: int,
    hide_spaces: bool,
    out: Array,
) -> int:
    """Write ``word/TAG`` and then `gap` for each token; returns the number of bytes.

    Tag t is ``labels[places[t + 1] : places[t + 2]]``, and the separator comes before them all. A
    token of several parts gets ``TAG+TAG``. Unless `shares` is empty, a separator and those follow.
    """
    at = 0
    none, separator = places[0], places[1]
    for sentence in range(len(bounds) - 1):
        i, last = bounds[sentence], bounds[sentence + 1]
        if i == last:
            continue
        while i < last:
            word = at
            at = put(out, at, data, starts[np.uint64(i)], ends[np.uint64(i)])
            while hide_spaces and word < at:
                out[word] = _UNDERSCORE if out[word] == SPACE else out[word]
                word += 1
            first, end = i, i + parts[np.uint64(i)]
            at = put(out, at, labels, none, separator)
            while True:
                tag = np.uint64(tags[np.uint64(i)] + 1)
                at = put(out, at, labels, places[tag], places[tag + np.uint64(1)])
                i += 1
                if i == end:
                    break
                out[at] = _PLUS
                at += 1
            if len(shares):
                at = put(out, at, labels, none, separator)
                for part in range(first, end):
                    at = put_share(out, at, shares[part])
                    out[at] = _PLUS
                    at += part + 1 < end
            out[np.uint64(at)] = gap
            at += 1
        # A line of tokens loses its last space; a column of them gains a blank line.
        at -= gap == SPACE
        out[at] = LINE_FEED
        at += 1
    return at
