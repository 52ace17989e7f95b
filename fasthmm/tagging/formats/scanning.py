"""Find the tokens, the tags and the faults of one block, in each format."""

import re
from dataclasses import dataclass, field

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging.formats.columns import DECLARATION, Columns
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.loops import scan_rows as rows
from fasthmm.tagging.formats.loops.lines import (
    count_lines,
    find_glued,
    find_separators,
    split_lines,
)
from fasthmm.tagging.options import Reading
from fasthmm.tagging.text.batch import PADDING, Batch
from fasthmm.tagging.text.contractions import Surface
from fasthmm.tagging.text.tokeniser import Tokeniser

_CONLLU_FAULTS = {
    rows.WRONG_COLUMNS: "a CoNLL-U row must have {} columns with tabs between them",
    rows.BAD_ID: "a CoNLL-U row must start with an ID such as 1, 1-2 or 1.1",
    rows.ID_OUT_OF_ORDER: "the word IDs do not count up from 1; is a blank line missing?",
    rows.NO_FORM: "the FORM column is empty",
}
_GLUED = "only no-break spaces part this line's words; make them plain spaces"


@dataclass
class Scanned:
    """What a block holds.

    Attributes
    ----------
    text : bytes
        The block.
    batch : Batch
        Its words. A sentence may be empty.
    openings : ndarray of shape (n_sentences,)
        The byte at which each sentence starts.
    faults : list of (ndarray, str)
        Bytes at which something is wrong, and what.
    tags : (ndarray, ndarray) or None
        Where each word's tag starts and ends, in slash and vertical.
    surface : Surface or None
        For prose, the tokens that the words stand in.
    columns, ranges : ndarray or None
        For CoNLL-U, as `loops.scan_rows.scan_conllu` describes.
    """

    text: bytes
    batch: Batch
    openings: Array
    faults: list[tuple[Array, str]] = field(default_factory=list)
    tags: tuple[Array, Array] | None = None
    surface: Surface | None = None
    columns: Array | None = None
    ranges: Ints | None = None

    def cells(self, column: int) -> tuple[Array, Array]:
        """Return where each word's cell in a column of CoNLL-U starts and ends."""
        assert self.columns is not None
        return self.columns[:, column], self.columns[:, column + 1] - 1

    def matching(
        self, pattern: re.Pattern[bytes], starts: Array, ends: Array, likely: Array
    ) -> Array:
        """Return the places of the `likely` words whose span matches a pattern."""
        words = np.flatnonzero(likely)
        found = [i for i in words if pattern.fullmatch(self.text, starts[i], ends[i])]
        return self.batch.starts[found]


def lines_in(text: bytes) -> int:
    """Count the line ends in a block."""
    return count_lines(np.frombuffer(text, np.uint8))


def scan(text: bytes, reading: Reading, tokeniser: Tokeniser | None, layout: Columns) -> Scanned:
    """Scan a block of valid UTF-8."""
    if reading.format == "text":
        assert tokeniser is not None
        batch, surface = tokeniser.split(text)
        return Scanned(text, batch, surface.starts[batch.bounds[:-1]], surface=surface)
    data = np.frombuffer(b"".join([text, b"\n", PADDING]), np.uint8)
    if reading.format == "conllu":
        return _conllu(text, data, layout)
    if reading.format == "vertical":
        return _vertical(text, data)
    scanned = _tokens(text, data)
    return _slash(scanned, reading.separator) if reading.format == "slash" else scanned


def _tokens(text: bytes, data: Array) -> Scanned:
    most = len(text) // 2 + 2
    starts, ends = np.empty((2, most), np.uint32)
    bounds, openings = np.empty(len(text) + 2, np.int64), np.empty(len(text) + 2, np.uint32)
    n, n_sentences = split_lines(data, len(text) + 1, starts, ends, bounds, openings)
    batch = Batch(data, starts[:n], ends[:n], bounds[: n_sentences + 1])
    glued = np.empty(n_sentences, np.uint32)
    n_glued = find_glued(*batch, glued)
    return Scanned(text, batch, openings[:n_sentences], [(glued[:n_glued], _GLUED)])


def _slash(scanned: Scanned, separator: str) -> Scanned:
    data, starts, ends, _ = scanned.batch
    mark = np.frombuffer(separator.encode(), np.uint8)
    places = np.empty_like(starts)
    find_separators(data, starts, ends, mark, places)
    scanned.batch = scanned.batch._replace(ends=places)
    scanned.tags = places + len(mark), ends
    bad = (places == starts) | (places + len(mark) == ends)
    if bad.any():
        token = scanned.text[starts[bad][0] : ends[bad][0]].decode()
        scanned.faults.append((starts[bad], f"expected word{separator}TAG, found {token!r:.60}"))
    return scanned


def _vertical(text: bytes, data: Array) -> Scanned:
    most = len(text) // 2 + 3
    spans = np.empty((4, most), np.uint32)
    bounds, openings = np.empty((2, most), np.int64)
    n, n_sentences = rows.scan_vertical(data, len(text) + 1, spans, bounds, openings)
    starts, ends, tag_starts, tag_ends = spans[:, :n]
    return Scanned(
        text,
        Batch(data, starts, ends, bounds[: n_sentences + 1]),
        openings[:n_sentences],
        faults=[(starts[starts == ends], "the row has no word before its tab")],
        tags=(tag_starts, tag_ends),
    )


def _conllu(text: bytes, data: Array, layout: Columns) -> Scanned:
    width, form = len(layout.names), layout.require("FORM")
    most_rows, most_sentences = len(text) // width + 2, len(text) // 3 + 2
    columns = np.empty((most_rows, width + 1), np.uint32)
    ranges = np.empty((most_rows, 4), np.int64)
    bounds, openings = np.empty((2, most_sentences), np.int64)
    faults = np.empty((most_sentences, 2), np.int64)
    n, n_sentences, n_ranges, n_faults = rows.scan_conllu(
        data, len(text) + 1, layout.find("ID"), form, columns, bounds, openings, ranges, faults
    )
    columns = columns[:n]
    places, codes = faults[:n_faults].T
    for place in places[codes == rows.MAY_NAME_COLUMNS].tolist():
        # No fault of one sentence: every row after it would be misread.
        if (found := DECLARATION.match(text, place)) and Columns.declared(found) != layout:
            cause = "global.columns changes the columns; give each part a file of its own"
            raise FormatError("", 1 + lines_in(text[:place]), cause)
    return Scanned(
        text,
        Batch(data, columns[:, form].copy(), columns[:, form + 1] - 1, bounds[: n_sentences + 1]),
        openings[:n_sentences],
        faults=[
            (places[codes == code], cause.format(width)) for code, cause in _CONLLU_FAULTS.items()
        ],
        columns=columns,
        ranges=ranges[:n_ranges],
    )
