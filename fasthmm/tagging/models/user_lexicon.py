"""The tags that a user allows for words of their own."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging.text.alphabet import spellings
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.stored import Stored, pack_strings
from fasthmm.tagging.text.tables import hash_table, values_of


class UserLexicon:
    """Words that take only the listed tags. One in lower case stands for all its casings.

    Attributes
    ----------
    entries : dict of str to frozenset of str
    allowed : ndarray of bool, shape (n_rows, n_tags)
        A row for each distinct set of tags. The first, which allows all, is that of other words.
    """

    def __init__(self, entries: Mapping[str, Iterable[str]], tags: Sequence[str]) -> None:
        numbers = {tag: number for number, tag in enumerate(tags)}
        self.entries = {word: _checked(word, listed, numbers) for word, listed in entries.items()}
        self._words = Batch.of_sentences([list(self.entries)])
        sets = dict(zip(dict.fromkeys(self.entries.values()), itertools.count(1)))
        self._rows = np.array([sets[listed] for listed in self.entries.values()], np.int64)
        self.allowed = np.zeros((1 + len(sets), len(tags)), np.bool_)
        self.allowed[0] = True
        for listed, row in sets.items():
            self.allowed[row, [numbers[tag] for tag in listed]] = True

    @classmethod
    def restore(cls, stored: Stored, tags: Sequence[str]) -> "UserLexicon":
        """Rebuild what `arrays` saved."""
        lists = [listed.split(" ") for listed in stored.strings("user_tags")]
        return cls(dict(zip(stored.strings("user_words"), lists, strict=True)), tags)

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        lists = (" ".join(sorted(listed)) for listed in self.entries.values())
        return {"user_words": pack_strings(self.entries), "user_tags": pack_strings(lists)}

    def rows(self, batch: Batch) -> Ints:
        """Return each token's row of `allowed`."""
        if not self.entries:
            return np.zeros(len(batch.starts), np.int64)
        keys = spellings(batch)
        # The exact key of a word in lower case is the folded key of all its casings.
        exact, folded = values_of(self._table, keys.exact), values_of(self._table, keys.folded)
        return np.where(exact > 0, exact, np.maximum(folded, 0))

    @functools.cached_property
    def _table(self) -> Array:
        return hash_table(spellings(self._words).exact, self._rows)


def _checked(word: str, listed: Iterable[str], known: Mapping[str, int]) -> frozenset[str]:
    tags = frozenset([listed] if isinstance(listed, str) else listed)
    if not tags:
        raise ValueError(f"the lexicon gives {word!r:.60} no tag")
    if unknown := [tag for tag in tags if tag not in known]:
        raise ValueError(
            f"the lexicon gives {word!r:.60} the tag {min(unknown, key=str)!r:.60}, which the "
            f"model lacks; it has {', '.join(sorted(known)):.400}"
        )
    return tags
