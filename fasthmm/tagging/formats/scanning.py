"""Find the tokens, the tags and the faults of one block, in each format."""

from dataclasses import dataclass, field

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.kernels.text import rows
from fasthmm.kernels.text.lines import find_separators, split_lines
from fasthmm.tagging.batch import PADDING, Batch
from fasthmm.tagging.contractions import Surface
from fasthmm.tagging.options import Reading
from fasthmm.tagging.tokeniser import Tokeniser

CONLLU_COLUMNS = {"upos": (3,), "xpos": (4,), "upos+feats": (3, 5)}

_CONLLU_FAULTS = {
    rows.WRONG_COLUMNS: "a CoNLL-U row must have 10 columns with tabs between them",
    rows.BAD_ID: "a CoNLL-U row must start with an ID such as 1, 1-2 or 1.1",
    rows.ID_OUT_OF_ORDER: "the word IDs do not count up from 1; is a blank line missing?",
    rows.NO_FORM: "the FORM column is empty",
}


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
    tags : list of (ndarray, ndarray)
        Where each word's tag starts and ends, in each column that holds a piece of it.
    surface : Surface or None
        For prose, the tokens that the words stand in.
    columns, ranges : ndarray or None
        For CoNLL-U, as `kernels.text.rows.scan_conllu` describes.
    """

    text: bytes
    batch: Batch
    openings: Array
    faults: list[tuple[Array, str]] = field(default_factory=list)
    tags: list[tuple[Array, Array]] = field(default_factory=list)
    surface: Surface | None = None
    columns: Array | None = None
    ranges: Ints | None = None


def scan(text: bytes, reading: Reading, tokeniser: Tokeniser | None) -> Scanned:
    """Scan a block of valid UTF-8."""
    if reading.format == "text":
        assert tokeniser is not None
        batch, surface = tokeniser.split(text)
        return Scanned(text, batch, surface.starts[batch.bounds[:-1]], surface=surface)
    data = np.frombuffer(b"".join([text, b"\n", PADDING]), np.uint8)
    if reading.format == "conllu":
        return _conllu(text, data, CONLLU_COLUMNS[reading.column or "upos"])
    if reading.format == "vertical":
        return _vertical(text, data)
    scanned = _tokens(text, data)
    return _slash(scanned, reading.separator) if reading.format == "slash" else scanned


def _tokens(text: bytes, data: Array) -> Scanned:
    most = len(text) // 2 + 2
    starts, ends = np.empty((2, most), np.uint32)
    bounds = np.empty(most, np.int64)
    n, n_sentences = split_lines(data, len(text) + 1, starts, ends, bounds)
    batch = Batch(data, starts[:n], ends[:n], bounds[: n_sentences + 1])
    return Scanned(text, batch, starts[bounds[:n_sentences]])


def _slash(scanned: Scanned, separator: str) -> Scanned:
    data, starts, ends, _ = scanned.batch
    mark = np.frombuffer(separator.encode(), np.uint8)
    places = np.empty_like(starts)
    find_separators(data, starts, ends, mark, places)
    scanned.batch = scanned.batch._replace(ends=places)
    scanned.tags = [(places + len(mark), ends)]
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
        tags=[(tag_starts, tag_ends)],
    )


def _conllu(text: bytes, data: Array, tag_columns: tuple[int, ...]) -> Scanned:
    most_rows, most_sentences = len(text) // rows.COLUMNS + 2, len(text) // 3 + 2
    columns = np.empty((most_rows, rows.COLUMNS), np.uint32)
    ranges = np.empty((most_rows, 4), np.int64)
    bounds, openings = np.empty((2, most_sentences), np.int64)
    faults = np.empty((most_sentences, 2), np.int64)
    n, n_sentences, n_ranges, n_faults = rows.scan_conllu(
        data, len(text) + 1, columns, bounds, openings, ranges, faults
    )
    columns = columns[:n]
    places, codes = faults[:n_faults].T
    return Scanned(
        text,
        Batch(data, columns[:, 0] + 1, columns[:, 1].copy(), bounds[: n_sentences + 1]),
        openings[:n_sentences],
        faults=[(places[codes == code], cause) for code, cause in _CONLLU_FAULTS.items()],
        tags=[(columns[:, column - 1] + 1, columns[:, column]) for column in tag_columns],
        columns=columns,
        ranges=ranges[:n_ranges],
    )
