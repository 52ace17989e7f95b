"""Write a block's words with their tags."""

from collections.abc import Iterable, Sequence

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.text.write_conllu import rewrite_conllu, write_conllu
from fasthmm.kernels.text.write_inline import write_inline
from fasthmm.tagging.batch import PADDING
from fasthmm.tagging.contractions import Surface
from fasthmm.tagging.formats.scanning import CONLLU_COLUMNS, Scanned
from fasthmm.tagging.model import Decoded
from fasthmm.tagging.options import Reading, Writing

# The most bytes that a word needs beyond its text and its tag.
_INLINE_EXTRA = 20
_CONLLU_EXTRA = 128


class Renderer:
    """Writes tagged blocks of one input format in one output format."""

    def __init__(self, tags: Sequence[str], reading: Reading, writing: Writing) -> None:
        self._format = writing.format
        self._hides_spaces = writing.format == "slash" and reading.format not in ("tokens", "slash")
        self._targets = np.array(CONLLU_COLUMNS[reading.column or "upos"])
        self._longest = max(len(tag.encode()) for tag in tags)
        self._tags, self._separator = tags, reading.separator
        self._clashing = [
            number
            for number, tag in enumerate(tags)
            if writing.format == "slash" and reading.separator in tag
        ]
        labels: Iterable[str]
        if writing.format != "conllu":
            separator = reading.separator if writing.format == "slash" else "\t"
            labels = [separator + tag for tag in ("", *tags)]
        elif len(self._targets) == 1:
            labels = tags
        else:
            labels = [piece or "_" for tag in tags for piece in tag.partition("|")[::2]]
        encoded = [label.encode() for label in labels]
        self._labels = np.frombuffer(b"".join(encoded) + PADDING, np.uint8)
        self._places = np.cumsum([0, *map(len, encoded)], dtype=np.uint32)

    def first_clash(self, decoded: Decoded) -> tuple[int, str] | None:
        """Return the first word whose tag would not read back from the output, and why."""
        if not self._clashing or not (clashes := np.isin(decoded.tags, self._clashing)).any():
            return None
        word = int(clashes.argmax())
        return word, (
            f"the tag {self._tags[decoded.tags[word]]!r:.60} holds the separator "
            f"{self._separator!r}; choose another with --separator, or another --output-format"
        )

    def render(self, scanned: Scanned, decoded: Decoded) -> memoryview:
        """Return a block's output, as UTF-8."""
        data, starts, ends, bounds = scanned.batch
        shares = np.empty(0) if decoded.confidence is None else decoded.confidence
        tagging = decoded.tags, shares, self._labels, self._places
        if self._format == "conllu" and scanned.columns is not None:
            out = self._room(len(data), len(starts), _CONLLU_EXTRA)
            size = rewrite_conllu(
                data, len(scanned.text), scanned.columns, *tagging, self._targets, out
            )
            return out[:size].data
        surface = scanned.surface or Surface.plain(scanned.batch)
        if self._format == "conllu":
            out = self._room(2 * len(data) + int((ends - starts).sum()), len(starts), _CONLLU_EXTRA)
            size = write_conllu(data, starts, ends, bounds, surface, *tagging, self._targets, out)
        else:
            out = self._room(len(data), len(starts), _INLINE_EXTRA)
            gap = ord(" " if self._format == "slash" else "\n")
            size = write_inline(data, *surface, bounds, *tagging, gap, self._hides_spaces, out)
        return out[:size].data

    def _room(self, text_bytes: int, n_words: int, extra: int) -> Array:
        return np.empty(text_bytes + n_words * (self._longest + extra), np.uint8)
