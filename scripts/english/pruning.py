"""Leave out what says least, since every process that tags English waits for the model to load."""

import itertools
from dataclasses import replace

import numpy as np

from fasthmm.arrays import Array, Bools
from fasthmm.tagging.models.guesser.model import GuesserModel
from fasthmm.tagging.models.layers import Layer, Layers
from fasthmm.tagging.models.lemmas.lemmatiser import Lemmatiser
from fasthmm.tagging.models.model import Model
from fasthmm.tagging.text.stored import Stored, pack_strings
from fasthmm.tagging.text.tables import Tally, commonest
from fasthmm.tagging.text.tokeniser import Tokeniser
from fasthmm.tagging.text.vocabulary import Vocabulary

_WORD_COUNT = 5  # in all its casings; a rarer word is left to the guesser, which learned from it
_USAGE_COUNT = 50  # of a word with a tag, for the tags beside it to be kept
_N_FEATURES = 10_000
_ENDING_LENGTH = 5
_EDIT_SHARE = 0.02
_N_CONTRACTIONS = 300


def pruned(layers: Layers, tokeniser: Tokeniser) -> tuple[Layers, Tokeniser]:
    """Return a smaller tagger's parts."""
    vocabulary = next(iter(layers.values())).model().vocabulary
    kept = (vocabulary.family_counts >= _WORD_COUNT)[vocabulary.family_of]
    smaller = {}
    for column, layer in layers.items():
        model = _model(layer.model(), kept)
        lemmatiser = layer.lemmatiser and _lemmatiser(layer.lemmatiser(), kept, model.vocabulary)
        smaller[column] = Layer.of(model, lemmatiser)
    habits = replace(tokeniser.habits, contractions=tokeniser.habits.contractions[:_N_CONTRACTIONS])
    return smaller, Tokeniser(next(iter(smaller.values())).model().vocabulary, habits)


def _renumbered(numbers: Array, kept: Bools) -> Array:
    return (np.cumsum(kept) - 1)[numbers]


def _tally(tally: Tally, kept: Bools) -> Tally:
    """Keep some of the things that a tally's rows count by halves, as ``2 * thing + half``."""
    rows, columns = tally.cells[:, kept[tally.cells[0] // 2]]
    cells = np.array([2 * _renumbered(rows // 2, kept) + rows % 2, columns])
    return Tally(cells, tally.counts[kept[tally.cells[0] // 2]])


def _model(model: Model, kept: Bools) -> Model:
    whole, arrays = model.vocabulary, model.arrays()
    words = list(itertools.compress(whole.words, kept))
    vocabulary = Vocabulary(words, whole.tags, _tally(whole.tally, kept))
    arrays["own_words"] = _renumbered(arrays["own_words"], kept)

    usages = whole.family_tally
    cells, counts = arrays["neighbours_cells"].astype(np.int64), arrays["neighbours_counts"]
    is_common = (usages.counts >= _USAGE_COUNT)[cells[0] // 2]
    kept_usages = np.isin(usages.cells[0], whole.family_of[kept])
    neighbours = _tally(Tally(cells[:, is_common], counts[is_common]), kept_usages)
    arrays["neighbours_cells"], arrays["neighbours_counts"] = neighbours

    owners = np.repeat(np.arange(len(arrays["features"])), arrays["feature_sizes"])
    strengths = np.bincount(owners, arrays["weights"].astype(float) ** 2)
    is_strong = np.isin(np.arange(len(strengths)), commonest(strengths, _N_FEATURES))
    arrays |= {name: arrays[name][is_strong] for name in ("features", "feature_sizes")}
    arrays |= {name: arrays[name][is_strong[owners]] for name in ("weight_tags", "weights")}
    return GuesserModel.restore(Stored(arrays), vocabulary, model.settings(), model.constraints)


def _lemmatiser(lemmatiser: Lemmatiser, kept: Bools, vocabulary: Vocabulary) -> Lemmatiser:
    arrays = lemmatiser.arrays()
    strings = Stored(arrays.copy()).strings
    is_known = kept[arrays["lemma_words"]]
    used, arrays["lemma_numbers"] = np.unique(
        arrays["lemma_numbers"][is_known], return_inverse=True
    )
    arrays["lemmas"] = pack_strings(np.array(strings("lemmas"), object)[used])
    arrays["lemma_words"] = _renumbered(arrays["lemma_words"][is_known], kept)
    arrays["lemma_tags"] = arrays["lemma_tags"][is_known]

    is_short = np.array([len(ending) <= _ENDING_LENGTH for ending in strings("lemma_endings")])
    rows = is_short & (arrays["lemma_shares"] >= _EDIT_SHARE)
    for name in "lemma_endings", "lemma_suffixes":
        arrays[name] = pack_strings(itertools.compress(strings(name), rows))
    for name in "lemma_groups", "lemma_casings", "lemma_cuts", "lemma_shares":
        arrays[name] = arrays[name][rows]
    return Lemmatiser.restore(Stored(arrays), vocabulary)
