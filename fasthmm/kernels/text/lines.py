"""Scan the formats that have a sentence on each line.

Every scanner reads ``data[:size]``, which ends in a line feed and is followed by padding. A line
ends at LF, CR LF or a lone CR, and may start with a byte-order mark.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.jit import inline, kernel
from fasthmm.kernels.text.instructions import STRIDE, bytes_above

TAB, LINE_FEED, RETURN, SPACE = b"\t\n\r "


@inline
def is_space(byte: np.uint8) -> bool:
    """Say whether a byte is ASCII white space."""
    return bool((byte == SPACE) | (byte >= TAB) & (byte <= RETURN))


@inline
def ends_line(byte: np.uint8) -> bool:
    """Say whether a byte is LF or CR."""
    return bool((byte == LINE_FEED) | (byte == RETURN))


@inline
def after_mark(data: Array, i: int) -> int:
    """Step over a byte-order mark."""
    at = np.uint64(i)
    return i + 3 * int((data[at] == 0xEF) & (data[at + 1] == 0xBB) & (data[at + 2] == 0xBF))


@kernel
def count_lines(data: Array, size: int) -> int:
    """Count the line ends in ``data[:size]``, which one more byte follows."""
    count = 0
    for i in range(size):
        count += (data[i] == LINE_FEED) | (data[i] == RETURN) & (data[i + 1] != LINE_FEED)
    return count


@kernel
def split_lines(
    data: Array, size: int, starts: Array, ends: Array, bounds: Array
) -> tuple[int, int]:
    """Split at ASCII white space; returns the numbers of tokens and of lines that have any."""
    n = n_sentences = first = bounds[0] = 0
    start = i = after_mark(data, np.int64(0))
    while i < size:
        step = bytes_above(data, i, SPACE)
        i += step
        if step == STRIDE:
            continue
        byte = data[np.uint64(i)]
        if not is_space(byte):
            i += 1
            continue
        starts[np.uint64(n)], ends[np.uint64(n)] = start, i
        n += i > start
        i += 1
        if ends_line(byte):
            n_sentences += n > first
            first = bounds[n_sentences] = n
            i = after_mark(data, i)
        start = i
    return n, n_sentences


@kernel
def find_separators(data: Array, starts: Array, ends: Array, separator: Array, out: Array) -> None:
    """Put the place of each token's last separator in `out`, or its start if it has none."""
    for token in range(len(starts)):
        place = np.int64(ends[token]) - len(separator)
        while place > starts[token]:
            matched = 0
            while matched < len(separator) and data[place + matched] == separator[matched]:
                matched += 1
            if matched == len(separator):
                break
            place -= 1
        out[token] = max(place, starts[token])
