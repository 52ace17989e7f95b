"""Tagged sentences as arrays of numbers: what training starts from."""

import itertools
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from fasthmm.arrays import Array, Bools, Ints
from fasthmm.tagging.arguments import check_tagged
from fasthmm.tagging.text.alphabet import spellings
from fasthmm.tagging.text.batch import Batch

TaggedWords: TypeAlias = Sequence[tuple[str, str]]

BLANK = "_"  # what a corpus writes where it gives no label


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


class Layer(NamedTuple):
    """A further label of each word.

    Attributes
    ----------
    names : list of str
        The labels, in the order in which they first occur. A blank cell is the label "_".
    ids : ndarray of shape (n_tokens,)
        Each token's label, or -1 in a sentence that lacks the layer.
    """

    names: list[str]
    ids: Ints


class _Numbering:
    """Gathers a layer, which some sentences may lack."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._ids = array("q")

    def add(self, labels: Sequence[str], start: int) -> None:
        self._ids.extend([-1] * (start - len(self._ids)))
        self._ids.extend([self.numbers.setdefault(label, len(self.numbers)) for label in labels])

    def layer(self, n_tokens: int) -> Layer:
        self.add([], n_tokens)
        return Layer(list(self.numbers), np.array(self._ids))


@dataclass(frozen=True)
class Corpus:
    """A training corpus. Words and tags are numbered in the order in which they first occur.

    Attributes
    ----------
    words, tags : list of str
    word_ids, tag_ids : ndarray of shape (n_tokens,)
    first, opens_paragraph : ndarray of bool, shape (n_tokens,)
        Whether each token starts a sentence, and a paragraph.
    contractions : Counter of (form, parts)
    contracted : list of (int, int, str)
        For each contraction in the text, its first word, its number of words, and its form.
    spaces : ndarray of int8, shape (n_tokens,)
        1 where a space follows, 0 where none does, and -1 where the corpus does not say.
    lemmas : Layer or None
        None if no word has a lemma.
    layers : dict of str to Layer
        The further columns of tags that are not blank throughout.
    """

    words: list[str]
    tags: list[str]
    word_ids: Ints
    tag_ids: Ints
    first: Bools
    opens_paragraph: Bools
    contractions: Counter[tuple[str, tuple[str, ...]]]
    contracted: list[tuple[int, int, str]]
    spaces: Array
    lemmas: Layer | None
    layers: dict[str, Layer]

    @classmethod
    def of(cls, sentences: Iterable[TaggedWords]) -> "Corpus":
        """Number the words and tags of sentences, which are read once."""
        check_tagged(sentences)
        words: dict[str, int] = defaultdict(itertools.count().__next__)
        tags: dict[str, int] = defaultdict(itertools.count().__next__)
        word_ids, tag_ids, starts, paragraphs = (array("q") for _ in range(4))
        contractions: Counter[tuple[str, tuple[str, ...]]] = Counter()
        contracted: list[tuple[int, int, str]] = []
        spaces, lemmas = array("b"), _Numbering()
        layers: defaultdict[str, _Numbering] = defaultdict(_Numbering)
        for number, sentence in enumerate(sentences):
            starts.append(start := len(word_ids))
            pairs = checked_pairs(sentence, number)
            word_ids.fromlist([words[word] for word, _ in pairs])
            tag_ids.fromlist([tags[tag] for _, tag in pairs])
            if isinstance(sentence, TaggedSentence):
                _check_lengths(sentence, number)
                if sentence.contractions:
                    contractions.update(sentence.contractions)
                    contracted += _placed_contractions(sentence, start)
                if sentence.opens_paragraph:
                    paragraphs.append(start)
                spaces.extend(map(bool, sentence.space_after or ()))
                if sentence.lemmas:
                    lemmas.add(sentence.lemmas, start)
                for name, labels in sentence.layers.items():
                    layers[name].add(labels, start)
            spaces.frombytes(b"\xff" * (len(word_ids) - len(spaces)))  # -1
        if not (n := len(word_ids)):
            raise ValueError("there are no tagged words to train on")
        first, opens_paragraph = np.zeros((2, n + 1), np.bool_)
        first[starts] = opens_paragraph[np.array(paragraphs)] = True
        distinct, merged = distinct_words(list(words))
        return cls(
            distinct,
            list(tags),
            merged[word_ids],
            np.array(tag_ids),
            first[:-1],
            opens_paragraph[:-1],
            contractions,
            contracted,
            np.array(spaces),
            lemmas.layer(n) if lemmas.numbers.keys() - {BLANK} else None,
            {name: one.layer(n) for name, one in layers.items() if one.numbers.keys() - {BLANK}},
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
        if type(pair) is tuple and len(pair) == 2 and type(pair[0]) is type(pair[1]) is str:
            continue  # the usual case, which `match` takes three times as long over
        match pair:
            case (str(), str()):
                pass
            case _:
                raise TypeError(
                    f"sentence {number} must be a list of (word, tag) pairs of strings; "
                    f"it holds {pair!r:.60}"
                )
    return pairs


def _check_lengths(sentence: TaggedSentence, number: int) -> None:
    lists = {"lemmas": sentence.lemmas, "space_after": sentence.space_after, **sentence.layers}
    for name, items in lists.items():
        if items is not None and len(items) != len(sentence):
            raise ValueError(
                f"sentence {number} has {len(sentence):,} words, but {len(items):,} items in {name}"
            )


def _placed_contractions(sentence: TaggedSentence, start: int) -> Iterator[tuple[int, int, str]]:
    """Find each contraction's parts among the words: the next run of them with no space inside."""
    words, spaced = tuple(word for word, _ in sentence), sentence.space_after or []
    done = 0
    for form, parts in sentence.contractions:
        size = len(parts)
        for i in range(done, len(words)):
            if words[i : i + size] == tuple(parts) and not any(spaced[i : i + size - 1]):
                yield start + i, size, form
                done = i + size
                break


def distinct_words(words: list[str]) -> tuple[list[str], Ints]:
    """Merge words that differ only in their encoding; returns those kept, and each one's number."""
    keys = spellings(Batch.of_sentences([words])).exact
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    kept, numbers = np.unique(firsts[which], return_inverse=True)
    return [words[i] for i in kept.tolist()], numbers
