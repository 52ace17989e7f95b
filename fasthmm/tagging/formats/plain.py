"""The base of a format that has a sentence on each line, and is written in plain Python."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from fasthmm.tagging import formats
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.scanned import Scanned, padded
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.writer import Labelled, Writer
from fasthmm.tagging.text.batch import Batch, by_sentence

_LINE = re.compile(rb"(?:\xef\xbb\xbf)?([^\r\n]*)(?:\r\n?|\n|\Z)")


class _PlainWriter(Writer):
    def begin(self, sink: Sink) -> None:
        if self.writing.lemmas or len(self.columns) > 1:
            raise ValueError(f"the {self.writing.format} format holds one tag for each word alone")

    def write(self, scanned: Scanned, labelled: Labelled, first_id: int) -> memoryview:
        format = formats.named(self.writing.format)
        assert issubclass(format, PlainFormat)
        tags = [self.tags[tag] for tag in labelled.tags[0]]
        shares = labelled.shares.tolist() or [None] * len(tags)
        tokens = list(zip(scanned.batch.words(), tags, shares, strict=True))
        sentences = filter(None, by_sentence(tokens, scanned.batch.bounds))
        return memoryview("".join(f"{format.write(tokens)}\n" for tokens in sentences).encode())


class PlainFormat(Format):
    """A format that is its `suffixes`, `read` and `write`."""

    writer = _PlainWriter
    unit = "line"

    @staticmethod
    def read(line: bytes) -> Iterable[re.Match[bytes]]:
        """Return a match with the groups "word" and "tag" for each token; ValueError if bad."""
        raise NotImplementedError

    @staticmethod
    def write(tokens: list[tuple[str, str, float | None]]) -> str:
        """Return a sentence's line, from each word, its tag and any confidence."""
        raise NotImplementedError

    def scan(self, text: bytes) -> Scanned:
        """Read each line. One that `read` refuses is a fault."""
        spans: list[list[int]] = []
        bounds, openings, faults = [0], [], []
        for line in _LINE.finditer(text):
            try:
                spans += [[line.start(1) + at for at in span] for span in self._spans(line[1])]
            except ValueError as error:
                faults.append((np.array([line.start()]), str(error)))
            bounds.append(len(spans))
            openings.append(line.start())
        starts, ends, *tags = np.array(spans, np.uint32).reshape(-1, 4).T.copy()
        batch = Batch(padded(text), starts, ends, np.array(bounds))
        return Scanned(text, batch, np.array(openings), faults, (tags[0], tags[1]))

    def _spans(self, line: bytes) -> Iterator[tuple[int, ...]]:
        done = 0
        for token in self.read(line) if line.strip() else ():
            start, end = token.span("word")
            if not done <= start < end:  # the compiled loops rely on it
                raise ValueError("a word is empty, or starts before the last one ends")
            done = end
            yield start, end, *(token.span("tag") if token["tag"] else (end, end))
