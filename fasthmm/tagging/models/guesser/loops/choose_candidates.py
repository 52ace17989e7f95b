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
from fasthmm.tagging.text.loops.hash_table import find, home

PLAIN, CAPITALISED = 0, 1  # the word classes that every model has
_AHEAD = 16  # features between asking for weights and adding them
_FAINT = 1e-6  # the least share of a tag that may be taken, against the likeliest
_LAST_RESORT = 1e-20


class Emissions(NamedTuple):
    """What turns a word's features into candidate states."""

    features: Array  # key -> start << 16 | size, among the regression's weights
    weight_tags: Array
    weights: Array
    free: Array  # (n_tags,) every word needs one of these tags, for a legal path to exist
    family_classes: Array  # (n_families,) a frequent word's own class, else PLAIN
    states: Array  # (n_classes, n_tags)
    blanks: Array  # (n_states,) each state as a candidate whose score is -log count(state)
    contexts: Array  # for each (family, tag) of the lexicon, where its context scores start
    guess_weight: float
    casing_weight: float
    threshold: float  # how likely a candidate must be, against the likeliest
    max_candidates: int
    unit: float  # integer score units in one nat


@subroutine
def _guess(stretches: Array, first: int, last: int, emissions: Emissions, shares: Array) -> None:
    """Put in `shares` the regression's probabilities, given the weights' stretches for a word."""
    tags, weights = emissions.weight_tags, emissions.weights
    for tag in range(len(shares)):
        shares[tag] = 0
    for i in range(first, last):
        coming = stretches[np.uint64(min(i + _AHEAD, len(stretches) - 1))] >> 16
        prefetch(weights, coming)
        prefetch(tags, coming)
        stretch = stretches[np.uint64(i)]
        add_weights(shares, tags, weights, stretch >> 16, stretch & 0xFFFF)
    softmax(shares)


@subroutine
def _restrict(shares: Array, allowed: Array, row: int, threshold: float) -> None:
    """Leave only the allowed tags, each of them likely enough to be a candidate."""
    top = _FAINT
    for tag in range(len(shares)):
        top = max(top, shares[tag] * allowed[row, tag])
    for tag in range(len(shares)):
        shares[tag] = max(shares[tag], 2 * threshold * top) * allowed[row, tag]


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
    rows: Array,
    features: Array,
    user_rows: Array,
    allowed: Array,
    lexicon: Lexicon,
    emissions: Emissions,
    stretches: Array,
    shares: Array,
    pool: Array,
    used: int,
    entries: Array,
) -> int:
    """Write the words' candidates from ``pool[used]`` on, and fill `entries`; returns the new end.

    A candidate's score is log P(tag | word) - log count(state): log P(word | state), but for a
    term that the word's candidates share. Word i has ``features[rows[i] : rows[i + 1]]``, and may
    take the tags ``allowed[user_rows[i]]``. `stretches`, as long as `features`, and `shares`
    (n_tags,) are scratch.
    """
    table = emissions.features
    for i in range(len(features)):
        prefetch(table, home(table, features[np.uint64(min(i + _AHEAD, len(features) - 1))]))
        stretches[i] = max(find(table, features[i]), 0)  # a new feature has no weights
    for word in range(len(found)):
        facts = found[word]
        _guess(stretches, rows[word], rows[word + 1], emissions, shares)
        word_class = CAPITALISED if facts["capitalised"] else PLAIN
        usages = usages_end = 0
        if facts["family"] >= 0:
            _add_counts(lexicon, facts, emissions, shares)
            word_class = emissions.family_classes[facts["family"]] or word_class
            usages = lexicon.family_rows[facts["family"]]
            usages_end = lexicon.family_rows[facts["family"] + 1]
        if user_rows[word]:
            _restrict(shares, allowed, user_rows[word], emissions.threshold)
        top = np.float32(0)
        count, has_free = 0, False
        while count < emissions.max_candidates:
            tag, share = 0, shares[0]
            for other in range(len(shares)):
                if shares[other] > share:
                    tag, share = other, shares[other]
            top = max(top, share)
            is_likely = share >= emissions.threshold * top
            if has_free and not is_likely:
                break
            if not has_free and (count + 1 == emissions.max_candidates or not is_likely):
                share = np.float32(-1)
                for other in range(len(shares)):
                    if emissions.free[other] and shares[other] > share:
                        tag, share = other, shares[other]
                floor = _FAINT if allowed[user_rows[word], tag] else _LAST_RESORT
                share = np.float32(max(share, floor * top))
            has_free |= emissions.free[tag]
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
