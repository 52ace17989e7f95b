"""Write a vertical file again, line for line, with new tags."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel, subroutine, uncounted
from fasthmm.tagging.formats.loops import lines
from fasthmm.tagging.formats.loops.output import Spans, put, put_further


@subroutine
def _put_lines(out: Array, at: int, data: Array, start: int, stop: int) -> int:
    """Append the lines from `start` that end before `stop`, less the white space at their ends."""
    while start < stop:
        end = start = lines.after_mark(data, start)
        while end < stop and not lines.ends_line(data[end]):
            end += 1
        if end >= stop:
            break
        following = lines.next_line(data, end)
        while end > start and lines.is_space(data[end - 1]):
            end -= 1
        at = put(out, at, data, np.uint32(start), np.uint32(end))
        out[at] = lines.LINE_FEED
        at, start = at + 1, following
    return at


@uncounted
@kernel
def rewrite_vertical(
    data: Array,
    size: int,
    starts: Array,
    ends: Array,
    tags: Array,
    shares: Array,
    labels: Array,
    places: Array,
    further: Spans,
    replaced: int,
    out: Array,
) -> int:
    """Copy ``data[:size]`` with each word's tag as its second field; returns the number of bytes.

    It takes the place of `replaced` fields: one or none. Tags are as for `write_inline`, and
    `further` and `shares` become the last fields. Lines end in a line feed, and a blank line
    follows a word on the last line.
    """
    at = i = int(np.int64(0))  # a plain 0 would have Numba compile the subroutines once more
    for token in range(len(tags)):
        word = np.uint64(token)
        if i < starts[word]:
            at = _put_lines(out, at, data, i, int(np.int64(starts[word])))
        tag = np.uint16(tags[word])
        at = put(out, at, data, starts[word], ends[word])
        at = put(out, at, labels, places[tag + np.uint16(1)], places[tag + np.uint16(2)])
        i = int(np.int64(ends[word]))
        tabs = 0
        while not lines.ends_line(data[np.uint64(i)]):
            tabs += data[np.uint64(i)] == lines.TAB
            out[np.uint64(at)] = data[np.uint64(i)]
            at += tabs > replaced
            i += 1
        while tabs > replaced and out[at - 1] == lines.SPACE:
            at -= 1
        at = put_further(out, at, further, shares, token, token, labels, places[1], False)
        out[np.uint64(at)] = lines.LINE_FEED
        at, i = at + 1, lines.next_line(data, i)
    if i < size:
        return _put_lines(out, at, data, i, size + int(not lines.ends_line(data[size - 1])))
    out[at] = lines.LINE_FEED
    return int(at + (len(tags) > 0))
