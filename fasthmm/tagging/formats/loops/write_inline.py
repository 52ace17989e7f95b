"""Write each token with its tag beside it: the slash and vertical formats."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel
from fasthmm.jit.instructions import low_bytes, pop_bit
from fasthmm.tagging.formats.loops.lines import LINE_FEED, SPACE
from fasthmm.tagging.formats.loops.output import put, put_share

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
    keep_empty: bool,
    out: Array,
) -> int:
    """Write ``word/TAG`` and then `gap` for each token; returns the number of bytes.

    Tag t is ``labels[places[t + 1] : places[t + 2]]``. Each starts with the separator, which also
    stands alone before them all. A token of several parts gets ``TAG+TAG``. Unless `shares` is
    empty, a separator and the product of the parts' shares follow. With `keep_empty`, an empty
    sentence is an empty line.
    """
    at = first = last = 0
    none, separator = places[0], places[1]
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
                word, at = at, put(out, at, data, starts[i], ends[i])
                if hide_spaces and pop_bit(low_bytes(data, starts[i], SPACE))[0] < at - word:
                    for j in range(word, at):
                        out[j] = _UNDERSCORE if out[j] == SPACE else out[j]
            else:
                out[at - 1] = _PLUS
                label = np.uint32(label + separator)
            at = put(out, at, labels, label, label_end)
            if len(shares) and token == last:
                share = 1.0
                for part in range(first, last + 1):
                    share *= shares[part]
                at = put_share(out, put(out, at, labels, none, separator), share)
            out[np.uint64(at)] = gap
            at += 1
        # A line of tokens loses its last space; a column of them gains a blank line.
        at -= gap == SPACE
        out[at] = LINE_FEED
        at += 1
    return at
