"""Scan the formats that have a token on each line, and a blank line after each sentence.

`openings` gets the byte at which each sentence starts, and `bounds` its first token. `data` is as
`fasthmm.kernels.text.lines` describes.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.jit import kernel, subroutine
from fasthmm.kernels.text.instructions import WINDOW, low_bytes, pop_bit
from fasthmm.kernels.text.lines import (
    LINE_FEED,
    RETURN,
    SPACE,
    TAB,
    after_mark,
    ends_line,
    is_space,
)

COLUMNS = 10
WRONG_COLUMNS, BAD_ID, ID_OUT_OF_ORDER, NO_FORM = range(4)

_HASH, _PERCENT, _DASH, _DOT, _ZERO, _NINE = b"#%-.09"
_LESS, _GREATER, _SLASH, _BANG, _QUERY, _UNDERSCORE, _A, _S, _Z, _CASE = b"<>/!?_asz "
_TEXT, _DOC = int.from_bytes(b"text"), int.from_bytes(b"doc")


@kernel
def scan_conllu(
    data: Array,
    size: int,
    columns: Array,
    bounds: Array,
    openings: Array,
    ranges: Array,
    faults: Array,
) -> tuple[int, int, int, int]:
    """Find CoNLL-U's words; returns the numbers of words, sentences, ranges and faults.

    ``columns[i]`` gets the byte at which each of word i's columns ends. A row of `ranges` is the
    first word, the number of words and the form's two ends. A row of `faults` is a byte and a code,
    for the first bad row of a sentence.
    """
    n = n_sentences = n_ranges = n_faults = expected = i = 0
    inside = faulty = False
    window, bits = -WINDOW, np.uint64(0)
    while i < size:
        opening = i
        start = after_mark(data, i)
        tabs = 0
        while True:
            while not bits:
                window += WINDOW
                bits = low_bytes(data, window, RETURN)
            offset, bits = pop_bit(bits)
            i = window + offset
            if data[np.uint64(i)] == TAB:
                columns[np.uint64(n), np.uint64(min(tabs, COLUMNS - 1))] = i
                tabs += 1
            elif ends_line(data[np.uint64(i)]) and i >= start:
                break
        end = i
        i += 1 + ((data[i] == RETURN) & (data[i + 1] == LINE_FEED))
        while end > start and is_space(data[np.uint64(end - 1)]):
            end -= 1
            tabs -= tabs >= COLUMNS and data[end] == TAB
        if end == start:
            inside = False
            continue
        if not inside:
            bounds[n_sentences], openings[n_sentences] = n, opening
            n_sentences += 1
            inside, faulty, expected = True, False, 1
        if faulty or data[start] == _HASH:
            continue

        number = last = 0
        mark = TAB
        fault = -1 if tabs == COLUMNS - 1 else WRONG_COLUMNS
        for j in range(start, columns[n, 0] if fault < 0 else start):
            if _ZERO <= data[j] <= _NINE and j - start < 15:
                last = 10 * last + data[j] - _ZERO
            elif mark == TAB and j > start and (data[j] == _DASH or data[j] == _DOT):
                number, last, mark = last, 0, data[j]
            else:
                fault = BAD_ID
        if fault < 0 and mark == TAB and last != expected:
            fault = ID_OUT_OF_ORDER
        elif fault < 0 and columns[n, 1] == columns[n, 0] + 1:
            fault = NO_FORM
        if fault >= 0:
            faults[n_faults, 0], faults[n_faults, 1] = start, fault
            n_faults += 1
            faulty = True
        elif mark == _DASH:
            ranges[n_ranges, 0], ranges[n_ranges, 1] = n, last - number + 1
            ranges[n_ranges, 2], ranges[n_ranges, 3] = columns[n, 0] + 1, columns[n, 1]
            n_ranges += 1
        elif mark == TAB:
            columns[n, COLUMNS - 1] = max(end, columns[n, COLUMNS - 2] + 1)
            n += 1
            expected += 1
    bounds[n_sentences] = n
    return n, n_sentences, n_ranges, n_faults


@subroutine
def _is_markup(data: Array, start: int, end: int) -> bool:
    """Tell an XML tag, whose ``<`` is at `start`, from a word such as ``<3`` or ``<a@b.org>``."""
    if end - start < 3 or data[end - 1] != _GREATER:
        return False
    if data[start + 1] == _BANG or data[start + 1] == _QUERY:
        return True
    i = first = start + 1 + int(data[start + 1] == _SLASH)
    while _A <= data[i] | _CASE <= _Z or (
        i > first and (_ZERO <= data[i] <= _NINE or data[i] == _UNDERSCORE or data[i] == _DASH)
    ):
        i += 1
    if i == end - 1 and first == start + 1 and i - first > 1:
        # A bare name is a placeholder word, as <unk> is, unless corpora use it for structure.
        name = 0
        for k in range(first, min(i, first + 5)):
            name = name << 8 | int(np.int64(data[k]))
        return name in (_TEXT, _DOC)
    return bool(i > first and (data[i] == SPACE or i + int(data[i] == _SLASH) == end - 1))


@kernel
def scan_vertical(
    data: Array, size: int, spans: Array, bounds: Array, openings: Array
) -> tuple[int, int]:
    """Find each row's first two fields; returns the numbers of rows and of sentences.

    ``spans[:, i]`` gets the start and end of row i's word, then of its tag; either may be empty.
    Spaces around a field, further fields, and comments that start with ``%%`` are passed over.
    So is an XML tag with no second field, and ``</s>`` ends a sentence.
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
        i += 1 + ((data[i] == RETURN) & (data[i + 1] == LINE_FEED))
        if spans[0, n] == spans[1, n] and spans[2, n] == spans[3, n]:
            inside = False
            continue
        if not inside:
            bounds[n_sentences], openings[n_sentences] = n, opening
            n_sentences += 1
            inside = True
        if spans[2, n] == spans[3, n] and data[spans[0, n]] == _LESS:
            left, right = int(np.int64(spans[0, n])), int(np.int64(spans[1, n]))
            comment = _is_markup(data, left, right)
            if comment and right - left == 4 and data[left + 1] == _SLASH and data[left + 2] == _S:
                inside = False
        n += not comment
    bounds[n_sentences] = n
    return n, n_sentences
