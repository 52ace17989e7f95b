"""Write words' lemmas, choosing an edit for each that is new. Texts here are spans of UTF-8."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, subroutine, uncounted
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.spelling import BASE

# A row of `Endings`, with the span of its suffix.
EDIT = np.dtype([("share", "f4"), ("start", "u4"), ("end", "u4"), ("casing", "u2"), ("cut", "u2")])


class LemmaTables(NamedTuple):
    """A lemmatiser, as kernels read it."""

    known: Array  # key of a word and a tag -> start << 32 | end, in `lemmas`
    lemmas: Array
    lemma_keys: Array  # the keys of the corpus's lemmas, each with a tag
    endings: Array  # key of a group and an ending -> its first edit << 8 | its number of edits
    edits: Array
    suffixes: Array
    known_weight: float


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


@inline
def _copy(data: Array, start: int, end: int, out: Array, used: int) -> int:
    for i in range(end - start):
        out[np.uint64(used + i)] = data[np.uint64(start + i)]
    return used + end - start


@subroutine
def _offered(endings: Array, data: Array, start: int, end: int, group: int) -> int:
    """Return the edits of a word's longest ending that is listed; 0 stands for none."""
    key = _empty_key(group)
    edits = max(find(endings, key), 0)
    while end > start:
        previous = _back(data, start, end, 1)
        key, end = _extended(key, data, previous, end), previous
        longer = find(endings, key)
        if longer < 0:
            break
        edits = longer
    return edits


@uncounted
@kernel
def write_lemmas(
    data: Array,
    spans: Array,
    keys: Array,
    groups: Array,
    tags: Array,
    tables: LemmaTables,
    out: Array,
    used: int,
    entries: Array,
) -> int:
    """Write lemmas from ``out[used]`` on, and ``end << 32 | start`` in `entries`; returns the end.

    `spans` (n_casings, n, 2) has each word as written, in lower case and with a capital, and
    `keys` its key in `tables.known`. A new word that no edit suits stays as it is.
    """
    for word in range(len(keys)):
        first, known = used, find(tables.known, keys[word])
        if known >= 0:
            used = _copy(tables.lemmas, known >> 32, known & 0xFFFFFFFF, out, used)
            entries[word] = used << 32 | first
            continue
        edits = _offered(tables.endings, data, spans[1, word, 0], spans[1, word, 1], groups[word])
        best, stem, suffix = 0.0, (spans[0, word, 0], spans[0, word, 1]), (0, 0)
        for row in range(edits >> 8, (edits >> 8) + (edits & 255)):
            edit = tables.edits[row]
            share = np.float64(edit["share"])
            added = int(np.int64(edit["start"])), int(np.int64(edit["end"]))
            start, end = spans[edit["casing"], word, 0], spans[edit["casing"], word, 1]
            end = _back(data, start, end, int(np.int64(edit["cut"])))
            if share * tables.known_weight <= best or (start == end and added[0] == added[1]):
                continue
            key = _extended(_empty_key(tags[word]), tables.suffixes, added[0], added[1])
            if find(tables.lemma_keys, _extended(key, data, start, end)) >= 0:
                share *= tables.known_weight
            if share > best:
                best, stem, suffix = share, (start, end), added
        used = _copy(data, stem[0], stem[1], out, used)
        used = _copy(tables.suffixes, suffix[0], suffix[1], out, used)
        entries[word] = used << 32 | first
    return used
