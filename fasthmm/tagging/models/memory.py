"""A bounded memory of what was worked out for the spellings met so far."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.models.loops.look_up import look_up
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.loops.hash_table import put_all
from fasthmm.tagging.text.tables import empty_table

CAPACITY = (1 << 17) - 1  # spellings


class Memory(ABC):
    """An *entry*, which is a number, for each spelling. It starts afresh when it is full."""

    _table: Array
    _words_at_once: int

    def __init__(self) -> None:
        self._capacity = 0
        self._clear(CAPACITY)

    @abstractmethod
    def _forget(self, capacity: int) -> None:
        """Drop what the entries point at, and make room for `capacity` more."""

    @abstractmethod
    def _learn(self, words: Batch, marks: Array, entries: Ints) -> None:
        """Fill in the entries of words that are new."""

    def _entries(self, batch: Batch, marks: Array) -> Ints:
        """Return each token's entry. A spelling has one for each of the int16 `marks`."""
        n = len(batch.starts)
        entries, missing = buffers.empty(n, np.int64), buffers.empty(n, np.int64)
        keys = buffers.empty(n, np.uint64)
        n_missing = look_up(*batch[:3], marks, self._table, entries, missing, keys)
        if not n_missing:
            return entries
        missing, keys = missing[:n_missing], keys[:n_missing]
        new_keys, which = np.unique(keys, return_inverse=True)
        if len(new_keys) > self._room:
            self._clear(max(CAPACITY, len(new_keys)))
            return self._entries(batch, marks)
        tokens, new_entries = np.empty((2, len(new_keys)), np.int64)
        tokens[which] = missing  # any one token of each spelling
        for start in range(0, len(new_keys), self._words_at_once):
            part = slice(start, start + self._words_at_once)
            self._learn(batch.take(tokens[part]), marks[tokens[part]], new_entries[part])
        put_all(self._table, new_keys, new_entries)
        self._room -= len(new_keys)
        entries[missing] = new_entries[which]
        return entries

    def _clear(self, capacity: int) -> None:
        if capacity == self._capacity:
            self._table.fill(0)  # new arrays each time would fragment the heap
        else:
            self._table = empty_table(capacity)
        self._room = self._capacity = capacity
        self._forget(capacity)


Lent = TypeVar("Lent", bound=Memory)


class Lender(Generic[Lent]):
    """Lends each thread a memory of its own, with no lock: popping and appending are atomic."""

    def __init__(self, new_memory: Callable[[], Lent]) -> None:
        self._new_memory = new_memory
        self._idle: list[Lent] = []

    @contextlib.contextmanager
    def lend(self) -> Iterator[Lent]:
        """Lend a memory. After an error or Ctrl-C it is dropped, as it may be half updated."""
        try:
            memory = self._idle.pop()
        except IndexError:
            memory = self._new_memory()
        yield memory
        self._idle.append(memory)
