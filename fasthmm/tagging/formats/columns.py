"""Column files with a choice of columns, as the CoNLL tasks of 2000 to 2003 have them."""

import re

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.format import TO_LAST_BLANK_LINE
from fasthmm.tagging.formats.loops import columns
from fasthmm.tagging.formats.mismatch import is_richer
from fasthmm.tagging.formats.parsing import valid
from fasthmm.tagging.formats.scanned import Scanned, padded
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.vertical import Vertical, VerticalWriter
from fasthmm.tagging.formats.writer import Labelled, blank_line_after
from fasthmm.tagging.text.batch import Batch, texts

_HEADER = re.compile(r"(?i)(?:word|token|form)s? (?:(?:tag|label|chunk)s?|[ux]?pos|ner?|\w+_tags?)")
_TABBED_ROW = re.compile(rb"\S *+\t[\t ]*+\S[^\r\n]*+")
_SAMPLE = 5000  # rows


class _ColumnsWriter(VerticalWriter):
    def begin(self, sink: Sink) -> None:
        delimiter = self.source.delimiter if isinstance(self.source, Columns) else "\t"
        self._set_labels(delimiter)

    def write(self, scanned: Scanned, labelled: Labelled, first_id: int) -> memoryview:
        if (rows := scanned.columns) is None or not self.is_copy:
            return super().write(scanned, labelled, first_id)
        tagging, out = self._tagging(scanned.batch, labelled)
        size = columns.rewrite_columns(scanned.batch.data, len(scanned.text), rows, *tagging, out)
        return out[:size].data

    def closing(self, ending: bytes) -> bytes:
        return blank_line_after(ending, b"\n")


class Columns(Vertical):
    """A row for each word, with tabs or spaces between its columns, and blank lines.

    Attributes
    ----------
    width : int
        How many columns every row has; 0 until one is met.
    delimiter : str
        What comes before a new column.
    """

    suffixes = ()
    output_suffix = ".txt"
    writer = _ColumnsWriter
    boundary = TO_LAST_BLANK_LINE
    width, delimiter = 0, " "

    def mismatch(self, lines: list[str], sample: int) -> str | None:
        """Trust the user's choice, until `begin` can check it."""
        return None

    def begin(self, head: bytes) -> None:
        """Learn how many columns there are, and check that the chosen ones make sense."""
        super().begin(head)
        widths = self._rows(padded(head), len(head))[0][columns.WIDTH]
        self.width = int(np.bincount(widths).argmax()) if len(widths) else 0
        if not self.width:
            return
        is_tabbed = 2 * len(_TABBED_ROW.findall(head)) > len(widths)
        self.delimiter = "\t" if is_tabbed or self.width == 1 else " "
        word, tag = self._numbers()
        if word > self.width or tag > self.width + (not self.is_gold) or word == tag:
            wanted = "of tags" if word == tag else word if word > self.width else tag
            cause = f"there is no column {wanted}: rows have {self.width}, parted by tabs or spaces"
            raise FormatError("", 1, cause)
        if self.is_gold:
            self._check_choice(self.scan(valid(self.cleaned(head))))

    def scan(self, text: bytes) -> Scanned:
        """Find each row's word and tag."""
        data = padded(text)
        rows, bounds, openings = self._rows(data, len(text))
        starts, ends, tag_starts, tag_ends, row_ends, widths = rows
        ragged = row_ends[(widths != self.width) & (self.width > 0)]
        faults = [
            (ragged, f"expected {self.width} columns, as the other rows have"),
            (starts[starts == ends], "the row has no word"),
        ]
        batch = Batch(data, starts, ends, bounds)
        return Scanned(text, batch, openings, faults, (tag_starts, tag_ends), columns=rows)

    def _numbers(self) -> tuple[int, int]:
        """Return the columns of the words and of the tags. New tags come after the last."""
        last = self.width + (not self.is_gold)
        return self.reading.word_column or 1, self.reading.tag_column or last

    def _rows(self, data: Array, size: int) -> tuple[Array, Array, Array]:
        most = size // 2 + 3
        rows = buffers.empty((columns.WIDTH + 1, most), np.uint32)
        bounds, openings = buffers.empty((2, most), np.int64)
        found = columns.scan_columns(data, size + 1, *self._numbers(), rows, bounds, openings)
        return rows[:, : found[0]].copy(), bounds[: found[1] + 1], openings[: found[1]]

    def _check_choice(self, scanned: Scanned) -> None:
        data, *spans, _ = scanned.batch
        words, tags = (
            texts(data, starts[:_SAMPLE], ends[:_SAMPLE])
            for starts, ends in (spans, *self.tag_spans(scanned))
        )
        if _HEADER.fullmatch(f"{words[0]} {tags[0]}"):
            raise FormatError("", 1, "the first row is a header, which must go")
        if is_richer(tags, words, is_guess=False):
            cause = "the tags look like words; are --word-column and --tag-column right?"
            raise FormatError("", 1, cause)
