"""Find words in scripts without spaces, by how often the lexicon saw each."""

import math

from fasthmm.arrays import Array
from fasthmm.jit import kernel
from fasthmm.tagging.text.loops.hash_table import find
from fasthmm.tagging.text.loops.spelling import (
    HAN,
    KATAKANA,
    THAI_LIKE,
    folded_key,
    kind_of,
)

_LONGEST_UNSPACED = 16  # letters


@kernel
def segment_unspaced(
    letters: Array, keys: Array, counts: Array, log_total: float, costs: Array, cuts: Array
) -> None:
    """Cut each run of a script without spaces into its likeliest sequence of words.

    ``cuts[i]`` gets the end of the word that starts at letter i; `counts` is a table from folded
    keys to counts.

    costs[i] = min over j of [-log P(letters i to j) + costs[j]]. An unknown letter is a word seen
    half a time; in a script that spells by sound, unknown neighbours make one word.
    """
    run_end = unknown = len(cuts)
    costs[run_end] = 0.0
    for i in range(len(cuts) - 1, -1, -1):
        kind = kind_of(letters[i])
        if not HAN <= kind <= THAI_LIKE:
            run_end = i
            costs[i] = 0.0
            continue
        best, cut, known = log_total + math.log(2) + costs[i + 1], i + 1, False
        for j in range(i + 1, min(run_end, i + _LONGEST_UNSPACED) + 1):
            count = find(counts, folded_key(keys, i, j))
            if count > 0 and log_total - math.log(count) + costs[j] < best:
                best, cut, known = log_total - math.log(count) + costs[j], j, True
        if not known and kind >= KATAKANA:
            if unknown == i + 1 < run_end and kind_of(letters[i + 1]) == kind:
                cut = cuts[i + 1]
            unknown = i
        costs[i], cuts[i] = best, cut
