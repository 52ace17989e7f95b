"""The vertical format: a word, a tab and a tag on each line."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from fasthmm.tagging import buffers
from fasthmm.tagging.formats.format import LINE_END, MAY_BE_STRUCTURE, Format
from fasthmm.tagging.formats.loops import scan_rows
from fasthmm.tagging.formats.loops.markup import SENTENCE_HOLDERS
from fasthmm.tagging.formats.loops.write_vertical import rewrite_vertical
from fasthmm.tagging.formats.mismatch import NEARLY_ALL, is_richer
from fasthmm.tagging.formats.scanned import Fault, Scanned, padded
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.tag_sets import is_other_set
from fasthmm.tagging.formats.writer import Labelled, Writer
from fasthmm.tagging.options import suffix_of
from fasthmm.tagging.text.batch import Batch

# Fields that a spreadsheet has put in quotes.
_QUOTED = re.compile(rb'"(?:[^"]|"")++"')
# A spreadsheet that leaves a tag bare quotes only the words that hold a delimiter or a quote.
_QUOTED_OF_NEED = re.compile(rb'"[^",;]*+(?:[,;]|"")(?:[^"]|"")*+"')
_CAUSE = "a field is in a spreadsheet's quotes; save the file without quoting"

_FIELD = rb'"((?:[^"\t\r\n]|"")*+)"(?![^\t\r\n])'
_MARK = rb"(?:\xef\xbb\xbf)?"
_ALL_QUOTED = re.compile(_MARK + rb'(?:%b\t%b[^\r\n]*+|""(?!\S)|\s)*+' % (_FIELD, _FIELD))
_WHOLE_FIELD = re.compile(rb"(?<![^\t\r\n])" + _MARK + _FIELD)

_NUMBER = re.compile(r"\d+(?:[-.]\d+)?")
_DIGITS = re.compile(r"\d+")
_ENDS_SENTENCE = re.compile(r"[^\W\d]{3}[.!?。！？]$")
_HEADER = re.compile(
    r"(?i)(?:id|index|word|token|form|text|sentence)s?\t"
    r"(?:(?:word|token|form|text|sentence|tag|label|lemma)s?|[ux]pos|(?-i:pos)|pos_?tag)"
)


class VerticalWriter(Writer):
    """Writes a row for each token."""

    def begin(self, sink: Sink) -> None:
        """Settle whether an input's second column is replaced, or moves to the right."""
        self._set_labels("\t")
        if isinstance(self.source, Vertical):
            cells = self.source.second_column()
            self._replaced = int(not (cells and is_other_set(cells, set(self.tags))))

    def write(self, scanned: Scanned, labelled: Labelled, first_id: int) -> memoryview:
        """Copy the rows of a vertical file, and make those of any other."""
        if not self.is_copy:
            return self._inline(scanned, labelled, scanned.batch.bounds, "\n")
        (data, starts, ends, _), size = scanned.batch, len(scanned.text)
        tagging, out = self._tagging(scanned.batch, labelled)
        size = rewrite_vertical(data, size, starts, ends, *tagging, self._replaced, out)
        return out[:size].data


class Vertical(Format):
    """A blank line ends a sentence, and so does XML such as ``</s>``."""

    suffixes: ClassVar[tuple[str, ...]] = (".vert", ".vertical", ".vrt", ".tsv", ".tt")
    writer: ClassVar[type[Writer]] = VerticalWriter
    boundary = re.compile(
        rb"(?s).*(?:\n|\r(?!\n))(?: *+</(?i:%b)>)?[ \t]*+" % b"|".join(SENTENCE_HOLDERS) + LINE_END
    )

    def mismatch(self, lines: list[str], sample: int) -> str | None:
        """Notice headers, ids, records and columns in another order."""
        rows = (line.split("\t") for line in lines if line.strip() and line[:1] not in "<%")
        fields = [list(map(_bare, row)) for row in itertools.islice(rows, sample)]
        # Among gold tags a title is a bad sentence, which can be skipped.
        cause = _wrong_columns(fields, self.is_guess) or (None if self.is_gold else _title(fields))
        if cause:
            cause += "; the vertical format has a word, a tab and a tag on each line"
            cause += " (--word-column and --tag-column choose columns"
            others = ", --field reads records, and --format vertical reads the file as it is"
            cause += others * (not self.is_gold) + ")"
        return cause

    def second_column(self) -> list[str]:
        """Return the cells of the second column that are not blank, in the file's first rows."""
        rows = (line.split(b"\t") for line in self.cleaned(self.head).splitlines())
        cells = (row[1].strip() for row in rows if len(row) > 1)
        return [cell.decode(errors="replace") for cell in cells if cell not in (b"", b"_")]

    def cleaned(self, raw: bytes) -> bytes:
        """Take the quotes off, if every word and tag has them: then they are not the text's."""
        if not (_ALL_QUOTED.fullmatch(raw) and raw.strip(b'" \t\r\n')):
            return raw
        return _WHOLE_FIELD.sub(lambda field: field[1].replace(b'""', b'"'), raw)

    def scan(self, text: bytes) -> Scanned:
        """Find each row's first two fields."""
        data = padded(text)
        most = len(text) // 2 + 3
        spans = buffers.empty((4, most), np.uint32)
        bounds, openings = buffers.empty((2, most), np.int64)
        n, n_sentences = scan_rows.scan_vertical(data, len(text) + 1, spans, bounds, openings)
        starts, ends, tag_starts, tag_ends = spans[:, :n]
        return Scanned(
            text,
            Batch(data, starts, ends, bounds[: n_sentences + 1]),
            openings[:n_sentences],
            faults=[(starts[starts == ends], "the row has no word before its tab")],
            tags=(tag_starts, tag_ends),
        )

    def misread(self, scanned: Scanned) -> Iterator[Fault]:
        """Find the words that are quoted, or whose tags are."""
        is_suspect = self.is_gold or (self.is_guess and suffix_of(self.source) == ".tsv")
        if is_suspect and b'"' in scanned.text:
            (data, *words, _), [tags] = scanned.batch, self.tag_spans(scanned)
            for pattern, (starts, ends) in (_QUOTED, tags), (_QUOTED_OF_NEED, words):
                yield scanned.matching(pattern, starts, ends, data.take(starts) == ord('"')), _CAUSE

    def remains(self, scanned: Scanned, sentence: int, start: int, end: int) -> bytes:
        """Keep the lines of XML that are not words."""
        lines = MAY_BE_STRUCTURE.finditer(scanned.text, start, end)
        _, starts, _, bounds = scanned.batch
        words = starts[bounds[sentence] : bounds[sentence + 1]]
        wordless = (line for line in lines if np.ptp(np.searchsorted(words, line.span())) == 0)
        return b"".join(line[0] for line in wordless)


def _bare(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell


def _title(rows: list[list[str]]) -> str | None:
    is_wide = [any(row[1:]) for row in rows]
    if len(rows) > 3 and not is_wide[0] and 3 * sum(is_wide) >= 2 * len(rows):
        return "the first row seems to be a title or a comment, which must go or start with '%% '"
    return None


def _wrong_columns(rows: list[list[str]], is_guess: bool) -> str | None:
    if not rows:
        return None
    columns = list(itertools.islice(itertools.zip_longest(*rows, fillvalue=""), 20))
    words = columns[0]
    for number, cells in enumerate(columns if is_guess else (), 1):
        gaps = 1 if number == 2 else 2  # a word may hold a space, and a tag may not
        is_text = [cell.count(" ") >= gaps or _ENDS_SENTENCE.search(cell) for cell in cells]
        if 2 * sum(map(bool, is_text)) >= len(rows) + (number == 1 and len(rows) > 1):
            return f"column {number} holds white space or whole sentences, as records do"
    for sign, name in {" ": "spaces", ",": "commas", ";": "semicolons"}.items():
        if sum(sign in word[1:] for word in words) > max(NEARLY_ALL * len(rows), 1):
            return f"{name}, not tabs, seem to part the columns"
    if len(columns) == 1 or len(rows) == 1:
        return None
    if _HEADER.fullmatch("\t".join(rows[0][:2])):
        return "the first row is a header, which must go or start with '%% '"
    for number, cells in enumerate(columns[:2], 1):
        if _are_row_numbers(cells, has_more=any(itertools.chain(*columns[2:3]))):
            return f"column {number} holds numbers"
    if _are_ids(words):
        return "column 1 holds ids"
    for number, cells in enumerate(columns[1:], 2):
        if is_richer(cells, words, is_guess):
            return f"the words seem to be in column {number}"
    pairs = {pair for pair in zip(words, columns[1], strict=True) if pair[0].isalpha()}
    if 2 * sum(itertools.starmap(_may_be_lemma, pairs)) > max(len(pairs), 2):
        return "column 2 holds lemmas or words, not tags"
    return None


def _are_row_numbers(cells: Sequence[str], has_more: bool) -> bool:
    """Numbers may be words or tags, but not if they count up, or rise beside further columns."""
    numbers = [float(cell.replace("-", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
    if len(numbers) < NEARLY_ALL * len(cells):
        return False
    steps = [after - before for before, after in itertools.pairwise(numbers)]
    rising = sum(step >= 0 if has_more else step == 1 for step in steps)
    return 3 * rising >= 2 * len(steps)


def _are_ids(cells: Sequence[str]) -> bool:
    """Say whether cells hold numbers that count up, as s1 and s2 do, or that never come again."""
    numbers = [found[-1] for cell in cells if (found := _DIGITS.findall(cell))]
    if len(numbers) < max(NEARLY_ALL * len(cells), 3):
        return False
    return len(set(cells)) == len(cells) >= 20 or _are_row_numbers(numbers, has_more=False)


def _may_be_lemma(word: str, cell: str) -> bool:
    return not cell.isupper() and word[:3].casefold() == cell[:3].casefold()
