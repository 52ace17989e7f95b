"""CoNLL-U, with the usual ten columns or those that CoNLL-U Plus names in its first comment."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.format import MAY_BE_STRUCTURE, TO_LAST_BLANK_LINE, Format
from fasthmm.tagging.formats.loops import scan_rows
from fasthmm.tagging.formats.loops.output import literal
from fasthmm.tagging.formats.loops.write_conllu import rewrite_conllu, write_conllu
from fasthmm.tagging.formats.mismatch import HEAD_BYTES
from fasthmm.tagging.formats.scanned import Fault, Scanned, Spans, lines_in, padded
from fasthmm.tagging.formats.streams import read_chunks
from fasthmm.tagging.formats.tag_sets import UNIVERSAL, is_other_set, known_set
from fasthmm.tagging.formats.writer import Progress, Writer
from fasthmm.tagging.models.model import Decoded
from fasthmm.tagging.options import Column, Reading, suffix_of
from fasthmm.tagging.text.batch import Batch, by_sentence, texts
from fasthmm.tagging.text.contractions import Surface
from fasthmm.tagging.text.corpus import TaggedSentence

_PLUS_SUFFIXES = (".conllup", ".cupt")
_FAULTS = {
    scan_rows.WRONG_COLUMNS: "a CoNLL-U row must have {} columns with tabs between them",
    scan_rows.BAD_ID: "a CoNLL-U row must start with an ID such as 1, 1-2 or 1.1",
    scan_rows.ID_OUT_OF_ORDER: "the word IDs do not count up from 1; is a blank line missing?",
    scan_rows.NO_FORM: "the FORM column is empty",
}
_BLANK = "_"
_EXTRA = 192  # the most bytes that a new row needs beyond its word and its tag
_NEWLINE = re.compile(rb"\r\n?|\n")
_SAMPLE = 128  # filled cells of a block
# Multiples of the golden ratio: any number of the first spread evenly, and follow no period.
_SPREAD = np.arange(1024) * (5**0.5 - 1) / 2 % 1

_DECLARATION = re.compile(rb"# ?global\.columns[ \t]*=([^\r\n]*)")

_NEW_PARAGRAPH = re.compile(rb"#(?<![^\r\n\xbf]#) ?new(?:par|doc)\b")
_NO_SPACE = "SpaceAfter=No"

_OPENING_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf|\s|#[^\r\n]*+)*+")
_MAX_COLUMNS = 1000


class Columns(NamedTuple):
    """The names of a CoNLL-U file's columns, in their order."""

    names: tuple[str, ...]

    @classmethod
    def of_file(cls, head: bytes) -> "Columns":
        """Return those of the file that starts with `head`."""
        comments = _OPENING_COMMENTS.match(head)
        found = comments and _DECLARATION.search(comments[0])
        if not found:
            return _USUAL_COLUMNS
        columns = cls.declared(found)
        if not len(set(columns.names)) == len(columns.names) <= _MAX_COLUMNS:
            cause = f"global.columns must name each column once, and {_MAX_COLUMNS:,} at most"
            raise FormatError("", 1, cause)
        columns.require("FORM")
        return columns

    @classmethod
    def declared(cls, declaration: re.Match[bytes]) -> "Columns":
        """Return those that a match of `_DECLARATION` names."""
        return cls(tuple(declaration[1].decode(errors="replace").upper().split()))

    def find(self, name: str) -> int:
        """Return a column's number, from 0, or -1 if there is none."""
        return self.names.index(name) if name in self.names else -1

    def require(self, name: str) -> int:
        """Return a column's number, from 0; it must exist."""
        if name not in self.names:
            cause = f"there is no {name} column: global.columns names {' '.join(self.names):.200}"
            raise FormatError("", 1, cause)
        return self.names.index(name)


_USUAL_COLUMNS = Columns(
    ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
)


def _tag_columns(column: Column | None) -> list[str]:
    """Return the names of the columns that hold the pieces of a tag."""
    return (column or "upos").upper().split("+")


def _cells_of(tags: Sequence[str], column: Column | None) -> list[Sequence[str]]:
    """Return what each tag puts in each of `_tag_columns`."""
    if column != "upos+feats":
        return [tags]
    return [[tag.partition("|")[part] or _BLANK for tag in tags] for part in (0, 2)]


class _ConlluWriter(Writer):
    numbers_sentences = True

    @staticmethod
    def fitting(tags: Sequence[str], own: Column, asked: Column | None) -> Sequence[str]:
        if own == "upos+feats" and asked == "upos":
            return _cells_of(tags, own)[0]
        if own == "xpos" and asked != own and known_set(tags) is not UNIVERSAL:
            raise ValueError(
                f"the model's tags ({_some(tags)}) are not universal, and belong in XPOS: "
                f"leave out --column, or use a model trained with --column {asked}"
            )
        return tags

    def begin(self, progress: Progress) -> None:
        source, tags = self.source, self.tags
        # Another format's sentences are written as a file with the usual columns has them.
        self._like = source if isinstance(source, Conllu) else Conllu("", source.reading)
        columns, column = self._like.columns, source.reading.columns[0]
        if not source.is_empty:
            if progress.columns not in (None, columns):
                raise FormatError("", 1, "an earlier input has other columns; use --output-dir")
            progress.columns = columns
        self._id_prefix = literal(f"# sent_id = {progress.id_prefix}".encode())
        numbers = map(columns.require, _tag_columns(column))
        self._cells = dict(zip(numbers, _cells_of(tags, column), strict=True))
        self._misc = columns.require("MISC") if self.writing.confidence and self.is_copy else -1
        cells = self._cells | ({self._misc: [""] * len(tags)} if self._misc >= 0 else {})
        self._targets = np.array(sorted(cells))
        self._set_labels(cells[target][tag] for tag in range(len(tags)) for target in sorted(cells))

    def write(self, scanned: Scanned, decoded: Decoded, first_id: int) -> memoryview:
        batch, tagging = scanned.batch, (*self._tagging(decoded), self._targets)
        if (rows := scanned.columns) is not None:
            self._refuse_other_gold(scanned, rows)
            out = self._room(batch)
            size = rewrite_conllu(batch.data, len(scanned.text), rows, *tagging, self._misc, out)
        else:
            out = self._room(
                batch, len(batch.data) + int((batch.ends - batch.starts).sum()), _EXTRA
            )
            surface = scanned.surface or Surface.plain(batch)
            size = write_conllu(*batch, surface, *tagging, self._id_prefix, first_id, out)
        return out[:size].data

    def closing(self, ending: bytes) -> bytes:
        # CoNLL-U is copied as it came, so its last sentence may lack the blank line.
        tail = _NEWLINE.sub(b"\n", ending)
        return self._like.newline * (2 - tail.endswith(b"\n") - tail.endswith(b"\n\n"))

    def _refuse_other_gold(self, scanned: Scanned, rows: Array) -> None:
        """Raise FormatError if writing over a block's `rows` would erase another tag set."""
        if not len(rows):
            return
        sample = rows.take((_SPREAD * len(rows)).astype(np.intp), axis=0)
        for number, ours in self._cells.items():
            name, cells = self._like.columns.names[number], _filled_cells(scanned, sample, number)
            gold = [scanned.text[start:end].decode() for start, end in cells]
            if set(gold).issubset(ours):
                continue
            if set(ours) == {_BLANK} if name == "FEATS" else is_other_set(gold, set(ours)):
                raise scanned.error(
                    next(_filled_cells(scanned, rows, number))[0],
                    f"the {name} column holds another tag set ({_some(gold)}) than the model's "
                    f"({_some(ours)}); choose another --column or model, or blank it with _",
                )


class Conllu(Format):
    """A row of columns for each word, and a blank line after each sentence."""

    suffixes = (".conllu", ".conll", *_PLUS_SUFFIXES)
    writer = _ConlluWriter
    boundary = TO_LAST_BLANK_LINE
    chunk_factor = 4
    columns, newline = _USUAL_COLUMNS, b"\n"

    @classmethod
    def check_output(cls, name: str, reading: Reading) -> None:
        """Refuse CoNLL-U Plus from an input that has no columns to keep."""
        if suffix_of(name) in _PLUS_SUFFIXES and reading.format != "conllu":
            raise ValueError(f"{name}: CoNLL-U Plus is written from itself alone; name it .conllu")

    def begin(self, first: bytes, is_inside: bool) -> None:
        """Learn the file's columns and its line ends."""
        super().begin(first, is_inside)
        head = read_chunks(self.source, self.reading, range(HEAD_BYTES)) if is_inside else [first]
        self.columns = Columns.of_file(b"".join(head))
        if found := _NEWLINE.search(first):
            self.newline = found[0]

    def scan(self, text: bytes) -> Scanned:
        """Find each word's cells, and the ranges of multiword tokens."""
        data, layout = padded(text), self.columns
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
            if (found := _DECLARATION.match(text, place)) and Columns.declared(found) != layout:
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
            blank = (ends - starts == 1) & (data[starts] == ord(_BLANK))
            yield words[blank], f"a word's UPOS is {_BLANK}; tag it, or see --column and --skip-bad"

    def tag_spans(self, scanned: Scanned) -> list[Spans]:
        """Return the cells of each column that holds a piece of the tags."""
        names = (name for column in self._gold_columns() for name in _tag_columns(column))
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
        if "LEMMA" in self.columns.names:
            lemmas = [lemma or _BLANK for lemma in self._texts(scanned, "LEMMA")]
            for sentence, own in shared_out(lemmas):
                sentence.lemmas = own
        if "MISC" in self.columns.names:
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
        (main, *further), names = self.reading.columns, set(self.columns.names)
        return [main, *(column for column in further if names >= set(_tag_columns(column)))]

    def _spans(self, scanned: Scanned, name: str) -> Spans:
        assert scanned.columns is not None
        number = self.columns.require(name)
        return scanned.columns[:, number], scanned.columns[:, number + 1] - 1

    def _texts(self, scanned: Scanned, name: str) -> list[str]:
        return texts(scanned.batch.data, *self._spans(scanned, name))

    def _tags(self, scanned: Scanned, column: Column) -> list[str]:
        tags, *features = (self._texts(scanned, name) for name in _tag_columns(column))
        for cells in features:
            pairs = zip(tags, cells, strict=True)
            tags = [tag if more == _BLANK else f"{tag}|{more}" for tag, more in pairs]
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
                line_end = _NEWLINE.search(text, end)
                is_spaced = _NO_SPACE.encode() not in text[end : line_end and line_end.start()]
                sentence.space_after[first : first + size] = [False] * (size - 1) + [is_spaced]

    def remains(self, scanned: Scanned, sentence: int, start: int, end: int) -> bytes:
        """Keep a comment that names the columns."""
        lines = MAY_BE_STRUCTURE.finditer(scanned.text, start, end)
        return b"".join(line[0] for line in lines if _DECLARATION.search(line[0]))


def _filled_cells(scanned: Scanned, rows: Array, column: int) -> Iterator[tuple[int, int]]:
    """Return where the first cells that are not blank start and end, in some of a block's rows."""
    starts, ends = rows[:, column], rows[:, column + 1] - 1
    filled = np.flatnonzero(ends - starts > (scanned.batch.data.take(starts) == ord(_BLANK)))
    return zip(starts[filled[:_SAMPLE]].tolist(), ends[filled[:_SAMPLE]].tolist(), strict=True)


def _some(tags: Collection[str]) -> str:
    return " ".join(f"{tag:.20}" for tag in list(dict.fromkeys(tags))[:4])
