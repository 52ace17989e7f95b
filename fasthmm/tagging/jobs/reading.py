"""Read tagged corpora."""

from collections.abc import Iterable, Iterator

import numpy as np

from fasthmm.storage.atomic import StrPath
from fasthmm.tagging import formats
from fasthmm.tagging.arguments import as_names
from fasthmm.tagging.formats.errors import located
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.parsing import Block
from fasthmm.tagging.formats.scanned import Fault, Scanned, Spans
from fasthmm.tagging.formats.streams import name_of
from fasthmm.tagging.jobs.trees import inputs_of
from fasthmm.tagging.options import Reading
from fasthmm.tagging.text.corpus import TaggedSentence
from fasthmm.tagging.text.vocabulary import MAX_TAG_BYTES

_BLANK = "_"


class TaggedCorpus:
    """The sentences of tagged files, each a list of (word, tag) pairs, read as they are needed.

    Parameters
    ----------
    paths : path or iterable of paths
        Files or folders in a tagged format, compressed or not; "-" is standard input.
        A file whose extension names no format is read as slash. Sentences of CoNLL-U also have
        `lemmas`, `space_after`, and in `layers` those further columns of `reading` that exist.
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
        self._reading = reading or Reading()
        self._sources = [found.source for found in inputs_of(as_names(paths), self._reading)]
        self.skipped = 0

    @property
    def sources(self) -> list[str]:
        """The files."""
        return self._sources

    def __iter__(self) -> Iterator[TaggedSentence]:
        self.skipped = 0
        for source in self._sources:
            reading = self._reading.of_file(source, formats.DEFAULT_TAGGED)
            if reading.format not in formats.TAGGED:
                raise ValueError(f"{name_of(source)}: the {reading.format} format holds no tags")
            blank = tagged = False
            for sentence in self._read(
                formats.named(reading.format)(source, reading, is_gold=True)
            ):
                tagged = tagged or any(tag != _BLANK for _, tag in sentence)
                blank = not tagged
                yield sentence
            if blank:
                raise ValueError(f"{name_of(source)}: every tag is {_BLANK}; is the column right?")

    def _read(self, format: Format) -> Iterator[TaggedSentence]:
        lines = 0
        with located(name_of(format.source), lambda: lines):
            for raw in format.blocks():
                block = Block(raw, format, lambda found: _bad_tags(found, format.tag_spans(found)))
                self.skipped += block.skipped
                yield from filter(None, format.sentences(block.scanned))
                lines += block.n_lines


def _bad_tags(scanned: Scanned, tags: list[Spans]) -> Iterator[Fault]:
    words, data = scanned.batch.starts, scanned.batch.data
    spaces = np.append(0, np.cumsum(data <= ord(" ")))
    sizes = sum(ends.astype(np.int64) - starts + 1 for starts, ends in tags)
    yield words[sizes > MAX_TAG_BYTES], f"a tag is past the limit of {MAX_TAG_BYTES:,} bytes"
    for starts, ends in tags:
        yield words[starts == ends], "a word has no tag; a tab must come before it"
        yield words[spaces[ends] > spaces[starts]], "a tag holds white space"
