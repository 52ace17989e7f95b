"""A bounded memory of the candidates of the spellings met so far."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.models.guesser.loops.choose_candidates import (
    Emissions,
    choose_candidates,
    guess,
)
from fasthmm.tagging.models.guesser.loops.look_up import look_up
from fasthmm.tagging.models.guesser.loops.step_scores import CANDIDATE
from fasthmm.tagging.models.guesser.regression import Weights, features_of
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.lexicon import Lexicon
from fasthmm.tagging.text.loops.hash_table import put_all
from fasthmm.tagging.text.tables import empty_table, values_of

CAPACITY = (1 << 17) - 1  # spellings
_WORDS_AT_ONCE = 1024


class Guesser(NamedTuple):
    """All that a word's candidates are worked out from."""

    lexicon: Lexicon
    features: Array  # feature key -> start << 16 | size, among the weights
    weights: Weights
    emissions: Emissions


class WordMemory:
    """Candidates by spelling, for one thread at a time. It starts afresh when it is full.

    Attributes
    ----------
    pool : ndarray of CANDIDATE
        The candidates that the latest entries point at. The first is the boundary.
    """

    _table: Array

    def __init__(self, guesser: Guesser) -> None:
        self._guesser = guesser
        self._capacity = 0
        self._clear(CAPACITY)

    def entries(self, batch: Batch) -> Ints:
        """Return each token's entry, as `loops.step_scores` describes."""
        n = len(batch.starts)
        entries, missing = buffers.empty(n, np.int64), buffers.empty(n, np.int64)
        keys = buffers.empty(n, np.uint64)
        n_missing = look_up(*batch, self._table, entries, missing, keys)
        if not n_missing:
            return entries
        missing, keys = missing[:n_missing], keys[:n_missing]
        new_keys, which = np.unique(keys, return_inverse=True)
        if len(new_keys) > self._room:
            self._clear(max(CAPACITY, len(new_keys)))
            return self.entries(batch)
        tokens, new_entries = np.empty((2, len(new_keys)), np.int64)
        tokens[which] = missing  # any one token of each spelling
        for start in range(0, len(new_keys), _WORDS_AT_ONCE):
            part = slice(start, start + _WORDS_AT_ONCE)
            self._learn(batch.take(tokens[part]), new_keys[part] & 1 > 0, new_entries[part])
        put_all(self._table, new_keys, new_entries)
        self._room -= len(new_keys)
        entries[missing] = new_entries[which]
        return entries

    def _clear(self, capacity: int) -> None:
        if capacity == self._capacity:
            self._table.fill(0)  # new arrays each time would fragment the heap
        else:
            self._table = empty_table(capacity)
            self.pool = np.empty(1 + capacity * self._guesser.emissions.max_candidates, CANDIDATE)
            self.pool[0] = 0
        self._room = self._capacity = capacity
        self._used = 1

    def _learn(self, words: Batch, first: Bools, entries: Ints) -> None:
        lexicon, table, weights, emissions = self._guesser
        found, rows, features = features_of(words, first, lexicon)
        guesses = np.zeros((len(found), emissions.states.shape[1]), np.float32)
        guess(rows, values_of(table, features), weights.tags, weights.values, guesses)
        self._used = choose_candidates(
            found, guesses, lexicon, emissions, self.pool, self._used, entries
        )
