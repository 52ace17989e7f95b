"""Write a block's words with their tags."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.loops.write_inline import write_inline
from fasthmm.tagging.formats.scanned import Scanned
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.options import Column, Reading, Writing
from fasthmm.tagging.text.batch import PADDING, Batch
from fasthmm.tagging.text.contractions import Surface

NEWLINE = re.compile(rb"\r\n?|\n")

Tagging: TypeAlias = tuple[Array, Array, Array, Array, Strings]

_INLINE_EXTRA = 20  # the most bytes that a word needs beyond its text and its tag
_SEPARATOR_BYTES = 4


class Labelled(NamedTuple):
    """What a tagger says of a block's words.

    Attributes
    ----------
    tags : list of ndarray of int16, shape (n_words,)
        The tags' numbers in each column, the main one first.
    shares : ndarray of shape (n_words,) or (0,)
        The main tags' posteriors, if they were asked for.
    lemmas : list of Strings
        One item if they were asked for, and else none.
    """

    tags: list[Array]
    shares: Floats
    lemmas: list[Strings]

    def strings(self, names: Sequence[Strings], first: int = 0) -> list[Strings]:
        """Spell out the columns from the `first`, whose tags have these `names`, and any lemmas."""
        columns = zip(names[first:], self.tags[first:], strict=True)
        return [own.take(tags) for own, tags in columns] + self.lemmas


class Writer:
    """Writes the tagged blocks of one input, which `source` reads. Threads share it.

    Parameters
    ----------
    source : Format
    columns : dict of str to sequence of str
        The tags that each column may get, the main column first.
    writing : Writing
    sink : Sink
        The output, which may hold earlier inputs.

    Attributes
    ----------
    new_sink : subclass of Sink
        What takes this writer's blocks.
    is_divisible : bool
        Whether the outputs of a file's pieces can simply be joined.
    gives_offsets : bool
        Whether tokens must be the text's own bytes, even where a line break parts one.
    """

    new_sink = Sink
    is_divisible = True
    gives_offsets = False

    def __init__(
        self, source: Format, columns: dict[Column, Sequence[str]], writing: Writing, sink: Sink
    ) -> None:
        self.source, self.columns, self.writing = source, columns, writing
        self.tags = next(iter(columns.values()))
        self.is_copy = source.reading.format == writing.format
        self._names = list(map(Strings.of, columns.values()))
        self.begin(sink)

    @staticmethod
    def numbers(reading: Reading, writing: Writing) -> bool:
        """Say whether the input's sentences, or its records, are given numbers."""
        return False

    @staticmethod
    def added_fields(columns: Sequence[Column], writing: Writing) -> list[str]:
        """Return the fields that a record gains."""
        return []

    def begin(self, sink: Sink) -> None:
        """Prepare what all blocks share, and write what comes before them."""

    def write(self, scanned: Scanned, labelled: Labelled, first_id: int) -> Any:
        """Return a block's output, as the sink takes it. Numbers count from `first_id`."""
        raise NotImplementedError

    def escaped(self, output: Any) -> Any:
        """Spell out, as JSON does, the halves of surrogate pairs in a block's output."""
        return str(output, "utf-8", "surrogatepass").encode(errors="backslashreplace")

    def closing(self, ending: bytes) -> bytes:
        """Return what must come between the output's last four bytes and another input's."""
        return b""

    def _set_labels(self, separator: str) -> None:
        encoded = [(separator + tag).encode() for tag in ("", *self.tags)]
        self._labels = np.frombuffer(b"".join(encoded) + PADDING, np.uint8)
        self._places = np.cumsum([0, *map(len, encoded)], dtype=np.uint32)
        self._longest = max(map(len, encoded))

    def _tagging(self, batch: Batch, labelled: Labelled) -> tuple[Tagging, Array]:
        """Return what compiled writers take, from `tags` to `further`, and room for the output."""
        further = Strings.stacked(labelled.strings(self._names, first=1))
        size = len(batch.data) + len(batch.starts) * (self._longest + _INLINE_EXTRA)
        size += further.size + _SEPARATOR_BYTES * further.starts.size
        tagging = labelled.tags[0], labelled.shares, self._labels, self._places, further
        return tagging, buffers.empty(size, np.uint8)

    def _inline(
        self,
        scanned: Scanned,
        labelled: Labelled,
        bounds: Ints,
        gap: str,
        hide_spaces: bool = False,
        keep_empty: bool = False,
    ) -> memoryview:
        """Write each token with its tag beside it, as `write_inline` describes."""
        batch = scanned.batch
        tagging, out = self._tagging(batch, labelled)
        tokens = batch.data, *(scanned.surface or Surface.plain(batch)), bounds
        return out[: write_inline(*tokens, *tagging, ord(gap), hide_spaces, keep_empty, out)].data


def blank_line_after(ending: bytes, newline: bytes) -> bytes:
    """Return what completes the last sentence of a file that was copied as it came."""
    tail = NEWLINE.sub(b"\n", ending)
    return newline * (2 - tail.endswith(b"\n") - tail.endswith(b"\n\n"))
