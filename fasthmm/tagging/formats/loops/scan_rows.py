"""Scan the formats that have a token on each line, and a blank line after each sentence.

`openings` gets the byte at which each sentence starts, and `bounds` its first token. `data` is as
`fasthmm.tagging.formats.loops.lines` describes.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, uncounted
from fasthmm.jit.instructions import WINDOW, low_bytes, pop_bit
from fasthmm.tagging.formats.loops.lines import (
    LINE_FEED,
    RETURN,
    SPACE,
    TAB,
    after_mark,
    ends_line,
    is_space,
    next_line,
)
from fasthmm.tagging.formats.loops.markup import CLOSES_SENTENCE, LESS, WORD, role_of

COLUMNS = 10
WRONG_COLUMNS, BAD_ID, ID_OUT_OF_ORDER, NO_FORM, MAY_NAME_COLUMNS = range(5)

_HASH, _PERCENT, _DASH, _DOT, _ZERO, _NINE, _G = b"#%-.09g"


@inline
def _split_row(data: Array, start: int, columns: Array, row: int) -> tuple[int, int]:
    """Put the byte after each tab in ``columns[row, 1:]``; returns the line's end and its tabs.

    Windows begin with the line, so that most rows take the same branches.
    """
    width, tabs = columns.shape[1] - 1, 0
    while True:
        up_to_tab = low_bytes(data, start, TAB)
        ends = low_bytes(data, start, LINE_FEED) ^ up_to_tab
        ends |= low_bytes(data, start, RETURN) ^ low_bytes(data, start, RETURN - 1)
        bits = (up_to_tab ^ low_bytes(data, start, TAB - 1)) & (ends ^ (ends - np.uint64(1)))
        while bits:
            offset, bits = pop_bit(bits)
            tabs += 1
            columns[np.uint64(row), np.uint64(min(tabs, width))] = start + offset + 1
        if ends:
            return start + pop_bit(ends)[0], tabs
        start += WINDOW


@uncounted
@kernel
def scan_conllu(
    data: Array,
    size: int,
    id_column: int,
    form: int,
    columns: Array,
    bounds: Array,
    openings: Array,
    ranges: Array,
    faults: Array,
) -> tuple[int, int, int, int]:
    """Find CoNLL-U's words; returns the numbers of words, sentences, ranges and faults.

    Word i's column k starts at ``columns[i, k]``, and ends one byte before ``columns[i, k + 1]``.
    `id_column`, which is -1 if there is none, and `form` are numbers of columns. A row of `ranges`
    is the first word, the number of words and the form's two ends. A row of `faults` is a byte and
    a code, for the first bad row of a sentence and for each comment that may name the columns.
    """
    width = columns.shape[1] - 1
    n = n_sentences = n_ranges = n_faults = expected = i = 0
    inside = faulty = False
    while i < size:
        opening = i
        start = after_mark(data, i)
        end, tabs = _split_row(data, start, columns, n)
        i = next_line(data, end)
        while end > start and is_space(data[np.uint64(end - 1)]):
            end -= 1
            tabs -= tabs >= width and data[end] == TAB
        if end == start:
            inside = False
            continue
        if not inside:
            bounds[n_sentences], openings[n_sentences] = n, opening
            n_sentences += 1
            inside, faulty, expected = True, False, 1
        if data[start] == _HASH and not (id_column and 0 < tabs == width - 1):
            if end - start > 2 and data[start + 1 + (data[start + 1] == SPACE)] == _G:
                faults[n_faults, 0], faults[n_faults, 1] = start, MAY_NAME_COLUMNS
                n_faults += 1
            continue
        if faulty:
            continue

        number = last = 0
        mark = TAB
        fault = -1 if tabs == width - 1 else WRONG_COLUMNS
        row = np.uint64(n)
        columns[row, 0] = start
        columns[row, np.uint64(width)] = max(end, columns[row, np.uint64(width - 1)]) + 1
        stop = start
        if id_column < 0:
            last = expected
        elif fault < 0:
            start = int(np.int64(columns[row, np.uint64(id_column)]))
            stop = int(np.int64(columns[row, np.uint64(id_column + 1)])) - 1
        left, right = columns[row, np.uint64(form)], columns[row, np.uint64(form + 1)] - 1
        for j in range(start, stop):
            if _ZERO <= data[j] <= _NINE and j - start < 15:
                last = 10 * last + data[j] - _ZERO
            elif mark == TAB and j > start and (data[j] == _DASH or data[j] == _DOT):
                number, last, mark = last, 0, data[j]
            else:
                fault = BAD_ID
        if fault < 0 and mark == TAB and last != expected:
            fault = ID_OUT_OF_ORDER
        elif fault < 0 and left == right:
            fault = NO_FORM
        if fault >= 0:
            faults[n_faults, 0], faults[n_faults, 1] = start, fault
            n_faults += 1
            faulty = True
        elif mark == _DASH:
            ranges[n_ranges, 0], ranges[n_ranges, 1] = n, last - number + 1
            ranges[n_ranges, 2], ranges[n_ranges, 3] = left, right
            n_ranges += 1
        elif mark == TAB:
            n += 1
            expected += 1
    bounds[n_sentences] = n
    return n, n_sentences, n_ranges, n_faults


@kernel
def scan_vertical(
    data: Array, size: int, spans: Array, bounds: Array, openings: Array
) -> tuple[int, int]:
    """Find each row's first two fields; returns the numbers of rows and of sentences.

    ``spans[:, i]`` gets the start and end of row i's word, then of its tag; either may be empty.
    Spaces around a field, further fields, and comments that start with ``%%`` are passed over.
    So is an XML tag with no second field, and one such as ``</s>`` ends a sentence.
    """
    n = n_sentences = i = 0
    inside = False
    while i < size:
        opening = i
        i = after_mark(data, i)
        comment = data[i] == _PERCENT and data[i + 1] == _PERCENT and data[i + 2] == SPACE
        for field in range(2):
            while data[i] == SPACE or (field and data[i] == TAB):
                i += 1
            start = end = i
            while data[i] != TAB and not ends_line(data[i]):
                i += 1
                end = end if is_space(data[i - 1]) else i
            spans[2 * field, n], spans[2 * field + 1, n] = start, end
        while not ends_line(data[i]):
            i += 1
        i = next_line(data, i)
        if spans[0, n] == spans[1, n] and spans[2, n] == spans[3, n]:
            inside = False
            continue
        if not inside:
            bounds[n_sentences], openings[n_sentences] = n, opening
            n_sentences += 1
            inside = True
        if spans[2, n] == spans[3, n] and data[spans[0, n]] == LESS:
            left, right = int(np.int64(spans[0, n])), int(np.int64(spans[1, n]))
            role = role_of(data, left, right, size)
            comment, inside = role != WORD, role != CLOSES_SENTENCE
        n += not comment
    bounds[n_sentences] = n
    return n, n_sentences
