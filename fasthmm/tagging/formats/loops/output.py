"""Append to an output buffer. Each function returns the new end, and may write WINDOW past it."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, subroutine
from fasthmm.jit.instructions import STRIDE, WINDOW, copy_stride, low_bytes, pop_bit

SHARE_BYTES = 6  # as in 0.9871

Spans = tuple[Array, Array, Array]  # a buffer, and where strings start and end in it

_ZERO, _POINT, _PLUS, _SPACE, _UNDERSCORE = b"0.+ _"
_TEN = np.uint64(10)
# Eight bytes for each number under 1,000: its digits, and in the last how many they are.
_NUMBERS = np.frombuffer(
    b"".join(b"%-7d%c" % (n, len(str(n))) for n in range(1000)) + bytes(STRIDE), np.uint8
)


def literal(text: bytes) -> Array:
    """Return bytes that a kernel can `put`, with their padding."""
    return np.frombuffer(text + bytes(STRIDE), np.uint8)


@inline
def put(out: Array, at: int, source: Array, start: np.uint32, end: np.uint32) -> int:
    """Append ``source[start:end]``."""
    size = np.int64(end) - np.int64(start)
    copy_stride(out, at, source, start)
    if size > STRIDE:
        for done in range(STRIDE, size, STRIDE):
            copy_stride(out, at + done, source, np.int64(start) + done)
    return int(at + size)


@inline
def put_row(out: Array, at: int, source: Array, start: np.uint32, end: np.uint32) -> int:
    """Do as `put`, but a WINDOW at a time: a row's length then costs fewer mispredictions."""
    size = np.int64(end) - np.int64(start)
    for done in range(0, size, WINDOW):
        for i in range(0, WINDOW, STRIDE):
            copy_stride(out, at + done + i, source, np.int64(start) + done + i)
    return int(at + size)


@subroutine
def put_literal(out: Array, at: int, text: Array) -> int:
    """Append what `literal` made."""
    return put(out, at, text, np.uint32(0), np.uint32(len(text) - STRIDE))


@inline
def put_one(out: Array, at: int, strings: Spans, number: int) -> int:
    """Append one of several strings."""
    data, starts, ends = strings
    return put(out, at, data, starts[np.uint64(number)], ends[np.uint64(number)])


@inline
def put_word(out: Array, at: int, data: Array, start: np.uint32, end: np.uint32, hide: bool) -> int:
    """Append ``data[start:end]``; with `hide`, its spaces become underscores."""
    after = put(out, at, data, start, end)
    if hide and pop_bit(low_bytes(data, start, _SPACE))[0] < after - at:
        for j in range(at, after):
            out[j] = _UNDERSCORE if out[j] == _SPACE else out[j]
    return after


@inline
def put_further(
    out: Array,
    at: int,
    further: Spans,
    shares: Array,
    first: int,
    last: int,
    labels: Array,
    separator: np.uint32,
    hide: bool,
) -> int:
    """Append what follows the tag of a token, whose words are `first` to `last`.

    That is each row of `further` (n_columns, n_words), with "+" between the words' strings, and
    then, unless it is empty, the product of their `shares`. ``labels[:separator]`` precedes each.
    """
    data, starts, ends = further
    for column in range(len(starts)):
        at = put(out, at, labels, np.uint32(0), separator)
        for word in range(first, last + 1):
            i = np.uint64(word)
            at = put_word(out, at, data, starts[column, i], ends[column, i], hide) + 1
            out[np.uint64(at - 1)] = _PLUS
        at -= 1
    if len(shares):
        share = 1.0
        for word in range(first, last + 1):
            share *= shares[word]
        at = put_share(out, put(out, at, labels, np.uint32(0), separator), share)
    return at


@inline
def put_number(out: Array, at: int, number: int) -> int:
    """Append a whole number that is not negative."""
    lead, rest, more = np.uint64(number), np.uint64(number), 0
    while lead >= 1000:
        lead, more = lead // _TEN, more + 1
    copy_stride(out, at, _NUMBERS, 8 * np.int64(lead))
    at += int(np.int64(_NUMBERS[np.uint64(8 * np.int64(lead) + 7)]))
    for i in range(more - 1, -1, -1):
        out[np.uint64(at + i)], rest = _ZERO + rest % _TEN, rest // _TEN
    return at + more


@subroutine
def put_share(out: Array, at: int, share: float) -> int:
    """Append a probability with four decimals."""
    number = int(share * 10_000 + 0.5)
    for i in range(SHARE_BYTES - 1, 1, -1):
        out[at + i] = _ZERO + number % 10
        number //= 10
    out[at], out[at + 1] = _ZERO + number, _POINT
    return at + SHARE_BYTES


@kernel
def take_spans(starts: Array, ends: Array, numbers: Array, firsts: Array, lasts: Array) -> None:
    """Set ``firsts = starts[numbers]`` and ``lasts = ends[numbers]``, faster than NumPy does."""
    for i in range(len(numbers)):
        firsts[i], lasts[i] = starts[np.uint64(numbers[i])], ends[np.uint64(numbers[i])]
