"""The candidates of the spellings met so far."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.models.guesser.loops.choose_candidates import Emissions, choose_candidates
from fasthmm.tagging.models.guesser.loops.step_scores import CANDIDATE
from fasthmm.tagging.models.guesser.regression import features_of
from fasthmm.tagging.models.memory import Memory
from fasthmm.tagging.models.user_lexicon import UserLexicon
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.lexicon import Lexicon


class Guesser(NamedTuple):
    """All that a word's candidates are worked out from."""

    lexicon: Lexicon
    emissions: Emissions
    user_lexicon: UserLexicon


class WordMemory(Memory):
    """Candidates by spelling, for one thread at a time.

    Attributes
    ----------
    pool : ndarray of CANDIDATE
        The candidates that the latest entries point at. The first is the boundary.
    """

    _words_at_once = 1024  # whose features stay in the cache

    def __init__(self, guesser: Guesser) -> None:
        self._guesser = guesser
        self.pool: Array = np.empty(0, CANDIDATE)
        super().__init__()

    def entries(self, batch: Batch) -> Ints:
        """Return each token's entry, as `loops.step_scores` describes."""
        first = buffers.empty(len(batch.starts) + 1, np.int16)
        first.fill(0)
        first[batch.bounds] = 1
        return self._entries(batch, first)

    def _forget(self, capacity: int) -> None:
        if len(self.pool) != (size := 1 + capacity * self._guesser.emissions.max_candidates):
            self.pool = np.empty(size, CANDIDATE)
            self.pool[0] = 0
        self._used = 1

    def _learn(self, words: Batch, marks: Array, entries: Ints) -> None:
        lexicon, emissions, user_lexicon = self._guesser
        found, rows, features = features_of(words, marks > 0, lexicon)
        described = found, rows, features, user_lexicon.rows(words), user_lexicon.allowed
        stretches = np.empty(len(features), np.int64)
        shares = np.empty(len(emissions.free), np.float32)
        self._used = choose_candidates(
            *described, lexicon, emissions, stretches, shares, self.pool, self._used, entries
        )
