"""Turn words into written tokens, with their places in their texts.

`starts`, `ends` and `parts` have an item for each word, as `Surface` describes.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, uncounted
from fasthmm.jit.instructions import WINDOW, count_bits, low_bytes
from fasthmm.tagging.formats.loops.output import put

_PLUS = ord("+")
_ONE = np.uint64(1)


@inline
def _characters_before(place: np.uint32, tails: Array) -> int:
    window, rest = np.uint64(place // WINDOW), np.uint64(place % WINDOW)
    near = count_bits(tails[window, 0] & (_ONE << rest) - _ONE)
    return int(np.int64(place) - np.int64(tails[window, 1]) - near)


@kernel
def locate_tokens(
    data: Array,
    openings: Array,
    starts: Array,
    ends: Array,
    parts: Array,
    sentence_bounds: Array,
    tails: Array,
    offsets: Array,
    sentences: Array,
    text_bounds: Array,
) -> None:
    """Fill the last three arrays as `TokenTable` describes, for the texts that start at `openings`.

    `tails` (n_windows, 2) is scratch. For each WINDOW of the text it gets a bit for each byte that
    starts no character, and the number of such bytes before the window.
    """
    count = 0
    for window in range(len(tails)):
        bits = low_bytes(data, window * WINDOW, 0xBF) ^ low_bytes(data, window * WINDOW, 0x7F)
        tails[window, 0], tails[window, 1] = bits, count
        count += count_bits(bits)
    n = n_texts = base = number = 0
    for sentence in range(len(sentence_bounds) - 1):
        first, last = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        if first == last:
            continue
        while n_texts < len(openings) and openings[n_texts] <= starts[first]:
            text_bounds[n_texts], base, number = n, _characters_before(openings[n_texts], tails), 0
            n_texts += 1
        for word in range(first, last):
            at, i = np.uint64(n), np.uint64(word)
            if parts[i]:
                offsets[at, 0] = _characters_before(starts[i], tails) - base
                offsets[at, 1] = _characters_before(ends[i], tails) - base
                sentences[at] = number
                n += 1
        number += 1
    for text in range(n_texts, len(text_bounds)):
        text_bounds[text] = n


@uncounted
@kernel
def gather_strings(
    data: Array,
    starts: Array,
    ends: Array,
    parts: Array,
    joins: bool,
    out: Array,
    at: int,
    edges: Array,
) -> int:
    """Append each token's string to `out`, and put where they part in `edges`; returns the end.

    That is its first word's span of `data`, or with `joins` those of all its words, between "+".
    """
    n = np.uint64(0)
    for word in range(len(parts)):
        if parts[word]:
            edges[n] = at
            n += np.uint64(1)
        elif joins:
            out[at] = _PLUS
            at += 1
        else:
            continue
        at = put(out, at, data, starts[word], ends[word])
    edges[n] = at
    return at
