"""A block of records, whose texts are tokenised in one call."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Ints
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.parsing import Block, bad_tokens
from fasthmm.tagging.formats.scanned import Scanned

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
        return Scanned(text, batch, openings, surface=surface, records=records)
