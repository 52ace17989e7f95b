"""Write a `TokenTable` as text: lists that each record gains, or a row for each token.

`heads` has a string for each text, which starts its record or its rows. String k of `glue` comes
before the k-th value that follows, and the last one ends the line. `escapes` has what stands for
each byte in a string, and then the quote that encloses one.
"""

from typing import TypeAlias, cast

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, subroutine, uncounted
from fasthmm.jit.instructions import WINDOW, low_bytes, pop_bit
from fasthmm.tagging.formats.loops.output import Spans, put, put_number, put_one, put_share

Table: TypeAlias = tuple[Array, Array, Array, Array, Array, Array]  # the fields of a TokenTable

_QUOTE = cast(int, np.int64(256))  # its place among the escapes

_OPEN, _CLOSE, _COMMA, _APOSTROPHE, _SPACE, _DOUBLE_QUOTE, _BACKSLASH = b"[],' \"\\"
_FORMULA = np.isin(np.arange(256), list(b"=+-@"))  # what a spreadsheet would start to compute
_NEEDS_QUOTES = np.isin(np.arange(256), list(b'",;|\t\r\n'))


@inline
def _int(number: int) -> int:
    """Return a number as int64, so that what it is passed to compiles once."""
    return int(np.int64(number))


@uncounted
@subroutine
def _put_escaped(out: Array, at: int, data: Array, start: int, end: int, escapes: Spans) -> int:
    for i in range(start, end):
        at = put_one(out, at, escapes, _int(data[i]))
    return at


@inline
def _next_escape(data: Array, i: int) -> int:
    """Return where the next byte is that JSON escapes, as it does padding."""
    while True:
        bits = low_bytes(data, i, _SPACE - 1)
        bits |= low_bytes(data, i, _DOUBLE_QUOTE) ^ low_bytes(data, i, _DOUBLE_QUOTE - 1)
        bits |= low_bytes(data, i, _BACKSLASH) ^ low_bytes(data, i, _BACKSLASH - 1)
        if bits:
            return i + _int(pop_bit(bits)[0])
        i += WINDOW


@inline
def _put_byte(out: Array, at: int, byte: int) -> int:
    out[np.uint64(at)] = byte
    return at + 1


@inline
def _put_json(
    out: Array,
    at: int,
    data: Array,
    edges: Array,
    column: int,
    i: int,
    escapes: Spans,
    clean: Array,
) -> int:
    """Append a token's string as JSON. The column needs no escape before ``clean[column]``."""
    start, end = edges[np.uint64(column), np.uint64(i)], edges[np.uint64(column), np.uint64(i + 1)]
    at = put_one(out, at, escapes, _QUOTE)
    if end <= clean[np.uint64(column)]:
        at = put(out, at, data, start, end)
    else:
        at = _put_escaped(out, at, data, _int(start), _int(end), escapes)
        clean[column] = _next_escape(data, _int(end))
    return put_one(out, at, escapes, _QUOTE)


@inline
def _put_cell(out: Array, at: int, data: Array, start: int, end: int, escapes: Spans) -> int:
    """Append a cell of CSV, which a spreadsheet will not take for a formula."""
    is_quoted = False
    for i in range(start, end):
        is_quoted |= _NEEDS_QUOTES[data[np.uint64(i)]]
    if is_quoted:
        at = put_one(out, at, escapes, _QUOTE)
    if _FORMULA[data[np.uint64(start)]]:
        at = _put_byte(out, at, _APOSTROPHE)
    if not is_quoted:
        return put(out, at, data, np.uint32(start), np.uint32(end))
    return put_one(out, _put_escaped(out, at, data, start, end, escapes), escapes, _QUOTE)


@uncounted
@kernel
def write_lists(
    table: Table,
    has_shares: bool,
    heads: Spans,
    glue: Spans,
    escapes: Spans,
    clean: Array,
    out: Array,
) -> int:
    """Write a line for each text; returns the number of bytes.

    Its values are the items of JSON lists, whose brackets are in the glue: one list for each column
    of strings, then the offsets, the sentences' first tokens and any shares. `clean` has a 0 for
    each column of strings.
    """
    data, edges, offsets, sentences, shares, bounds = table
    at, n_columns = _int(0), len(edges)
    for text in range(len(bounds) - 1):
        first, last = _int(bounds[text]), _int(bounds[text + 1])
        at = put_one(out, at, heads, text)
        for column in range(n_columns + 2 + has_shares):
            at = put_one(out, at, glue, column)
            if column < n_columns:
                for i in range(first, last):
                    at = _put_json(out, at, data, edges, column, i, escapes, clean)
                    at = _put_byte(out, at, _COMMA)
            elif column == n_columns:
                for i in range(first, last):
                    start, end = offsets[np.uint64(i), 0], offsets[np.uint64(i), 1]
                    at = put_number(out, _put_byte(out, at, _OPEN), _int(start))
                    at = put_number(out, _put_byte(out, at, _COMMA), _int(end))
                    at = _put_byte(out, _put_byte(out, at, _CLOSE), _COMMA)
            elif column == n_columns + 1:
                for i in range(first, last):
                    if i == first or sentences[np.uint64(i)] != sentences[np.uint64(i - 1)]:
                        at = _put_byte(out, put_number(out, at, i - first), _COMMA)
            else:
                for i in range(first, last):
                    at = _put_byte(out, put_share(out, at, shares[i]), _COMMA)
            at -= last > first  # the last comma
        at = put_one(out, at, glue, len(glue[1]) - 1)
    return at


@uncounted
@kernel
def write_rows(
    table: Table,
    is_json: bool,
    heads: Spans,
    glue: Spans,
    escapes: Spans,
    clean: Array,
    out: Array,
) -> int:
    """Write a line for each token, as JSON or as CSV; returns the number of bytes.

    Its values are its sentence, its strings, its two offsets and any share. `clean` is as for
    `write_lists`.
    """
    data, edges, offsets, sentences, shares, bounds = table
    at, n_columns = _int(0), len(edges)
    for text in range(len(bounds) - 1):
        for i in range(_int(bounds[text]), _int(bounds[text + 1])):
            at = put_one(out, at, heads, text)
            for k in range(n_columns + 3 + (len(shares) > 0)):
                at = put_one(out, at, glue, k)
                if k == n_columns + 3:
                    at = put_share(out, at, shares[i])
                elif k == 0 or k > n_columns:
                    number = offsets[i, k - n_columns - 1] if k else sentences[i]
                    at = put_number(out, at, _int(number))
                elif is_json:
                    at = _put_json(out, at, data, edges, k - 1, i, escapes, clean)
                else:
                    start, end = _int(edges[k - 1, i]), _int(edges[k - 1, i + 1])
                    at = _put_cell(out, at, data, start, end, escapes)
            at = put_one(out, at, glue, len(glue[1]) - 1)
    return at
