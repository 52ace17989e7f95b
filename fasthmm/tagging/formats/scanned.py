"""What a format's reader finds in one block."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.loops.lines import count_lines
from fasthmm.tagging.text.batch import PADDING, Batch
from fasthmm.tagging.text.contractions import Surface

if TYPE_CHECKING:
    from fasthmm.tagging.formats.records.block import Records

Fault: TypeAlias = tuple[Array, str]
Spans: TypeAlias = tuple[Array, Array]


@dataclass
class Scanned:
    """What a block holds.

    Attributes
    ----------
    text : bytes
        The block; or the texts of its records, with blank lines between them.
    batch : Batch
        Its words. A sentence may be empty.
    openings : ndarray of shape (n_sentences,)
        The byte at which each sentence starts; or each record, if there are `records`.
    faults : list of (ndarray, str)
        Bytes at which something is wrong, and what.
    tags : (ndarray, ndarray) or None
        Where each word's tag starts and ends, if it has one place.
    surface : Surface or None
        For prose, the tokens that the words stand in.
    columns, ranges : ndarray or None
        For CoNLL-U, as `loops.scan_rows.scan_conllu` describes. Column files have `columns` too.
    records : Records or None
    """

    text: bytes
    batch: Batch
    openings: Array
    faults: list[Fault] = field(default_factory=list)
    tags: Spans | None = None
    surface: Surface | None = None
    columns: Array | None = None
    ranges: Ints | None = None
    records: "Records | None" = None

    @property
    def places(self) -> Array:
        """The byte at which each word's written token starts."""
        return (self.surface or self.batch).starts

    def error(self, place: int, cause: str) -> FormatError:
        """Return the error for the line that a byte is on."""
        if self.records is not None:
            record = int(self.openings.searchsorted(place, side="right")) - 1
            return FormatError("", self.records.lines[record], cause)
        return FormatError("", 1 + lines_in(self.text[:place]), cause)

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


def padded(text: bytes) -> Array:
    """Return a block as the compiled scanners read it."""
    return buffers.joined(text, b"\n" + PADDING)
