"""Write CoNLL-U, afresh or over the columns of its own input."""

from collections.abc import Iterator, Sequence

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.conllu_layout import BLANK, USUAL_LAYOUT, Layout, tag_columns
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.loops.write_conllu import rewrite_conllu, write_conllu
from fasthmm.tagging.formats.records.values import as_cell
from fasthmm.tagging.formats.scanned import Scanned
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.formats.tag_sets import is_other_set, some_of
from fasthmm.tagging.formats.writer import NEWLINE, Labelled, Writer, blank_line_after
from fasthmm.tagging.options import Column, Reading, Writing
from fasthmm.tagging.text.contractions import Surface

_NEW_ROW_BYTES = 192  # the most that a new row needs beyond its word and its cells
_CONFIDENCE_BYTES = 20
_SAMPLE = 64  # filled cells of a block
# Multiples of the golden ratio: any number of the first spread evenly, and follow no period.
_SPREAD = np.arange(512) * (5**0.5 - 1) / 2 % 1


def _cells_of(tags: Sequence[str], column: Column) -> list[Sequence[str]]:
    """Return what each tag puts in each of `tag_columns`."""
    if column != "upos+feats":
        return [tags]
    return [[tag.partition("|")[part] or BLANK for tag in tags] for part in (0, 2)]


class ConlluWriter(Writer):
    """Fills the columns that were asked for, and no others."""

    @staticmethod
    def numbers(reading: Reading, writing: Writing) -> bool:
        """Give ids to the sentences of any other format."""
        return reading.format != writing.format

    def begin(self, sink: Sink) -> None:
        """Find the columns to fill."""
        head = self.source.head if self.is_copy else b""
        self._layout = layout = Layout.of_file(head) if head else USUAL_LAYOUT
        self._newline = found[0] if (found := NEWLINE.search(head)) else b"\n"
        if head or not self.is_copy:
            if sink.columns not in (None, layout):
                raise FormatError("", 1, "an earlier input has other columns; use --output-dir")
            sink.columns = layout
        self._id_prefix = sink.id_prefix
        # By a column's number: which of the model's layers it takes, and what each tag puts there.
        self._cells = {
            layout.require(name): (layer, Strings.of(cells), dict.fromkeys(cells))
            for layer, (column, tags) in enumerate(self.columns.items())
            for name, cells in zip(tag_columns(column), _cells_of(tags, column), strict=True)
        }
        self._lemmas = [layout.require("LEMMA")] if self.writing.lemmas else []
        self._misc = layout.require("MISC") if self.writing.confidence and self.is_copy else -1
        self._targets = np.array(sorted({*self._cells, *self._lemmas, self._misc} - {-1}))

    def write(self, scanned: Scanned, labelled: Labelled, first_id: int) -> memoryview:
        """Copy the rows of CoNLL-U, and make those of any other format."""
        batch, cells = scanned.batch, self._filling(labelled)
        filling = cells, labelled.shares, self._targets
        size = len(batch.data) + cells.size
        if (rows := scanned.columns) is not None and self.is_copy:
            self._refuse_other_gold(scanned, rows)
            out = buffers.empty(size + _CONFIDENCE_BYTES * len(labelled.shares), np.uint8)
            size = rewrite_conllu(batch.data, len(scanned.text), rows, *filling, self._misc, out)
        else:
            headings, numbers = self._headings(scanned, first_id)
            size += len(batch.data) + Strings(*batch[:3]).size + headings.size
            out = buffers.empty(size + _NEW_ROW_BYTES * len(batch.starts), np.uint8)
            surface = scanned.surface or Surface.plain(batch)
            next_block = len(scanned.text) if self.source.cuts_anywhere else -1
            size = write_conllu(*batch, surface, *filling, headings, numbers, next_block, out)
        return out[:size].data

    def closing(self, ending: bytes) -> bytes:
        """Supply the blank line that the last sentence may lack."""
        return blank_line_after(ending, self._newline)

    def _filling(self, labelled: Labelled) -> Strings:
        """Return each word's cell in each of the targets."""
        cells = dict(zip(self._lemmas, labelled.lemmas, strict=True))
        for number, (layer, names, _) in self._cells.items():
            cells[number] = names.take(labelled.tags[layer])
        unread = cells[next(iter(self._cells))]  # stands in for MISC
        return Strings.stacked([cells.get(number, unread) for number in self._targets])

    def _headings(self, scanned: Scanned, first_id: int) -> tuple[Strings, Ints]:
        """Return each sentence's comments up to the number that ends its id, and that number."""
        bounds = scanned.batch.bounds
        if scanned.records is None:
            numbers = first_id - 1 + np.cumsum(bounds[1:] > bounds[:-1])
            heading = Strings.of([f"# sent_id = {self._id_prefix}"])
            return heading.take(np.zeros_like(numbers)), numbers
        headings = []
        for number, value in enumerate(self.source.ids(scanned.records), first_id):
            words = as_cell(value).replace("\0", " ").split()
            words = words or [f"{self._id_prefix}{number}"]
            sentence = f"# sent_id = {'_'.join(words)}-"
            headings += [f"# newdoc id = {' '.join(words)}\n{sentence}", sentence]
        owners = scanned.openings.searchsorted(scanned.places[bounds[:-1]], side="right") - 1
        numbers = np.arange(len(owners)) - owners.searchsorted(owners) + 1
        return Strings.of(headings).take(2 * owners + (numbers > 1)), numbers

    def _refuse_other_gold(self, scanned: Scanned, rows: Array) -> None:
        """Raise FormatError if writing over a block's rows would erase another tag set."""
        if not len(rows):
            return
        sample = rows.take((_SPREAD * len(rows)).astype(np.intp), axis=0)
        for number, (_, _, ours) in self._cells.items():
            name, cells = self._layout.names[number], _filled_cells(scanned, sample, number)
            gold = [scanned.text[start:end].decode() for start, end in cells]
            if ours.keys() >= set(gold):
                continue
            if set(ours) == {BLANK} if name == "FEATS" else is_other_set(gold, set(ours)):
                raise scanned.error(
                    next(_filled_cells(scanned, rows, number))[0],
                    f"the {name} column holds another tag set ({some_of(gold)}) than the model's "
                    f"({some_of(ours)}); choose another --column or model, or blank it with _",
                )


def _filled_cells(scanned: Scanned, rows: Array, column: int) -> Iterator[tuple[int, int]]:
    """Return where the first cells that are not blank start and end, in some of a block's rows."""
    starts, ends = rows[:, column], rows[:, column + 1] - 1
    filled = np.flatnonzero(ends - starts > (scanned.batch.data.take(starts) == ord(BLANK)))
    return zip(starts[filled[:_SAMPLE]].tolist(), ends[filled[:_SAMPLE]].tolist(), strict=True)
