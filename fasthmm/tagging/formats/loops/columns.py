"""Scan a column file, and write it again with new tags.

A row that has a tab is parted at tabs, and any other at runs of spaces. `data` is as
`fasthmm.tagging.formats.loops.lines` describes.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel, subroutine, uncounted
from fasthmm.tagging.formats.loops.lines import (
    SPACE,
    TAB,
    after_mark,
    ends_line,
    is_space,
    next_line,
)
from fasthmm.tagging.formats.loops.output import Spans, put, put_further

WORD_START, WORD_END, TAG_START, TAG_END, ROW_END, WIDTH = range(6)

_DOCUMENT = np.frombuffer(b"-DOCSTART-", np.uint8)
_HASH, _EQUALS, _COLON = b"#=:"


@subroutine
def _is_structure(data: Array, start: int, end: int) -> bool:
    """Say whether a line starts a document, or is a comment: ``# id = 7`` or ``# id: 7``."""
    if data[start] == _HASH and data[start + 1] == SPACE:
        i = start + 2
        while not is_space(data[i]):
            i += 1
        is_label = i > start + 3 and data[i - 1] == _COLON
        return bool(i + 2 <= end and data[i] == SPACE and (is_label or data[i + 1] == _EQUALS))
    i = 0
    while i < len(_DOCUMENT) and data[start + i] == _DOCUMENT[i]:
        i += 1
    return i == len(_DOCUMENT)


@uncounted
@kernel
def scan_columns(
    data: Array, size: int, word: int, tag: int, rows: Array, bounds: Array, openings: Array
) -> tuple[int, int]:
    """Find the columns `word` and `tag`, counted from 1; returns the numbers of rows and sentences.

    ``rows[:, i]`` gets what the constants above name, for row i. A column that it lacks is empty,
    at its end. `openings` gets the byte at which each sentence starts, and `bounds` its first row.
    """
    n = n_sentences = i = 0
    inside = False
    while i < size:
        opening = i
        start = end = after_mark(data, i)
        while not ends_line(data[np.uint64(end)]):
            end += 1
        i = next_line(data, end)
        while end > start and is_space(data[np.uint64(end - 1)]):
            end -= 1
        while data[np.uint64(start)] == SPACE and start < end:
            start += 1
        inside &= end > start
        if end == start:
            continue
        if not inside:
            bounds[n_sentences], openings[n_sentences] = n, opening
            n_sentences += 1
            inside = True
        if _is_structure(data, start, end):
            continue
        delimiter = SPACE
        for j in range(start, end):
            delimiter = TAB if data[np.uint64(j)] == TAB else delimiter
        for side in range(WIDTH):
            rows[side, n] = end
        width = 0
        while start < end:
            stop = last = start
            while stop < end and data[np.uint64(stop)] != delimiter:
                stop += 1
                last = last if data[np.uint64(stop - 1)] == SPACE else stop
            width += 1
            if width == word:
                rows[WORD_START, n], rows[WORD_END, n] = start, last
            elif width == tag:
                rows[TAG_START, n], rows[TAG_END, n] = start, last
            start = stop + 1
            while data[np.uint64(start)] == SPACE and start < end:
                start += 1
        rows[WIDTH, n] = width
        n += 1
    bounds[n_sentences] = n
    return n, n_sentences


@uncounted
@kernel
def rewrite_columns(
    data: Array,
    size: int,
    rows: Array,
    tags: Array,
    shares: Array,
    labels: Array,
    places: Array,
    further: Spans,
    out: Array,
) -> int:
    """Copy ``data[:size]`` with new tags; returns the number of bytes.

    Tags are as for `write_inline`. A row that lacks their column gains one, and `further` and
    `shares` follow the row.
    """
    at, done, separator = 0, np.uint32(0), places[1]
    for i in range(len(tags)):
        at, done = put(out, at, data, done, rows[TAG_START, i]), rows[ROW_END, i]
        label = places[tags[i] + 1] + separator * (rows[TAG_START, i] < done)
        at = put(out, at, labels, np.uint32(label), places[tags[i] + 2])
        at = put(out, at, data, rows[TAG_END, i], done)
        at = put_further(out, at, further, shares, i, i, labels, separator, labels[0] == SPACE)
    return put(out, at, data, done, np.uint32(size))
