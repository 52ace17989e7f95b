"""Counts of right answers, and the comparison of a tagger's labels with gold ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools, Ints
from fasthmm.tagging.options import Decoder
from fasthmm.tagging.tagger import Tagger
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import BLANK, Corpus, Layer


class Matches(NamedTuple):
    """How many things were to be found, were found, and are right.

    A ratio is from 0 to 1, or None where nothing divides it.
    """

    gold: int
    predicted: int
    correct: int
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, gold: int, predicted: int, correct: int) -> "Matches":
        """Work out the ratios."""
        ratios = ratio(correct, predicted), ratio(correct, gold)
        return cls(gold, predicted, correct, *ratios, ratio(2 * correct, gold + predicted))


def ratio(part: int, whole: int) -> float | None:
    """Divide, unless by nothing."""
    return part / whole if whole else None


def plain(value: Any) -> Any:
    """Return lists, dictionaries and named tuples as JSON values."""
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, tuple | dict):
        fields = value if isinstance(value, dict) else value._asdict()  # type: ignore[attr-defined]
        return {name: plain(item) for name, item in fields.items()}
    return value


class Labels(NamedTuple):
    """One layer's labels, as arrays of strings: the gold ones, and those that a tagger gave.

    None stands where the gold sentence lacks the layer, and throughout an impossible sentence.
    """

    gold: Array
    found: Array

    @classmethod
    def of(cls, gold: Layer, names: Sequence[str], found: Array) -> "Labels":
        """Look up the numbers of labels, of which -1 is none."""
        return cls(_named(*gold), _named(names, found))

    def right(self, gold_words: Ints, found_words: Ints) -> Bools:
        """Say which pairs of words have the same label."""
        return np.asarray(self.gold[gold_words] == self.found[found_words], np.bool_)


def _named(names: Sequence[str], numbers: Array) -> Array:
    return np.array([*names, None], object)[numbers]


def further_tags(tagger: Tagger, gold: Corpus, batch: Batch, decoder: Decoder) -> dict[str, Labels]:
    """Tag a batch in each further column that both the tagger and the gold corpus have."""
    layers = {name: tagger.layer(name) for name in tagger.columns[1:] if name in gold.layers}
    return {
        name: Labels.of(gold.layers[name], one.tags, one.model.decode(batch, decoder, False).tags)
        for name, one in layers.items()
    }


def lemmas(tagger: Tagger, gold: Corpus, batch: Batch, tags: Array) -> Labels | None:
    """Find a tagged batch's lemmas, if both the tagger and the gold corpus have any."""
    if gold.lemmas is None or not tagger.has_lemmas:
        return None
    found = tagger.lemmas_of(batch, np.maximum(tags, 0).astype(np.int16)).words()
    blank = gold.lemmas.names.index(BLANK) if BLANK in gold.lemmas.names else -1
    given = gold.lemmas._replace(ids=np.where(gold.lemmas.ids == blank, -1, gold.lemmas.ids))
    return Labels.of(given, found, np.where(tags < 0, -1, np.arange(len(tags))))
