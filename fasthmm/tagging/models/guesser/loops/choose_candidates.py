"""Give words their candidate states.

A word's *entry* is ``first << 4 | count``: its candidates are ``pool[first : first + count]``, the
likeliest first.
"""

import math
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel, subroutine, uncounted
from fasthmm.jit.instructions import prefetch
from fasthmm.tagging.models.guesser.loops.descend import add_weights, softmax
from fasthmm.tagging.text.lexicon import Lexicon

PLAIN, CAPITALISED = 0, 1  # the word classes that every model has
_AHEAD = 16  # features between asking for weights and adding them


class Emissions(NamedTuple):
    """What turns the guesser's opinion of a word into candidate states."""

    family_classes: Array  # (n_families,) a frequent word's own class, else PLAIN
    states: Array  # (n_classes, n_tags)
    blanks: Array  # (n_states,) each state as a candidate whose score is -log count(state)
    contexts: Array  # for each (family, tag) of the lexicon, where its context scores start
    guess_weight: float
    casing_weight: float
    threshold: float  # how likely a candidate must be, against the likeliest
    max_candidates: int
    unit: float  # integer score units in one nat


@kernel
def guess(rows: Array, stretches: Array, tags: Array, weights: Array, out: Array) -> None:
    """Put the regression's probabilities for word i in ``out[i]``, which starts as zeros.

    Its features' weights are the stretches ``start << 16 | size`` from ``rows[i]`` up to
    ``rows[i + 1]``; -1 is a feature that training never saw.
    """
    for word in range(len(out)):
        scores = out[word]
        for i in range(rows[word], rows[word + 1]):
            coming = max(stretches[min(i + _AHEAD, len(stretches) - 1)], 0) >> 16
            prefetch(weights, coming)
            prefetch(tags, coming)
            stretch = max(stretches[i], 0)
            add_weights(scores, tags, weights, stretch >> 16, stretch & 0xFFFF)
        softmax(scores)


@subroutine
def _add_counts(lexicon: Lexicon, facts: np.void, emissions: Emissions, shares: Array) -> None:
    """Add a known word's own counts, and those of its other casings, in guesses' worth."""
    first, last = lexicon.family_rows[facts["family"]], lexicon.family_rows[facts["family"] + 1]
    own = own_end = 0
    if facts["form"] >= 0:
        own, own_end = lexicon.form_rows[facts["form"]], lexicon.form_rows[facts["form"] + 1]
    others = 0.0
    for i in range(first, last):
        others += lexicon.family_counts[i]
    for i in range(own, own_end):
        others -= lexicon.form_counts[i]
    # At a sentence's start a capital says nothing, so the other casings count in full.
    scale = 1.0 if facts["initial"] else emissions.casing_weight / max(others, 1.0)
    for i in range(first, last):
        count = scale * lexicon.family_counts[i]
        if own < own_end and lexicon.form_tags[own] == lexicon.family_tags[i]:
            count = lexicon.form_counts[own]
            count += scale * (lexicon.family_counts[i] - count)
            own += 1
        shares[lexicon.family_tags[i]] += count / emissions.guess_weight


@uncounted
@kernel
def choose_candidates(
    found: Array,
    guesses: Array,
    lexicon: Lexicon,
    emissions: Emissions,
    pool: Array,
    used: int,
    entries: Array,
) -> int:
    """Write the words' candidates from ``pool[used]`` on, and fill `entries`; returns the new end.

    A candidate's score is log P(tag | word) - log count(state): log P(word | state), but for a
    term that the word's candidates share. `guesses` (n, n_tags) is overwritten.
    """
    for word in range(len(found)):
        facts, shares = found[word], guesses[word]
        word_class = CAPITALISED if facts["capitalised"] else PLAIN
        usages = usages_end = 0
        if facts["family"] >= 0:
            _add_counts(lexicon, facts, emissions, shares)
            word_class = emissions.family_classes[facts["family"]] or word_class
            usages = lexicon.family_rows[facts["family"]]
            usages_end = lexicon.family_rows[facts["family"] + 1]
        top = np.float32(0)
        count = 0
        while count < emissions.max_candidates:
            tag, share = 0, shares[0]
            for other in range(len(shares)):
                if shares[other] > share:
                    tag, share = other, shares[other]
            top = max(top, share)
            if count and not share >= emissions.threshold * top:
                break
            pool[used + count] = emissions.blanks[emissions.states[word_class, tag]]
            candidate = pool[used + count]
            candidate["score"] += math.log(share / top) * emissions.unit
            for i in range(usages, usages_end):
                if lexicon.family_tags[i] == tag:
                    candidate["context"] = emissions.contexts[i]
            shares[tag] = 0
            count += 1
        entries[word] = used << 4 | count
        used += count
    return used
