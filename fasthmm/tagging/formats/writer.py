"""Write a block's words with their tags."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.loops.write_inline import write_inline
from fasthmm.tagging.formats.scanned import Scanned
from fasthmm.tagging.models.model import Decoded
from fasthmm.tagging.options import Column, Writing
from fasthmm.tagging.text.batch import PADDING, Batch
from fasthmm.tagging.text.contractions import Surface

_INLINE_EXTRA = 20  # the most bytes that a word needs beyond its text and its tag


@dataclass
class Progress:
    """What an output holds so far, on which the next input or span of it depends.

    Attributes
    ----------
    numbered : int
        How many sentences have been given ids.
    id_prefix : str
        What those ids start with.
    columns : tuple or None
        Those written, if the format lets a file choose them.
    is_empty : bool
    """

    numbered: int = 0
    id_prefix: str = ""
    columns: tuple[object, ...] | None = None
    is_empty: bool = True


class Writer:
    """Writes the tagged blocks of one input, which `source` reads. Threads share it.

    Attributes
    ----------
    numbers_sentences : bool
        Whether the sentences of another format are given ids.
    """

    numbers_sentences = False

    def __init__(
        self, source: Format, tags: Sequence[str], writing: Writing, progress: Progress
    ) -> None:
        self.source, self.tags, self.writing = source, tags, writing
        self.is_copy = source.reading.format == writing.format
        self._longest = max(len(tag.encode()) for tag in tags)
        self.begin(progress)

    @staticmethod
    def fitting(tags: Sequence[str], own: Column, asked: Column | None) -> Sequence[str]:
        """Return a model's tags as they go into the column `asked`, if they belong there."""
        return tags

    def begin(self, progress: Progress) -> None:
        """Prepare what all blocks share."""

    def write(self, scanned: Scanned, decoded: Decoded, first_id: int) -> memoryview:
        """Return a block's output, as UTF-8. New ids count from `first_id`."""
        raise NotImplementedError

    def closing(self, ending: bytes) -> bytes:
        """Return what must come between the output's last four bytes and another input's."""
        return b""

    def _set_labels(self, labels: Iterable[str]) -> None:
        encoded = [label.encode() for label in labels]
        self._labels = np.frombuffer(b"".join(encoded) + PADDING, np.uint8)
        self._places = np.cumsum([0, *map(len, encoded)], dtype=np.uint32)

    def _tagging(self, decoded: Decoded) -> tuple[Array, Array, Array, Array]:
        """Return the `tags`, `shares`, `labels` and `places` that every compiled writer takes."""
        shares = np.empty(0) if decoded.confidence is None else decoded.confidence
        return decoded.tags, shares, self._labels, self._places

    def _room(self, batch: Batch, more_bytes: int = 0, extra: int = _INLINE_EXTRA) -> Array:
        size = len(batch.data) + more_bytes + len(batch.starts) * (self._longest + extra)
        return buffers.empty(size, np.uint8)

    def _inline(
        self,
        scanned: Scanned,
        decoded: Decoded,
        gap: str,
        hide_spaces: bool = False,
        keep_empty: bool = False,
    ) -> memoryview:
        """Write each token with its tag beside it, as `write_inline` describes."""
        batch, out = scanned.batch, self._room(scanned.batch)
        tokens = batch.data, *(scanned.surface or Surface.plain(batch)), batch.bounds
        layout = ord(gap), hide_spaces, keep_empty
        return out[: write_inline(*tokens, *self._tagging(decoded), *layout, out)].data
