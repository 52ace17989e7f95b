"""Scan the formats that have a sentence on each line.

Every scanner reads ``data[:size]``, which ends in a line feed and is followed by padding. A line
ends at LF, CR LF or a lone CR, and may start with a byte-order mark.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel
from fasthmm.jit.instructions import WINDOW, low_bytes, pop_bit

TAB, LINE_FEED, RETURN, SPACE = b"\t\n\r "
_ZERO, _NINE, _LAST_ASCII = b"09\x7f"
_NO_BREAK, _NARROW_NO_BREAK = 0xC2A0, 0xE280AF  # in UTF-8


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
    # Here and in `next_line`, a branch lets the next line start before these bytes have been read.
    at = np.uint64(i)
    return i + 3 if data[at] == 0xEF and data[at + 1] == 0xBB and data[at + 2] == 0xBF else i


@inline
def next_line(data: Array, end: int) -> int:
    """Step over the line end at `end`."""
    at = np.uint64(end)
    return end + 2 if data[at] == RETURN and data[at + 1] == LINE_FEED else end + 1


@kernel
def count_lines(data: Array) -> int:
    """Count the line ends in bytes that need no padding."""
    count = 0
    whole = max(len(data) - 1, 0) // WINDOW * WINDOW
    for start in range(0, whole, WINDOW):
        few = np.uint8(0)  # a narrow sum fits more lanes in a vector
        for i in range(WINDOW):
            byte, following = data[np.uint64(start + i)], data[np.uint64(start + i + 1)]
            few = np.uint8(
                few + ((byte == LINE_FEED) | (byte == RETURN) & (following != LINE_FEED))
            )
        count += int(few)
    for i in range(whole, len(data)):
        paired = data[i] == RETURN and i + 1 < len(data) and data[i + 1] == LINE_FEED
        count += ends_line(data[i]) and not paired
    return count


@kernel
def gather_wide(data: Array, out: Array) -> int:
    """Copy bytes that need no padding, less most of their ASCII; returns how many are left.

    A byte outside ASCII keeps the one after it, so the copy is valid UTF-8 only if `data` is.
    """
    n = 0
    whole = max(len(data) - 1, 0) // WINDOW * WINDOW
    for start in range(0, whole, WINDOW):
        bits = ~low_bytes(data, start, _LAST_ASCII)
        while bits:
            offset, bits = pop_bit(bits)
            i = np.uint64(start + offset)
            out[np.uint64(n)], out[np.uint64(n + 1)] = data[i], data[i + np.uint64(1)]
            n += 1 + (data[i + np.uint64(1)] <= _LAST_ASCII)
    for j in range(whole, len(data)):
        out[n] = data[j]
        n += 1
    return n


@kernel
def split_lines(
    data: Array, size: int, starts: Array, ends: Array, bounds: Array, openings: Array
) -> tuple[int, int]:
    """Split at ASCII white space; returns the numbers of tokens and of lines, empty ones too.

    `openings` gets the byte at which each line starts, and `bounds` its first token.
    """
    n = n_lines = bounds[0] = openings[0] = 0
    start = after_mark(data, 0)
    for window in range(0, size, WINDOW):
        bits = low_bytes(data, window, SPACE)
        while bits:
            offset, bits = pop_bit(bits)
            i = window + offset
            byte = data[np.uint64(i)]
            if is_space(byte):
                starts[np.uint64(n)], ends[np.uint64(n)] = start, i
                n += i > start
                start = i + 1
                if ends_line(byte) and not (byte == RETURN and data[start] == LINE_FEED):
                    # The last line feed is no line of its own.
                    n_lines += start < size or i > openings[n_lines]
                    bounds[n_lines], openings[n_lines] = n, start
                    start = after_mark(data, start)
    return n, n_lines


@kernel
def find_glued(data: Array, starts: Array, ends: Array, bounds: Array, places: Array) -> int:
    """Find the lines of one token that has three no-break spaces outside numbers; counts them."""
    n = 0
    for line in range(len(bounds) - 1):
        token = bounds[line]
        if bounds[line + 1] != token + 1:
            continue
        gaps = last = 0  # the last three bytes
        for i in range(starts[token], ends[token]):
            last = (last << 8 | data[i]) & 0xFFFFFF
            if last & 0xFFFF == _NO_BREAK or last == _NARROW_NO_BREAK:
                gaps += not _ZERO <= data[i + 1] <= _NINE
        places[n] = starts[token]
        n += gaps >= 3
    return n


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
