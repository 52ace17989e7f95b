"""Turn tokens of prose into words, expanding contractions such as "du" into "de le"."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.spelling import Spelled, exact_key, folded_key


class Analyses(NamedTuple):
    """The contractions of a model."""

    casings: Array  # holds the folded key of each
    forms: Array  # exact key -> contraction
    rows: Array  # where each contraction's parts start in the next two
    cuts: Array  # (n_parts, 2) a part's letters in the form, if the parts spell it; else -1
    spans: Array  # (n_parts, 2) its bytes in the appendix


@kernel
def find_contractions(
    spelled: Spelled, starts: Array, ends: Array, analyses: Analyses, found: Array, firsts: Array
) -> None:
    """Put each token's contraction, or -1, in `found`, and its first word's number in `firsts`.

    A contraction in lower case serves any casing. `starts` and `ends` count letters.
    """
    letters, keys = spelled.letters, spelled.keys
    casings, forms, rows = analyses.casings, analyses.forms, analyses.rows
    n = firsts[0] = 0
    for token in range(len(starts)):
        key = folded_key(keys, starts[token], ends[token])
        which = find(casings, key)
        if which >= 0:
            which = find(forms, exact_key(letters, starts[token], ends[token]))
            if which < 0:
                which = find(forms, key)
        n += rows[which + 1] - rows[which] if which >= 0 else 1
        found[token], firsts[token + 1] = which, n


@kernel
def list_words(
    places: Array,
    starts: Array,
    ends: Array,
    analyses: Analyses,
    found: Array,
    appendix: int,
    spans: Array,
    parts: Array,
) -> None:
    """Fill `spans` (4, n_words) with each word's two ends in bytes, then its token's, and `parts`.

    A token's first word gets its number of words in `parts`, and the others 0.
    """
    rows, cuts, in_appendix = analyses.rows, analyses.cuts, analyses.spans
    n = 0
    for token in range(len(starts)):
        start, end = places[np.uint64(starts[token])], places[np.uint64(ends[token])]
        if found[token] < 0:
            at = np.uint64(n)
            spans[0, at], spans[1, at], spans[2, at], spans[3, at] = start, end, start, end
            parts[at] = 1
            n += 1
            continue
        first, last = rows[found[token]], rows[found[token] + 1]
        in_text = cuts[first, 0] >= 0
        for part in range(first + 1, last if in_text else first):
            cut = starts[token] + cuts[part, 0]
            in_text &= places[cut] > places[cut - 1]  # or it is inside a ligature
        for part in range(first, last):
            for side in range(2):
                if in_text:
                    spans[side, n] = places[starts[token] + cuts[part, side]]
                else:
                    spans[side, n] = appendix + in_appendix[part, side]
            spans[2, n], spans[3, n] = start, end
            parts[n] = last - first if part == first else 0
            n += 1
