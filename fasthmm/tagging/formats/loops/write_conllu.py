"""Write CoNLL-U, afresh or over the columns of an existing file.

`targets` holds the numbers of the columns to fill, counted from 0 and rising, and `cells`
(n_targets, n_words) the strings that go there.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel, subroutine, uncounted
from fasthmm.jit.instructions import STRIDE
from fasthmm.tagging.formats.loops.lines import LINE_FEED, SPACE, TAB
from fasthmm.tagging.formats.loops.output import (
    Spans,
    literal,
    put,
    put_literal,
    put_number,
    put_one,
    put_row,
    put_share,
)
from fasthmm.tagging.formats.loops.scan_rows import COLUMNS

_BAR, _DASH, _UNDERSCORE = b"|-_"
_TEXT = literal(b"\n# text = ")
_CONFIDENCE = literal(b"Confidence=")
_NO_SPACE = literal(b"SpaceAfter=No")
_BLANK_COLUMNS = literal(b"\t_" * (COLUMNS - 3) + b"\t")


@subroutine
def _put_misc(out: Array, at: int, data: Array, start: int, end: int, share: float) -> int:
    """Append a MISC column with one confidence: in the place of its first, or else last."""
    if end - start == 1 and data[start] == _UNDERSCORE:
        start = end
    placed = False
    while start < end:
        stop = start
        while stop < end and data[stop] != _BAR:
            stop += 1
        earlier = stop - start >= len(_CONFIDENCE) - STRIDE
        for j in range(len(_CONFIDENCE) - STRIDE):
            earlier = earlier and data[start + j] == _CONFIDENCE[j]
        if not (earlier and placed):
            if earlier:
                at, placed = put_share(out, put_literal(out, at, _CONFIDENCE), share), True
            else:
                at = put(out, at, data, np.uint32(start), np.uint32(stop))
            out[at] = _BAR
            at += 1
        start = stop + 1
    return at - 1 if placed else put_share(out, put_literal(out, at, _CONFIDENCE), share)


@uncounted
@kernel
def rewrite_conllu(
    data: Array,
    size: int,
    columns: Array,
    cells: Spans,
    shares: Array,
    targets: Array,
    misc: int,
    out: Array,
) -> int:
    """Copy ``data[:size]`` with new tags; returns the number of bytes.

    If the column `misc` is among the targets, it gets `shares` and not its cells.
    """
    labels, firsts, lasts = cells
    at = 0
    done = np.uint32(0)
    for i in range(len(columns)):
        for j in range(len(targets)):
            start, end = columns[i, targets[j]], np.uint32(columns[i, targets[j] + 1] - 1)
            at, done = put_row(out, at, data, done, start), end
            if targets[j] == misc:
                at = _put_misc(out, at, data, int(np.int64(start)), int(np.int64(end)), shares[i])
            else:
                at = put(out, at, labels, firsts[j, i], lasts[j, i])
    return put(out, at, data, done, np.uint32(size))


@uncounted
@kernel
def write_conllu(
    data: Array,
    starts: Array,
    ends: Array,
    bounds: Array,
    surface: tuple[Array, Array, Array],
    cells: Spans,
    shares: Array,
    targets: Array,
    headings: Spans,
    numbers: Array,
    next_block: int,
    out: Array,
) -> int:
    """Write sentences with their text, ranges and spacing; returns the number of bytes.

    Each starts with its string of `headings` and its number of `numbers`, which end its id.
    `next_block` is the byte at which the token after the last one starts, or -1.
    """
    labels, firsts, lasts = cells
    token_starts, token_ends, parts = surface
    at = 0
    for sentence in range(len(bounds) - 1):
        first, last = bounds[sentence], bounds[sentence + 1]
        if first == last:
            continue
        at = put_number(out, put_one(out, at, headings, sentence), numbers[sentence])
        at = put_literal(out, at, _TEXT)
        for i in range(first, last):
            if parts[i]:
                out[at] = SPACE
                at += i > first and token_starts[i] > token_ends[i - 1]
                at = put(out, at, data, token_starts[i], token_ends[i])
        out[at] = LINE_FEED
        at += 1
        for i in range(first, last):
            following = i + parts[i]
            next_start = token_starts[following] if following < len(parts) else next_block
            joined = parts[i] and next_start == token_ends[i]
            if parts[i] > 1:
                at = put_number(out, at, i - first + 1)
                out[at] = _DASH
                at = put_number(out, at + 1, following - first)
                out[at] = TAB
                at = put(out, at + 1, data, token_starts[i], token_ends[i])
                at = put_literal(out, at, _BLANK_COLUMNS)
                out[at] = _UNDERSCORE
                at = put_literal(out, at, _NO_SPACE) if joined else at + 1
                out[at] = LINE_FEED
                at, joined = at + 1, False
            at = put_number(out, at, i - first + 1)
            out[at] = TAB
            at = put(out, at + 1, data, starts[i], ends[i])
            j = 0
            for column in range(2, COLUMNS):
                out[at], out[at + 1] = TAB, _UNDERSCORE
                at += 2
                if j < len(targets) and targets[j] == column:
                    at = put(out, at - 1, labels, firsts[j, i], lasts[j, i])
                    j += 1
            if len(shares):
                at = put_share(out, put_literal(out, at - 1, _CONFIDENCE), shares[i])
                out[at] = _BAR
                at += 2 * (joined != 0)
            if joined:
                at = put_literal(out, at - 1, _NO_SPACE)
            out[at] = LINE_FEED
            at += 1
        out[at] = LINE_FEED
        at += 1
    return at
