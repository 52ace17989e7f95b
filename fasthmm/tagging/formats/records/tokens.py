"""A block's tokens as columns, which all outputs of records and `annotate` are made from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, frozen
from fasthmm.jit.instructions import WINDOW
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.loops.gather_tokens import gather_strings, locate_tokens
from fasthmm.tagging.formats.scanned import Scanned
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.formats.writer import Labelled
from fasthmm.tagging.options import Column, Writing
from fasthmm.tagging.text.batch import PADDING
from fasthmm.tagging.text.contractions import Surface

_MAX_BYTES = 2**31 - 1  # as Arrow's strings have it


def string_names(columns: Sequence[Column], writing: Writing) -> list[str]:
    """Name the rows of `TokenTable.edges`, as columns with a row for each token."""
    return ["token", "tag", *columns[1:], *["lemma"] * writing.lemmas]


def arrow_strings(data: Array, edges: Array) -> Any:
    """Return the strings between `edges` as an Arrow array, without a copy."""
    import pyarrow as pa

    return pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data))


class TokenTable(NamedTuple):
    """The n tokens of some texts. A token is as it is written, so a contraction is one.

    Attributes
    ----------
    data : ndarray of uint8
    edges : ndarray of uint32, shape (n_columns, n + 1)
        Token i's string in column c is ``data[edges[c, i] : edges[c, i + 1]]``. The columns are
        those of `string_names`, and "+" joins the strings of a contraction's words.
    offsets : ndarray of int32, shape (n, 2)
        Where each token starts and ends, in characters of its text.
    sentences : ndarray of int32, shape (n,)
        Each token's sentence, counted from 0 in its text.
    shares : ndarray of shape (n,) or (0,)
        The confidence in each tag, if it was asked for.
    bounds : ndarray of int32, shape (n_texts + 1,)
        Each text's first token, and n.
    """

    data: Array
    edges: Array
    offsets: Array
    sentences: Array
    shares: Array
    bounds: Array

    @classmethod
    def of(cls, scanned: Scanned, labelled: Labelled, names: Sequence[Strings]) -> "TokenTable":
        """Gather a tagged block, whose `openings` are its texts' and whose tags have `names`."""
        batch = scanned.batch
        starts, ends, parts = scanned.surface or Surface.plain(batch)
        n = int(np.count_nonzero(parts))
        offsets, sentences = buffers.empty((n, 2), np.int32), buffers.empty(n, np.int32)
        bounds = np.empty(len(scanned.openings) + 1, np.int32)
        tails = buffers.empty((len(scanned.text) // WINDOW + 1, 2), np.uint64)
        words, found = (starts, ends, parts, batch.bounds), (offsets, sentences, bounds)
        locate_tokens(batch.data, scanned.openings, *words, tails, *found)

        columns = labelled.strings(names)
        size = len(batch.data) + sum(column.size + len(parts) for column in columns)
        if size > _MAX_BYTES:
            raise scanned.error(0, f"tokens and tags here pass the limit of {_MAX_BYTES:,} bytes")
        data = buffers.empty(size + len(PADDING), np.uint8)
        edges = buffers.empty((1 + len(columns), n + 1), np.uint32)
        at = gather_strings(batch.data, starts, ends, parts, False, data, 0, edges[0])
        for (source, firsts, lasts), row in zip(columns, edges[1:], strict=True):
            at = gather_strings(frozen(source, np.uint8), firsts, lasts, parts, True, data, at, row)
        data[at : at + len(PADDING)] = 0
        shares = labelled.shares
        if len(shares) > n:
            shares = np.multiply.reduceat(shares, np.flatnonzero(parts))
        return cls(data[: at + len(PADDING)], edges, offsets, sentences, shares, bounds)

    def text_ids(self, first: int) -> Array:
        """Return the number of each token's text, counted from `first`."""
        return np.repeat(np.arange(first, first + len(self.bounds) - 1), np.diff(self.bounds))

    def sentence_starts(self) -> tuple[Array, Array]:
        """Return each sentence's first token in its text, and each text's first sentence."""
        opens = np.diff(self.sentences, prepend=np.int32(-1), append=np.int32(0)) != 0
        opens[self.bounds] = True
        firsts = np.flatnonzero(opens[:-1]).astype(np.int32)
        bounds = firsts.searchsorted(self.bounds).astype(np.int32)
        return firsts - np.repeat(self.bounds[:-1], np.diff(bounds)), bounds
