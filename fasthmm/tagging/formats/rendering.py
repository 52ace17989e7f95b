"""Write a block's words with their tags."""

from collections.abc import Sequence

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging.formats.columns import Columns, tag_columns
from fasthmm.tagging.formats.loops.output import literal
from fasthmm.tagging.formats.loops.write_conllu import rewrite_conllu, write_conllu
from fasthmm.tagging.formats.loops.write_inline import write_inline
from fasthmm.tagging.formats.loops.write_vertical import rewrite_vertical
from fasthmm.tagging.formats.scanning import Scanned
from fasthmm.tagging.formats.tag_sets import cells_of
from fasthmm.tagging.models.model import Decoded
from fasthmm.tagging.options import Reading, Writing
from fasthmm.tagging.text.batch import PADDING
from fasthmm.tagging.text.contractions import Surface

# The most bytes that a word needs beyond its text and its tag.
_INLINE_EXTRA = 20
_CONLLU_EXTRA = 192


class Renderer:
    """Writes tagged blocks of one input format in one output format."""

    def __init__(
        self,
        tags: Sequence[str],
        reading: Reading,
        writing: Writing,
        columns: Columns,
        id_prefix: str,
    ) -> None:
        self._format = writing.format
        self._is_copy = reading.format == writing.format
        by_lines = reading.format in ("tokens", "slash")
        self._hides_spaces = writing.format == "slash" and not by_lines
        self._keeps_empty_lines = writing.format == "slash" and by_lines
        self._id_prefix = literal(f"# sent_id = {id_prefix}".encode())
        self._longest = max(len(tag.encode()) for tag in tags)
        self._tags, self._separator = tags, reading.separator
        self._clashing = [
            number
            for number, tag in enumerate(tags)
            if writing.format == "slash" and reading.separator in tag
        ]
        if writing.format != "conllu":
            separator = reading.separator if writing.format == "slash" else "\t"
            labels = [separator + tag for tag in ("", *tags)]
        else:
            numbers = map(columns.require, tag_columns(reading.column))
            cells = dict(zip(numbers, cells_of(tags, reading.column), strict=True))
            self._misc = columns.require("MISC") if writing.confidence and self._is_copy else -1
            if self._misc >= 0:
                cells[self._misc] = [""] * len(tags)
            self._targets = np.array(sorted(cells))
            labels = [cells[target][tag] for tag in range(len(tags)) for target in sorted(cells)]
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

    def render(self, scanned: Scanned, decoded: Decoded, first_id: int) -> memoryview:
        """Return a block's output, as UTF-8. New CoNLL-U numbers its sentences from `first_id`."""
        data, starts, ends, bounds = scanned.batch
        shares = np.empty(0) if decoded.confidence is None else decoded.confidence
        tagging = decoded.tags, shares, self._labels, self._places
        surface = scanned.surface or Surface.plain(scanned.batch)
        text = data, len(scanned.text)
        if self._format == "conllu" and scanned.columns is not None:
            out = self._room(len(data), len(starts), _INLINE_EXTRA)
            size = rewrite_conllu(*text, scanned.columns, *tagging, self._targets, self._misc, out)
        elif self._format == "conllu":
            out = self._room(2 * len(data) + int((ends - starts).sum()), len(starts), _CONLLU_EXTRA)
            ids = self._id_prefix, first_id
            size = write_conllu(*scanned.batch, surface, *tagging, self._targets, *ids, out)
        elif self._format == "vertical" and self._is_copy:
            out = self._room(len(data), len(starts), _INLINE_EXTRA)
            size = rewrite_vertical(*text, starts, ends, *tagging, out)
        else:
            out = self._room(len(data), len(starts), _INLINE_EXTRA)
            gap = ord(" " if self._format == "slash" else "\n")
            layout = gap, self._hides_spaces, self._keeps_empty_lines
            size = write_inline(data, *surface, bounds, *tagging, *layout, out)
        return out[:size].data

    def _room(self, text_bytes: int, n_words: int, extra: int) -> Array:
        return np.empty(text_bytes + n_words * (self._longest + extra), np.uint8)
