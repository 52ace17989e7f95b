"""Train the model that a smoothing's name stands for."""

from collections.abc import Callable, Iterable

from fasthmm.tagging.models.guesser.model import GuesserModel
from fasthmm.tagging.models.model import Model, check_smoothing_value
from fasthmm.tagging.options import Smoothing, check_choice
from fasthmm.tagging.text.corpus import Corpus, TaggedWords
from fasthmm.tagging.text.tokeniser import Habits
from fasthmm.tagging.text.vocabulary import Vocabulary


def train_model(
    sentences: Iterable[TaggedWords],
    smoothing: Smoothing = "guesser",
    alpha: float | None = None,
    emission_alpha: float | None = None,
    progress: Callable[[float], object] | None = None,
) -> tuple[Model, Habits]:
    """Train as `Tagger.train` describes; returns the model and the corpus's habits."""
    check_choice("smoothing", smoothing, Smoothing)
    given = {"alpha": alpha, "emission_alpha": emission_alpha}
    values = {name: float(value) for name, value in given.items() if value is not None}
    for name, value in values.items():
        if smoothing != "add-alpha":
            raise ValueError(f"{name} belongs to the smoothing add-alpha, not to {smoothing}")
        check_smoothing_value(name, value)

    corpus = Corpus.of(sentences)
    vocabulary = Vocabulary.of(corpus)
    habits = Habits.of(corpus, vocabulary)
    if smoothing == "guesser":
        return GuesserModel.train(corpus, vocabulary, progress or (lambda _: None)), habits
    from fasthmm.tagging.models.classic import ClassicModel

    return ClassicModel.train(corpus, vocabulary, smoothing, values), habits
