"""Turn tokens of prose into sentences of words, expanding contractions such as "du"."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, uncounted
from fasthmm.tagging.text.loops.find_sentences import LONGEST_SENTENCE
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.sieve import may_hold
from fasthmm.tagging.text.loops.spelling import DIGIT, exact_key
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
    places: Array, start: int, analyses: Analyses, which: int, appendix: int, spans: Array, n: int
) -> int:
    """Put the words of the contraction at letter `start` in `spans` from n; returns how many."""
    _, _, rows, cuts, in_appendix = analyses
    first, last = rows[which], rows[which + 1]
    in_text = cuts[first, 0] >= 0
    for part in range(first + 1, last if in_text else first):
        cut = start + cuts[part, 0]
        in_text &= places[cut] > places[cut - 1]  # or it is inside a ligature
    for part in range(first, last):
        for side in range(2):
            if in_text:
                spans[side, n + part - first] = places[start + cuts[part, side]]
            else:
                spans[side, n + part - first] = appendix + in_appendix[part, side]
    return int(last - first)


@uncounted
@kernel
def list_words(
    letters: Array,
    places: Array,
    written: Array,
    tokens: Tokens,
    analyses: Analyses,
    sieve: Array,
    appendix: int,
    spans: Array,
    parts: Array,
    bounds: Array,
) -> int:
    """Fill `bounds` with each sentence's first word, and the end; returns how many there are.

    `spans` (4, n_words) gets each word's two ends in bytes by `places`, and then its token's by
    `written`. A token's first word gets its number of words in `parts`, and the others 0.
    A contraction in lower case serves any casing. `sieve` has the keys of `analyses.casings`.
    """
    starts, ends, keys, shapes, joints = tokens
    casings, forms = analyses.casings, analyses.forms
    n = n_sentences = opening = head = 0  # head is the first word of the latest token
    for token in range(len(starts)):
        start, end, joint = np.uint64(starts[token]), np.uint64(ends[token]), joints[token]
        if joint == FUSED and parts[head] == 1:
            spans[1, head], spans[3, head] = places[end], written[end]
            continue
        length = token - opening
        if (joint == BREAK) | (length >= LONGEST_SENTENCE * (1 + (joint == GLUED))):
            bounds[n_sentences], opening, n_sentences = n, token, n_sentences + 1
        at, size = np.uint64(n), 1
        spans[0, at], spans[1, at] = places[start], places[end]
        spans[2, at], spans[3, at] = written[start], written[end]
        role = find(casings, keys[token]) if may_hold(sieve, keys[token]) else -1
        if role < 0:
            head, parts[at] = n, 1
            n += 1
            continue
        if role == CONTRACTION:
            which = find(forms, exact_key(letters, starts[token], ends[token]))
            which = find(forms, keys[token]) if which < 0 else which
            if which >= 0:
                size = _list_parts(places, starts[token], analyses, which, appendix, spans, n)
        leans = role == CLITIC and joint == GLUED and token > opening
        if not (leans and last_kind(shapes[token - 1]) <= DIGIT and parts[head] < MAX_PARTS):
            head = n
        n += size
        for word in range(head, n):
            spans[2, word], spans[3, word], parts[word] = spans[2, head], written[end], 0
        parts[head] = n - head
    bounds[n_sentences] = n
    return n_sentences
