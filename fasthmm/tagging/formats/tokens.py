"""Tokenised text."""

from typing import ClassVar

import numpy as np

from fasthmm.tagging import buffers
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.loops.lines import find_glued, split_lines
from fasthmm.tagging.formats.scanned import Scanned, padded
from fasthmm.tagging.text.batch import Batch

_GLUED = "only no-break spaces part this line's words; make them plain spaces"


class Tokens(Format):
    """A sentence on each line, with white space between its words."""

    suffixes: ClassVar[tuple[str, ...]] = (".tok", ".tokens")
    unit = "line"
    splits_at_spaces = True

    def scan(self, text: bytes) -> Scanned:
        """Split each line at ASCII white space."""
        data = padded(text)
        most = len(text) // 2 + 2
        starts, ends = buffers.empty((2, most), np.uint32)
        bounds = buffers.empty(len(text) + 2, np.int64)
        openings = buffers.empty(len(text) + 2, np.uint32)
        n, n_sentences = split_lines(data, len(text) + 1, starts, ends, bounds, openings)
        batch = Batch(data, starts[:n], ends[:n], bounds[: n_sentences + 1])
        glued = np.empty(n_sentences, np.uint32)
        n_glued = find_glued(*batch, glued)
        return Scanned(text, batch, openings[:n_sentences], [(glued[:n_glued], _GLUED)])
