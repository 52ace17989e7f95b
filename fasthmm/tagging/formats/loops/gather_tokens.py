"""Turn words into written tokens, with their places in their texts.

`starts`, `ends` and `parts` have an item for each word, as `Surface` describes.
"""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel, uncounted
from fasthmm.tagging.formats.loops.output import put

_PLUS = ord("+")


@kernel
def locate_tokens(
    data: Array,
    openings: Array,
    starts: Array,
    ends: Array,
    parts: Array,
    sentence_bounds: Array,
    characters: Array,
    offsets: Array,
    sentences: Array,
    text_bounds: Array,
) -> None:
    """Fill the last three arrays as `TokenTable` describes, for the texts that start at `openings`.

    `characters` is scratch: it gets the number of characters before each byte, and before the end.
    """
    count = characters[0] = np.int32(0)
    for i in range(len(characters) - 1):
        count = np.int32(count + (data[i] & 0xC0 != 0x80))
        characters[i + 1] = count
    n = n_texts = base = number = 0
    for sentence in range(len(sentence_bounds) - 1):
        first, last = sentence_bounds[sentence], sentence_bounds[sentence + 1]
        if first == last:
            continue
        while n_texts < len(openings) and openings[n_texts] <= starts[first]:
            text_bounds[n_texts], base, number = n, characters[openings[n_texts]], 0
            n_texts += 1
        for word in range(first, last):
            if parts[np.uint64(word)]:
                offsets[np.uint64(n), 0] = characters[starts[np.uint64(word)]] - base
                offsets[np.uint64(n), 1] = characters[ends[np.uint64(word)]] - base
                sentences[np.uint64(n)] = number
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
