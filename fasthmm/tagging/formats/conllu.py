"""CoNLL-U, with the usual ten columns or those that CoNLL-U Plus names in its first comment."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from fasthmm.tagging import buffers
from fasthmm.tagging.formats.conllu_layout import (
    BLANK,
    DECLARATION,
    USUAL_LAYOUT,
    Layout,
    tag_columns,
)
from fasthmm.tagging.formats.conllu_writer import ConlluWriter
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.format import MAY_BE_STRUCTURE, TO_LAST_BLANK_LINE, Format
from fasthmm.tagging.formats.loops import scan_rows
from fasthmm.tagging.formats.scanned import Fault, Scanned, Spans, lines_in, padded
from fasthmm.tagging.formats.writer import NEWLINE
from fasthmm.tagging.options import Column, Reading, suffix_of
from fasthmm.tagging.text.batch import Batch, by_sentence, texts
from fasthmm.tagging.text.corpus import TaggedSentence

_PLUS_SUFFIXES = (".conllup", ".cupt")
_FAULTS = {
    scan_rows.WRONG_COLUMNS: (
        "a CoNLL-U row must have {} columns with tabs between them; for other column files, see "
        "--word-column and --tag-column"
    ),
    scan_rows.BAD_ID: "a CoNLL-U row must start with an ID such as 1, 1-2 or 1.1",
    scan_rows.ID_OUT_OF_ORDER: "the word IDs do not count up from 1; is a blank line missing?",
    scan_rows.NO_FORM: "the FORM column is empty",
}
_NEW_PARAGRAPH = re.compile(rb"#(?<![^\r\n\xbf]#) ?new(?:par|doc)\b")
_NO_SPACE = "SpaceAfter=No"


class Conllu(Format):
    """A row of columns for each word, and a blank line after each sentence."""

    suffixes = (".conllu", ".conll", *_PLUS_SUFFIXES)
    writer = ConlluWriter
    boundary = TO_LAST_BLANK_LINE
    chunk_factor = 2
    layout = USUAL_LAYOUT

    @classmethod
    def check_output(cls, name: str, reading: Reading) -> None:
        """Refuse CoNLL-U Plus from an input that has no columns to keep."""
        if suffix_of(name) in _PLUS_SUFFIXES and reading.format != "conllu":
            raise ValueError(f"{name}: CoNLL-U Plus is written from itself alone; name it .conllu")

    def begin(self, head: bytes) -> None:
        """Learn the file's columns."""
        super().begin(head)
        self.layout = Layout.of_file(head)

    def scan(self, text: bytes) -> Scanned:
        """Find each word's cells, and the ranges of multiword tokens."""
        data, layout = padded(text), self.layout
        width, form = len(layout.names), layout.require("FORM")
        most_rows, most_sentences = len(text) // width + 2, len(text) // 3 + 2
        columns = buffers.empty((most_rows, width + 1), np.uint32)
        ranges = buffers.empty((most_rows, 4), np.int64)
        bounds, openings = buffers.empty((2, most_sentences), np.int64)
        faults = buffers.empty((most_sentences, 2), np.int64)
        n, n_sentences, n_ranges, n_faults = scan_rows.scan_conllu(
            data, len(text) + 1, layout.find("ID"), form, columns, bounds, openings, ranges, faults
        )
        columns = columns[:n]
        places, codes = faults[:n_faults].T
        for place in places[codes == scan_rows.MAY_NAME_COLUMNS].tolist():
            # No fault of one sentence: every row after it would be misread.
            if (found := DECLARATION.match(text, place)) and Layout.declared(found) != layout:
                cause = "global.columns changes the columns; give each part a file of its own"
                raise FormatError("", 1 + lines_in(text[:place]), cause)
        return Scanned(
            text,
            Batch(
                data, columns[:, form].copy(), columns[:, form + 1] - 1, bounds[: n_sentences + 1]
            ),
            openings[:n_sentences],
            faults=[
                (places[codes == code], cause.format(width)) for code, cause in _FAULTS.items()
            ],
            columns=columns,
            ranges=ranges[:n_ranges],
        )

    def misread(self, scanned: Scanned) -> Iterator[Fault]:
        """Find the gold words whose UPOS is blank."""
        if self.is_gold and self.reading.columns[0] != "xpos":
            (data, words, _, _), (starts, ends) = scanned.batch, self._spans(scanned, "UPOS")
            blank = (ends - starts == 1) & (data[starts] == ord(BLANK))
            yield words[blank], f"a word's UPOS is {BLANK}; tag it, or see --column and --skip-bad"

    def tag_spans(self, scanned: Scanned) -> list[Spans]:
        """Return the cells of each column that holds a piece of the tags."""
        names = (name for column in self._gold_columns() for name in tag_columns(column))
        return [self._spans(scanned, name) for name in names]

    def sentences(self, scanned: Scanned) -> list[TaggedSentence]:
        """Return the gold sentences, with all else that the file says of their words."""
        (main, *further), batch = self._gold_columns(), scanned.batch
        pairs = list(zip(batch.words(), self._tags(scanned, main), strict=True))
        sentences = list(map(TaggedSentence, by_sentence(pairs, batch.bounds)))

        def shared_out(values: list[Any]) -> Iterator[tuple[TaggedSentence, list[Any]]]:
            return zip(sentences, by_sentence(values, batch.bounds), strict=True)

        for column in further:
            for sentence, tags in shared_out(self._tags(scanned, column)):
                sentence.layers[column] = tags
        if "LEMMA" in self.layout.names:
            lemmas = [lemma or BLANK for lemma in self._texts(scanned, "LEMMA")]
            for sentence, own in shared_out(lemmas):
                sentence.lemmas = own
        if "MISC" in self.layout.names:
            spaces = [_NO_SPACE not in misc for misc in self._texts(scanned, "MISC")]
            for sentence, own in shared_out(spaces):
                sentence.space_after = own
        self._add_contractions(scanned, sentences)
        marks = [found.start() for found in _NEW_PARAGRAPH.finditer(scanned.text)]
        words = np.searchsorted(batch.starts, marks)
        for number in np.searchsorted(batch.bounds, words[words < len(pairs)], side="right"):
            sentences[number - 1].opens_paragraph = True
        return sentences

    def _gold_columns(self) -> list[Column]:
        """Return the main column, and those of the further ones that the file has."""
        (main, *further), names = self.reading.columns, set(self.layout.names)
        return [main, *(column for column in further if names >= set(tag_columns(column)))]

    def _spans(self, scanned: Scanned, name: str) -> Spans:
        assert scanned.columns is not None
        number = self.layout.require(name)
        return scanned.columns[:, number], scanned.columns[:, number + 1] - 1

    def _texts(self, scanned: Scanned, name: str) -> list[str]:
        return texts(scanned.batch.data, *self._spans(scanned, name))

    def _tags(self, scanned: Scanned, column: Column) -> list[str]:
        tags, *features = (self._texts(scanned, name) for name in tag_columns(column))
        for cells in features:
            pairs = zip(tags, cells, strict=True)
            tags = [tag if more == BLANK else f"{tag}|{more}" for tag, more in pairs]
        return tags

    def _add_contractions(self, scanned: Scanned, sentences: list[TaggedSentence]) -> None:
        """Note each multiword token, whose own row says whether a space follows it."""
        assert scanned.ranges is not None
        text, bounds = scanned.text, scanned.batch.bounds
        owners = np.searchsorted(scanned.openings, scanned.ranges[:, 2], side="right") - 1
        for owner, (first, size, start, end) in zip(owners, scanned.ranges.tolist(), strict=True):
            sentence, first = sentences[owner], first - int(bounds[owner])
            if size < 1 or first + size > len(sentence):
                continue
            parts = tuple(word for word, _ in sentence[first : first + size])
            sentence.contractions.append((text[start:end].decode(), parts))
            if sentence.space_after is not None:
                line_end = NEWLINE.search(text, end)
                is_spaced = _NO_SPACE.encode() not in text[end : line_end and line_end.start()]
                sentence.space_after[first : first + size] = [False] * (size - 1) + [is_spaced]

    def remains(self, scanned: Scanned, sentence: int, start: int, end: int) -> bytes:
        """Keep a comment that names the columns."""
        lines = MAY_BE_STRUCTURE.finditer(scanned.text, start, end)
        return b"".join(line[0] for line in lines if DECLARATION.search(line[0]))
