"""Learn how the ending of a word, and its tag, turn it into its lemma."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging.models.lemmas.texts import Texts
from fasthmm.tagging.text.alphabet import Spellings
from fasthmm.tagging.text.loops.spelling import LOWER, UPPER
from fasthmm.tagging.text.stored import Stored, narrowed

LONGEST_ENDING = 10  # characters
N_CASINGS = 3  # as written, in lower case, and with a capital
KNOWN_WEIGHT = 300.0  # how much likelier an edit is if it gives a lemma of the corpus
_EDITS_PER_ENDING = 6
_SHORTER_WEIGHT = 1.0  # of the shorter ending's shares, for each distinct edit seen


class Edit(NamedTuple):
    """Take one of a word's `casings`, cut so many characters from its end, and add a suffix."""

    casing: int
    cut: int
    suffix: str


_UNCHANGED = Edit(0, 0, "")


def casings(text: str) -> tuple[str, str, str]:
    """Return the N_CASINGS ways to write a word, or many that NULs keep apart."""
    text = unicodedata.normalize("NFC", text)
    return text, text.lower(), text.title()


def groups_of(spelled: Spellings, tags: Array) -> Ints:
    """Number the words that edits are learned for together: by tag, and by their capitals."""
    capitalised = spelled.first_kind == UPPER
    all_capitals = capitalised & (spelled.kinds & np.uint64(1 << LOWER) == 0)
    return np.asarray(N_CASINGS * tags + capitalised + all_capitals, np.int64)


def _edit(ways: Sequence[str], lemma: str) -> Edit:
    """Return the edit that keeps most of a word, which is given in all its casings."""
    if lemma in ways:
        return Edit(ways.index(lemma), 0, "")
    kept = [len(commonprefix([way, lemma])) for way in ways]  # noqa: RUF071 (these are no paths)
    casing = kept.index(max(kept))
    suffix = lemma[kept[casing] :]
    if kept[casing] and suffix != suffix.lower() and lemma != lemma.title():
        # From "uk" to "UK" is no rule for endings: it would turn "kirkuk" into "KirkuK".
        return _edit(ways, lemma.title())
    return Edit(casing, len(ways[casing]) - kept[casing], suffix)


class Endings(NamedTuple):
    """The likeliest edits for each ending of a word. An ending's rows are adjacent.

    Attributes
    ----------
    endings, suffixes : Texts
    groups, casings, cuts : ndarray of int64, shape (n_rows,)
    shares : ndarray of shape (n_rows,)
        The probability of the edit, given the group and the ending.
    """

    endings: Texts
    groups: Ints
    casings: Ints
    cuts: Ints
    suffixes: Texts
    shares: Array

    @classmethod
    def learn(cls, words: Iterable[str], lemmas: Iterable[str], groups: Ints) -> "Endings":
        """Learn from distinct words, each of which counts once, as new words are rare ones."""
        examples = defaultdict[int, list[tuple[str, Edit]]](list)
        for word, lemma, group in zip(words, lemmas, groups.tolist(), strict=True):
            ways = casings(word)
            examples[group].append((ways[1], _edit(ways, lemma)))
        rows = [
            (ending, group, *edit, share)
            for group, listed in examples.items()
            for ending, edit, share in _rows("", listed, {_UNCHANGED: 1.0})
        ]
        endings, *numbers, suffixes, shares = zip(*rows, strict=True)
        ours, casing, cuts = np.array(numbers, np.int64)
        halves = np.array(shares, np.float16)
        return cls(Texts.of(endings), ours, casing, cuts, Texts.of(suffixes), halves)

    @classmethod
    def restore(cls, stored: Stored, n_tags: int) -> "Endings":
        """Rebuild what `arrays` saved."""
        endings, suffixes = (Texts.restore(stored, f"lemma_{s}") for s in ("endings", "suffixes"))
        if len(suffixes.spans) != (n := len(endings.spans)):
            raise ValueError("lemma_suffixes has the wrong length")
        return cls(
            endings,
            stored.indices("lemma_groups", N_CASINGS * n_tags, n),
            stored.indices("lemma_casings", N_CASINGS, n),
            stored.indices("lemma_cuts", LONGEST_ENDING + 1, n),
            suffixes,
            stored.numbers("lemma_shares", n).clip(max=1).astype(np.float16),
        )

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        return {
            "lemma_endings": self.endings.data,
            "lemma_groups": narrowed(self.groups),
            "lemma_casings": narrowed(self.casings),
            "lemma_cuts": narrowed(self.cuts),
            "lemma_suffixes": self.suffixes.data,
            "lemma_shares": self.shares,
        }


def _rows(
    ending: str, examples: list[tuple[str, Edit]], shorter: dict[Edit, float]
) -> Iterator[tuple[str, Edit, float]]:
    """Yield the edits of an ending, and of the longer ones that tell its words apart.

    Its counts are mixed with the shares of the shorter ending, by Witten and Bell's method. It
    lists no edit that would cut more than itself.
    """
    counts = Counter(edit for _, edit in examples)
    weight = _SHORTER_WEIGHT * len(counts)
    mixed = Counter({edit: weight * share for edit, share in shorter.items()})
    mixed.update({edit: count for edit, count in counts.items() if edit.cut <= len(ending)})
    total = len(examples) + weight
    shares = {edit: count / total for edit, count in mixed.most_common(_EDITS_PER_ENDING)}
    least = max(shares.values()) / KNOWN_WEIGHT
    yield from ((ending, edit, share) for edit, share in shares.items() if share > least)
    if len(ending) == LONGEST_ENDING or counts.keys() == {next(iter(shares))}:
        return
    longer = defaultdict[str, list[tuple[str, Edit]]](list)
    for example in examples:
        if len(example[0]) > len(ending):
            longer[example[0][-len(ending) - 1 :]].append(example)
    for longer_ending, listed in longer.items():
        yield from _rows(longer_ending, listed, shares)
