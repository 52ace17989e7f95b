"""Read tagged corpora."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from fasthmm.arrays import Array
from fasthmm.storage.atomic import StrPath
from fasthmm.tagging.arguments import as_names
from fasthmm.tagging.formats.blocks import read_blocks
from fasthmm.tagging.formats.columns import tag_columns
from fasthmm.tagging.formats.errors import located
from fasthmm.tagging.formats.parsing import Block, Fault
from fasthmm.tagging.formats.quoting import spreadsheet_quotes
from fasthmm.tagging.formats.scanning import Scanned, lines_in
from fasthmm.tagging.formats.streams import name_of
from fasthmm.tagging.options import Reading
from fasthmm.tagging.text.batch import by_sentence, texts
from fasthmm.tagging.text.corpus import TaggedSentence
from fasthmm.tagging.text.vocabulary import MAX_TAG_BYTES

Spans: TypeAlias = tuple[Array, Array]

_BLANK = "_"
_SHARE = re.compile(rb"[01]\.\d{4}")
_SHARE_BYTES = 6


class TaggedCorpus:
    """The sentences of tagged files, each a list of (word, tag) pairs, read as they are needed.

    Parameters
    ----------
    paths : path or iterable of paths
        Files in the conllu, vertical or slash format, compressed or not; "-" is standard input.
        A file whose extension names no format is read as slash.
    reading : Reading, optional

    Attributes
    ----------
    skipped : int
        How many bad sentences the latest pass has left out.

    Raises
    ------
    FormatError
        During iteration, with the file, the line and the cause.
    """

    def __init__(self, paths: StrPath | Iterable[StrPath], reading: Reading | None = None) -> None:
        self._sources = as_names(paths)
        self._reading = reading or Reading()
        self.skipped = 0

    def __iter__(self) -> Iterator[TaggedSentence]:
        self.skipped = 0
        for source in self._sources:
            reading = self._reading.of_file(source, "slash")
            if reading.format in ("text", "tokens"):
                raise ValueError(f"{name_of(source)}: the {reading.format} format holds no tags")
            blank = tagged = False
            for sentence in self._read(source, reading):
                tagged = tagged or any(tag != _BLANK for _, tag in sentence)
                blank = not tagged
                yield sentence
            if blank:
                raise ValueError(f"{name_of(source)}: every tag is {_BLANK}; is the column right?")

    def _read(self, source: str, reading: Reading) -> Iterator[TaggedSentence]:
        def tags_in(scanned: Scanned) -> list[Spans]:
            if scanned.tags:
                return [scanned.tags]
            return [scanned.cells(columns.require(name)) for name in tag_columns(reading.column)]

        def check(scanned: Scanned) -> list[Fault]:
            tags = tags_in(scanned)
            return [*_bad_tags(scanned, tags), *_misread(scanned, tags[0], reading)]

        lines = 0
        with located(name_of(source), lambda: lines):
            columns, first, rest = read_blocks(source, reading, is_gold=True)
            for raw in itertools.chain([first], rest):
                block = Block(raw, reading, check=check, columns=columns)
                self.skipped += block.skipped
                yield from _sentences(block.scanned, tags_in(block.scanned))
                lines += lines_in(raw)


def _bad_tags(scanned: Scanned, tags: list[Spans]) -> Iterator[Fault]:
    words, data = scanned.batch.starts, scanned.batch.data
    spaces = np.append(0, np.cumsum(data <= ord(" ")))
    sizes = sum(ends.astype(np.int64) - starts + 1 for starts, ends in tags)
    yield words[sizes > MAX_TAG_BYTES], f"a tag is past the limit of {MAX_TAG_BYTES:,} bytes"
    for starts, ends in tags:
        yield words[starts == ends], "a word has no tag; a tab must come before it"
        yield words[spaces[ends] > spaces[starts]], "a tag holds white space"


def _misread(scanned: Scanned, tags: Spans, reading: Reading) -> Iterator[Fault]:
    """Find what is well formed, but is not the word or the tag that its writer meant."""
    data, words, _, _ = scanned.batch
    starts, ends = tags
    if reading.format == "conllu" and reading.column != "xpos":
        blank = (ends - starts == 1) & (data[starts] == ord(_BLANK))
        yield words[blank], f"a word's UPOS is {_BLANK}; tag it, or see --column and --skip-bad"
    elif reading.format == "slash":
        likely = (ends - starts == _SHARE_BYTES) & (data[starts] <= ord("1"))
        cause = "a tag looks like a probability; was the file written with --confidence?"
        yield scanned.matching(_SHARE, starts, ends, likely), cause
    elif reading.format == "vertical":
        yield from spreadsheet_quotes(scanned)


def _sentences(scanned: Scanned, spans: list[Spans]) -> Iterator[TaggedSentence]:
    batch = scanned.batch
    words = batch.words()
    tags, *features = (texts(batch.data, *span) for span in spans)
    for column in features:
        pairs = zip(tags, column, strict=True)
        tags = [tag if more == _BLANK else f"{tag}|{more}" for tag, more in pairs]
    tagged = list(zip(words, tags, strict=True))
    sentences = list(map(TaggedSentence, by_sentence(tagged, batch.bounds)))
    if scanned.ranges is not None:
        firsts, sizes, *span = scanned.ranges.T
        owners = np.searchsorted(scanned.openings, span[0], side="right") - 1
        forms = texts(batch.data, *span)
        for owner, first, size, form in zip(owners, firsts, sizes, forms, strict=True):
            if first + size <= batch.bounds[owner + 1]:
                sentences[owner].contractions.append((form, tuple(words[first : first + size])))
    return filter(None, sentences)
