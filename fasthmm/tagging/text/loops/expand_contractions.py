"""Turn tokens of prose into sentences of words, expanding contractions such as "du"."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, uncounted
from fasthmm.tagging.text.loops.find_sentences import LONGEST_SENTENCE
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.sieve import may_hold
from fasthmm.tagging.text.loops.spelling import DIGIT, PROSE, ZERO, Spelled, exact_key, spell
from fasthmm.tagging.text.loops.tokens import BREAK, FUSED, GLUED, Tokens, last_kind

MAX_PARTS = 16
CONTRACTION, CLITIC = range(2)


class Analyses(NamedTuple):
    """The contractions of a model."""

    casings: Array  # folded key -> CONTRACTION, or CLITIC for a part that joins any word
    forms: Array  # exact key -> contraction
    rows: Array  # where each contraction's parts start in the next two
    cuts: Array  # (n_parts, 2) a part's letters in the form, if the parts spell it; else -1
    spans: Array  # (n_parts, 2) its bytes in the appendix


@inline
def _list_parts(
    data: Array, spelled: Spelled, analyses: Analyses, appendix: int, spans: Array, n: int
) -> int:
    """Replace word n of `spans` by its parts, if it is a contraction; returns how many it has.

    A contraction in lower case serves any casing.
    """
    _, forms, rows, cuts, in_appendix = analyses
    size, places = spell(data, spans[0, n], spans[1, n], spelled, PROSE), spelled.places
    which = find(forms, exact_key(spelled.letters, ZERO, size))
    which = find(forms, spelled.keys[size]) if which < 0 else which
    if which < 0:
        return 1
    first, last = rows[which], rows[which + 1]
    in_text = cuts[first, 0] >= 0
    for part in range(first + 1, last if in_text else first):
        cut = cuts[part, 0]
        in_text &= places[cut] > places[cut - 1]  # or it is inside a ligature
    for part in range(first, last):
        for side in range(2):
            if in_text:
                spans[side, n + part - first] = places[cuts[part, side]]
            else:
                spans[side, n + part - first] = appendix + in_appendix[part, side]
    return int(last - first)


@uncounted
@kernel
def list_words(
    data: Array,
    tokens: Tokens,
    written: tuple[Array, Array],
    analyses: Analyses,
    sieve: Array,
    appendix: int,
    spelled: Spelled,
    spans: Array,
    parts: Array,
    bounds: Array,
) -> int:
    """Fill `bounds` with each sentence's first word, and the end; returns how many there are.

    `spans` (4, n_words) gets each word's two ends in bytes, and then those that `written` gives
    its token. A token's first word gets its number of words in `parts`, and the others 0.
    `sieve` has the keys of `analyses.casings`, and `spelled` is scratch.
    """
    starts, ends, keys, shapes, joints = tokens
    n = n_sentences = opening = head = ZERO  # head is the first word of the latest token
    for token in range(len(starts)):
        joint = joints[token]
        if joint == FUSED and parts[head] == 1:
            spans[1, head], spans[3, head] = ends[token], written[1][token]
            continue
        length = token - opening
        if (joint == BREAK) | (length >= LONGEST_SENTENCE * (1 + (joint == GLUED))):
            bounds[n_sentences], opening, n_sentences = n, token, n_sentences + 1
        at, size = np.uint64(n), 1
        spans[0, at], spans[1, at] = starts[token], ends[token]
        spans[2, at], spans[3, at] = written[0][token], written[1][token]
        role = find(analyses.casings, keys[token]) if may_hold(sieve, keys[token]) else -1
        if role < 0:
            head, parts[at] = n, 1
            n += 1
            continue
        if role == CONTRACTION:
            size = _list_parts(data, spelled, analyses, appendix, spans, n)
        leans = role == CLITIC and joint == GLUED and token > opening
        if not (leans and last_kind(shapes[token - 1]) <= DIGIT and parts[head] < MAX_PARTS):
            head = n
        n += size
        for word in range(head, n):
            spans[2, word], spans[3, word], parts[word] = spans[2, head], written[1][token], 0
        parts[head] = n - head
    bounds[n_sentences] = n
    return n_sentences
