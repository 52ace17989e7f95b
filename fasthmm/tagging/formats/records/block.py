"""A block of records, whose texts are tokenised in one call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.parsing import Block, bad_tokens
from fasthmm.tagging.formats.scanned import Scanned
from fasthmm.tagging.text.batch import MAX_TOKEN_BYTES, Batch
from fasthmm.tagging.text.contractions import Surface

if TYPE_CHECKING:
    from fasthmm.tagging.formats.records.format import RecordFormat

_GAP = b"\n\n"  # nothing in the tokeniser looks across a blank line


@dataclass
class Records:
    """The well-formed records of a block.

    Attributes
    ----------
    texts : list of bytes
        Each one's text as UTF-8; empty where it is null.
    rows : sequence
        Each one whole, as its format holds it.
    lines : sequence of int
        The line of the block on which each starts, from 1.
    n_lines : int
        How many lines the block has.
    faults : list of (int, str)
        The line of each malformed record, and what is wrong with it.
    has_surrogates : bool
        Whether a text holds half of a UTF-16 pair, as JSON and Python allow.
    """

    texts: list[bytes]
    rows: Any
    lines: Sequence[int]
    n_lines: int
    faults: list[tuple[int, str]] = field(default_factory=list)
    has_surrogates: bool = False

    @classmethod
    def of_lines(cls, texts: list[bytes], rows: Any) -> "Records":
        """Return records that take a line each."""
        return cls(texts, rows, range(1, len(texts) + 1), len(texts))

    def add(self, text: str | None, row: object, line: int) -> None:
        """Append a record to those that are held in lists."""
        try:
            self.texts.append((text or "").encode())
        except UnicodeEncodeError:
            self.texts.append((text or "").encode(errors="surrogatepass"))
            self.has_surrogates = True
        self.rows.append(row)
        self.lines.append(line)  # type: ignore[attr-defined]


def _cut_long_tokens(batch: Batch, surface: Surface) -> tuple[Batch, Surface]:
    """Cut runs such as base64 into tokens within the limit, between characters."""
    step = MAX_TOKEN_BYTES - 3  # a cut may move back by so many bytes
    sizes = (batch.ends - batch.starts).astype(np.int64)
    is_long = (sizes > MAX_TOKEN_BYTES) & (surface.ends - surface.starts == sizes)
    counts = np.where(is_long, -(-sizes // step), 1)
    words, firsts = np.repeat(np.arange(len(sizes)), counts), np.append(0, counts.cumsum())
    skips = (np.arange(len(words)) - firsts[words]) * step
    for _ in range(3):
        skips -= batch.data[batch.starts[words] + skips] & 0xC0 == 0x80

    def cut(starts: Array, ends: Array) -> tuple[Array, Array]:
        starts, ends = (starts[words] + skips).astype(np.uint32), ends[words]
        later = np.flatnonzero(skips)
        ends[later - 1] = starts[later]
        return starts, ends

    return (
        Batch(batch.data, *cut(batch.starts, batch.ends), firsts[batch.bounds]),
        Surface(*cut(surface.starts, surface.ends), surface.parts[words]),
    )


class RecordBlock(Block):
    """One block's records, less the bad ones: a record is passed over whole."""

    _format: "RecordFormat"

    def __init__(self, records: Records, format: "RecordFormat") -> None:
        self._format, self._reading = format, format.reading
        self.skipped, self.n_lines = len(records.faults), records.n_lines
        if records.faults and not self._reading.skip_bad:
            raise FormatError("", *records.faults[0])
        self.scanned = self._scan(records)
        self.reject(list(bad_tokens(self.scanned)))

    def _without(self, bad: Ints) -> Scanned:
        assert self.scanned.records is not None
        return self._scan(self._format.without(self.scanned.records, set(bad.tolist())))

    def _scan(self, records: Records) -> Scanned:
        texts, format = records.texts, self._format
        text = _GAP.join(texts).replace(b"\0", b" ")  # the tokeniser takes no NUL
        sizes = np.fromiter(map(len, texts), np.uint32, len(texts)) + len(_GAP)
        openings = sizes.cumsum(dtype=np.uint32) - sizes
        assert format.tokeniser is not None
        batch, surface = format.tokeniser.split(text, format.as_written)
        if sizes.max(initial=0) > MAX_TOKEN_BYTES:
            batch, surface = _cut_long_tokens(batch, surface)
        return Scanned(text, batch, openings, surface=surface, records=records)
