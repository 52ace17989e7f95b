"""Train a tagger's layers, with the model that a smoothing's name stands for."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import cast

import numpy as np

from fasthmm.tagging.models.guesser.model import GuesserModel
from fasthmm.tagging.models.layers import Layer, Layers
from fasthmm.tagging.models.model import Constraints, Model, check_smoothing_value
from fasthmm.tagging.models.spans import Spans
from fasthmm.tagging.options import Column, Smoothing, check_choice
from fasthmm.tagging.text.corpus import Corpus, TaggedWords
from fasthmm.tagging.text.tokeniser import Habits, Tokeniser
from fasthmm.tagging.text.vocabulary import Vocabulary


def train_layers(
    sentences: Iterable[TaggedWords],
    column: Column,
    smoothing: Smoothing = "guesser",
    alpha: float | None = None,
    emission_alpha: float | None = None,
    progress: Callable[[float], object] | None = None,
) -> tuple[Layers, Tokeniser]:
    """Train as `Tagger.train` describes."""
    from fasthmm.tagging.models.lemmas.lemmatiser import Lemmatiser

    check_choice("column", column, Column)
    check_choice("smoothing", smoothing, Smoothing)
    given = {"alpha": alpha, "emission_alpha": emission_alpha}
    values = {name: float(value) for name, value in given.items() if value is not None}
    for name, value in values.items():
        if smoothing != "add-alpha":
            raise ValueError(f"{name} belongs to the smoothing add-alpha, not to {smoothing}")
        check_smoothing_value(name, value)

    corpora = _by_column(Corpus.of(sentences), column)
    layers: dict[Column, Layer] = {}

    def advance(done: float) -> None:
        if progress:
            progress((len(layers) + done) / len(corpora))

    for name, corpus in corpora.items():
        model = _train_model(corpus, smoothing, values, advance)
        layers[name] = Layer.of(model, Lemmatiser.train(corpus, model.vocabulary))
    vocabulary = layers[column].model().vocabulary
    return layers, Tokeniser(vocabulary, Habits.of(corpora[column], vocabulary))


def _by_column(corpus: Corpus, main: Column) -> dict[Column, Corpus]:
    """Return the corpus with each of its layers in the place of its tags."""
    corpora = {main: corpus}
    for column, (tags, ids) in corpus.layers.items():
        check_choice("a layer's name", column, Column)
        if ids.min() < 0:
            raise ValueError(f"some sentences have the layer {column}, and others lack it")
        corpora.setdefault(cast(Column, column), replace(corpus, tags=tags, tag_ids=ids))
    return corpora


def _train_model(
    corpus: Corpus,
    smoothing: Smoothing,
    values: dict[str, float],
    progress: Callable[[float], object],
) -> Model:
    vocabulary = Vocabulary.of(corpus)
    marked = np.insert(corpus.tag_ids, np.flatnonzero(np.append(corpus.first, True)), -1)
    constraints = Constraints(Spans.obeyed(corpus.tags, marked[:-1], marked[1:]))
    if smoothing == "guesser":
        return GuesserModel.train(corpus, vocabulary, constraints, progress)
    from fasthmm.tagging.models.classic import ClassicModel

    return ClassicModel.train(corpus, vocabulary, smoothing, values, constraints)
