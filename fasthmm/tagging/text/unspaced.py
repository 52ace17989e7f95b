"""Where words end in scripts without spaces, such as Chinese, Japanese and Thai."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.text.alphabet import spell
from fasthmm.tagging.text.classifier import Classifier
from fasthmm.tagging.text.loops.segment_unspaced import (
    FACTS,
    best_cuts,
    describe_seams,
    match_words,
)
from fasthmm.tagging.text.loops.spelling import HAN, KIND_BITS, THAI_LIKE
from fasthmm.tagging.text.running import RunningText

_FEATURES = [
    "case after-cut",
    "case after-cut size-1 size+1",
    "case letter-1 size-1",
    "case count-2 count-1 count+1",
    "case count-1 count+1 count+2",
    "after-cut ending starting spanning",
    "after-cut letter-1",
    "after-cut letter+1",
    "after-cut count-1 count+1",
    "after-cut count+1 count+2 starting",
    "kind-2 kind-1 kind+1 kind+2",
    "size-2 size-1 size+1 size+2",
    "letter-2",
    "letter-1",
    "letter+1",
    "letter+2",
    "letter-2 letter-1",
    "letter-1 letter+1",
    "letter+1 letter+2",
    "letter-1 size+1",
    "letter+1 size-1",
]
# Before any learning, the likeliest sequence of known words decides.
_CUTS = Classifier(FACTS, _FEATURES, [-1, 1])
_AFTER_CUT = FACTS.index("after-cut")


class Seams(NamedTuple):
    """The n places of a text that lie between two letters of such scripts.

    Attributes
    ----------
    letters : ndarray of shape (n,)
        The number of the letter after each.
    places : ndarray of shape (n,)
        That letter's first byte.
    facts : ndarray of shape (n_facts, n)
    """

    letters: Ints
    places: Array
    facts: Array

    @classmethod
    def of(cls, text: bytes, counts: Array, log_total: float) -> "Seams":
        """Describe those of a text, given a table of words' counts and the log of their sum."""
        spelled, n = spell(text)
        kinds = spelled.letters[:n].astype(np.uint8) & KIND_BITS
        unspaced = (kinds >= HAN) & (kinds <= THAI_LIKE)
        letters = np.flatnonzero(unspaced[:-1] & unspaced[1:]) + 1
        matches = buffers.empty((4, n + 1), np.int32)
        match_words(spelled.letters, spelled.keys, counts, log_total, buffers.empty(n + 1), matches)
        facts = buffers.empty((len(FACTS), len(letters)), np.uint32)
        describe_seams(spelled.letters, spelled.keys, counts, matches, letters, facts)
        return cls(letters, spelled.places[letters], facts)

    def inside_words(self, weights: Array) -> Array:
        """Return the places of the letters that go on with the word before them."""
        log_odds = np.empty((2, len(self.letters)))
        for after_cut in 0, 1:
            self.facts[_AFTER_CUT] = after_cut
            log_odds[after_cut] = _CUTS.log_odds(self.facts, weights)
        cuts = np.empty(len(self.letters), np.uint8)
        best_cuts(self.letters, log_odds, cuts)
        return np.asarray(self.places[cuts == 0])

    def taught(self, cuts: Bools) -> tuple[Array, Bools]:
        """Return the examples that the true `cuts` make of them."""
        facts = self.facts.copy()
        facts[_AFTER_CUT] = np.roll(cuts, 1) | (np.diff(self.letters, prepend=-1) > 1)
        return facts, cuts


def learn_seams(lessons: Iterable[tuple[RunningText, Seams]]) -> Array:
    """Return the weights for `Seams.inside_words`, from a corpus's own text."""
    examples = [seams.taught(np.isin(seams.places, text.starts)) for text, seams in lessons]
    return _CUTS.learn(*(np.hstack(parts) for parts in zip(*examples, strict=True)))
