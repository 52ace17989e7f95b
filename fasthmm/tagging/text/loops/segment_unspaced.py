"""Find where words end in scripts without spaces: gather the facts, and choose among cuts.

A *seam* lies between two letters of such scripts, and has the number of the second. `counts` is a
table from words' folded keys to their counts. No fact looks past white space.
"""

import math

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.spelling import (
    HAN,
    KATAKANA,
    SPACE,
    THAI_LIKE,
    folded,
    folded_key,
    kind_of,
)

_LONGEST_UNSPACED = 16  # letters
_LONG = 4  # letters, from which on facts do not tell lengths apart

FACTS = [
    "case",  # 1 if the likeliest sequence of known words has a cut here
    "ending",  # these three are as `match_words` describes
    "starting",
    "spanning",
    "after-cut",  # 1 if a word starts at the letter before; the caller fills it in
    # For the two letters on either side: which it is, its kind, the size of its word in that
    # sequence, and roughly how often it is a word by itself.
    *(f"{fact}{at:+}" for at in (-2, -1, 1, 2) for fact in ("letter", "kind", "size", "count")),
]
_WINDOW = FACTS.index("letter-2")


@inline
def _is_unspaced(letter: np.uint64) -> bool:
    return HAN <= kind_of(letter) <= THAI_LIKE


@kernel
def match_words(
    letters: Array, keys: Array, counts: Array, log_total: float, costs: Array, matches: Array
) -> None:
    """Fill `matches` (4, n + 1) with what the known words say of each of n letters.

    The rows hold the lengths of the longest that end before the letter, start at it and span the
    seam before it; and where its word ends in the likeliest sequence of words:
    costs[i] = min over j of [-log P(letters i to j) + costs[j]]. An unknown letter is a word seen
    half a time; in a script that spells by sound, unknown neighbours make one word.
    """
    ending, starting, spanning, ends = matches[0], matches[1], matches[2], matches[3]
    run_end = unknown = n = len(costs) - 1
    for i in range(n, -1, -1):
        ending[i] = starting[i] = spanning[i] = 0
        if not _is_unspaced(letters[i]):
            run_end, costs[i], ends[i] = i, 0.0, i + 1
            continue
        best, end, known = log_total + math.log(2) + costs[i + 1], i + 1, False
        for j in range(i + 1, min(run_end, i + _LONGEST_UNSPACED) + 1):
            count = find(counts, folded_key(keys, i, j))
            if count > 0:
                starting[i] = ending[j] = j - i
                for k in range(i + 1, j):
                    spanning[k] = max(spanning[k], j - i)
                if log_total - math.log(count) + costs[j] < best:
                    best, end, known = log_total - math.log(count) + costs[j], j, True
        if not known and kind_of(letters[i]) >= KATAKANA:
            if unknown == i + 1 < run_end and kind_of(letters[i + 1]) == kind_of(letters[i]):
                end = ends[i + 1]
            unknown = i
        costs[i], ends[i] = best, end
    for i in range(1, n):  # from the best word that starts at each letter, to the sequence's
        if ends[i - 1] > i:
            ends[i] = ends[i - 1]


@inline
def _size(ends: Array, letter: int) -> int:
    """Return the length, up to _LONG, of a letter's word in the likeliest sequence."""
    start = letter
    while start and letter - start < _LONG and ends[start - 1] == ends[letter]:
        start -= 1
    return int(min(ends[letter] - start, _LONG))


@kernel
def describe_seams(
    letters: Array, keys: Array, counts: Array, matches: Array, seams: Array, facts: Array
) -> None:
    """Fill `facts` (len(FACTS), n) for n `seams`, from what `match_words` found."""
    ends = matches[3]
    for i, seam in enumerate(seams):
        facts[0, i] = ends[seam - 1] == seam
        for row in range(3):
            facts[1 + row, i] = min(matches[row, seam], _LONG)
        for place in range(4):
            at, row = seam - 2 + place, _WINDOW + 4 * place
            letter, kind, size, count = np.uint64(0), SPACE, 0, 0
            if at >= 0 and kind_of(letters[at]) < SPACE:
                letter, kind = folded(letters[at]), kind_of(letters[at])
                if _is_unspaced(letters[at]):
                    size, seen = _size(ends, at), find(counts, letter)
                    count = 1 + (seen > 0) + (seen > 3) + (seen > 15)
            facts[row, i], facts[row + 1, i] = letter, kind
            facts[row + 2, i], facts[row + 3, i] = size, count


@kernel
def best_cuts(seams: Array, log_odds: Array, cuts: Array) -> None:
    """Fill `cuts` (n,) with the likeliest choice at n `seams`, by Viterbi's method.

    ``log_odds[c, i]`` is that of a cut at seam i, given c for one a letter earlier. A run of seams
    starts after a cut. best[c, i] = max over d of [log P(d at i | c) + best[d, i + 1]].
    """
    n = len(seams)
    after_join = after_cut = 0.0
    for i in range(n - 1, -1, -1):
        if i + 1 == n or seams[i + 1] > seams[i] + 1:
            after_join = after_cut = 0.0
        cuts[i], joined, cut = 0, after_join, after_cut
        for c in range(2):
            cuts[i] |= (cut + log_odds[c, i] > joined) << c
            best = max(cut + log_odds[c, i], joined) - math.log1p(math.exp(log_odds[c, i]))
            after_join, after_cut = (after_join, best) if c else (best, after_cut)
    for i in range(n):
        cuts[i] = cuts[i] >> (cuts[i - 1] if i and seams[i] == seams[i - 1] + 1 else 1) & 1
