"""Choose the edit that makes a new word's lemma. Texts here are spans of UTF-8."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, uncounted
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.spelling import BASE


class Edits(NamedTuple):
    """The rows of `Endings`, as kernels read them."""

    endings: Array  # key of a group and an ending -> its first row << 8 | its number of rows
    casings: Array
    cuts: Array
    suffixes: Array  # (n_rows, 2) where each starts and ends in `texts`
    texts: Array
    shares: Array
    lemmas: Array  # the keys of the corpus's lemmas, each with a tag
    known_weight: float  # how much likelier an edit is if it gives one of those


@inline
def _extended(key: np.uint64, data: Array, start: int, end: int) -> np.uint64:
    """Return the key of a text that has ``data[start:end]`` put before it."""
    for i in range(end - 1, start - 1, -1):
        key = (key + data[np.uint64(i)]) * BASE
        key ^= key >> 32
    return key


@inline
def _empty_key(seed: int) -> np.uint64:
    return np.uint64(seed + 1) * BASE


@inline
def _back(data: Array, start: int, end: int, n_characters: int) -> int:
    """Return where the last so many characters of a span start, or else the span."""
    while n_characters and end > start:
        end -= 1
        n_characters -= data[np.uint64(end)] & 0xC0 != 0x80
    return end


@kernel
def text_keys(data: Array, spans: Array, seeds: Array, keys: Array) -> None:
    """Put in `keys` (n,) a hash of each of the `spans` (n, 2), and of its seed."""
    for i in range(len(spans)):
        keys[i] = _extended(_empty_key(seeds[i]), data, spans[i, 0], spans[i, 1])


@uncounted
@kernel
def choose_edits(
    data: Array, spans: Array, groups: Array, tags: Array, edits: Edits, out: Array
) -> None:
    """Put in `out` (n, 2, 2) the two spans of each lemma: one of `data`, one of `edits.texts`.

    `spans` (n_casings, n, 2) has each word as written, in lower case and with a capital. The
    longest ending that is listed offers the edits. A word that has none stays as it is.
    """
    for word in range(len(groups)):
        start, end = spans[1, word, 0], spans[1, word, 1]
        key = _empty_key(groups[word])
        rows = max(find(edits.endings, key), 0)
        while end > start:
            previous = _back(data, start, end, 1)
            key, end = _extended(key, data, previous, end), previous
            longer = find(edits.endings, key)
            if longer < 0:
                break
            rows = longer

        best = 0.0
        out[word, 0, 0], out[word, 0, 1] = spans[0, word, 0], spans[0, word, 1]
        out[word, 1, 0] = out[word, 1, 1] = 0
        for row in range(rows >> 8, (rows >> 8) + (rows & 255)):
            share = edits.shares[row]
            start, end = spans[edits.casings[row], word, 0], spans[edits.casings[row], word, 1]
            end = _back(data, start, end, edits.cuts[row])
            first, last = edits.suffixes[row, 0], edits.suffixes[row, 1]
            if share * edits.known_weight <= best or (start == end and first == last):
                continue
            key = _extended(_empty_key(tags[word]), edits.texts, first, last)
            if find(edits.lemmas, _extended(key, data, start, end)) >= 0:
                share *= edits.known_weight
            if share > best:
                best = share
                out[word, 0, 0], out[word, 0, 1] = start, end
                out[word, 1, 0], out[word, 1, 1] = first, last
