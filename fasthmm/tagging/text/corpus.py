"""Tagged sentences as arrays of numbers: what training starts from."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fasthmm.arrays import Array, Bools, Ints
from fasthmm.tagging.arguments import check_tagged
from fasthmm.tagging.text.alphabet import spellings
from fasthmm.tagging.text.batch import Batch

TaggedWords: TypeAlias = Sequence[tuple[str, str]]


class TaggedSentence(list[tuple[str, str]]):
    """A list of (word, tag) pairs that also knows what else its corpus says of the words.

    Attributes
    ----------
    contractions : list of (str, tuple of str)
        Each multiword token and its parts, such as ``("du", ("de", "le"))``.
    lemmas : list of str, or None
        Each word's lemma; "_" where the corpus gives none.
    layers : dict of str to list of str
        Each word's tag in further columns, by the column's name.
    space_after : list of bool, or None
        Whether a space follows each word, if the corpus says. Inside a contraction none does.
    opens_paragraph : bool
        Whether a paragraph or a document starts here.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__(pairs)
        self.contractions: list[tuple[str, tuple[str, ...]]] = []
        self.lemmas: list[str] | None = None
        self.layers: dict[str, list[str]] = {}
        self.space_after: list[bool] | None = None
        self.opens_paragraph = False


@dataclass(frozen=True)
class Corpus:
    """A training corpus. Words and tags are numbered in the order in which they first occur."""

    words: list[str]
    tags: list[str]
    word_ids: Ints
    tag_ids: Ints
    first: Bools  # whether each token starts a sentence
    contractions: Counter[tuple[str, tuple[str, ...]]]

    @classmethod
    def of(cls, sentences: Iterable[TaggedWords]) -> "Corpus":
        """Number the words and tags of sentences, which are read once."""
        check_tagged(sentences)
        words: dict[str, int] = {}
        tags: dict[str, int] = {}
        word_ids, tag_ids, starts = array("q"), array("q"), array("q")
        contractions: Counter[tuple[str, tuple[str, ...]]] = Counter()
        for number, sentence in enumerate(sentences):
            starts.append(len(word_ids))
            for word, tag in checked_pairs(sentence, number):
                word_ids.append(words.setdefault(word, len(words)))
                tag_ids.append(tags.setdefault(tag, len(tags)))
            if isinstance(sentence, TaggedSentence) and sentence.contractions:
                contractions.update(sentence.contractions)
        if not word_ids:
            raise ValueError("there are no tagged words to train on")
        first = np.zeros(len(word_ids) + 1, np.bool_)
        first[starts] = True
        distinct, merged = distinct_words(list(words))
        return cls(
            distinct, list(tags), merged[word_ids], np.array(tag_ids), first[:-1], contractions
        )

    def before(self, values: Array, boundary: int) -> Array:
        """Return the value of the token before each token, or `boundary` at a sentence's start."""
        return np.where(self.first, boundary, np.roll(values, 1))

    def after(self, values: Array, boundary: int) -> Array:
        """Return the value of the token after each token, or `boundary` at a sentence's end."""
        return np.where(np.roll(self.first, -1), boundary, np.roll(values, -1))


def checked_pairs(sentence: TaggedWords, number: int) -> TaggedWords:
    """Return a sentence as a list, if it is made of (word, tag) pairs."""
    pairs = list(sentence)
    for pair in pairs:
        match pair:
            case (str(), str()):
                pass
            case _:
                raise TypeError(
                    f"sentence {number} must be a list of (word, tag) pairs of strings; "
                    f"it holds {pair!r:.60}"
                )
    return pairs


def distinct_words(words: list[str]) -> tuple[list[str], Ints]:
    """Merge words that differ only in their encoding; returns those kept, and each one's number."""
    keys = spellings(Batch.of_sentences([words])).exact
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    kept, numbers = np.unique(firsts[which], return_inverse=True)
    return [words[i] for i in kept.tolist()], numbers
