"""What the tagger asks of a model, classic or default."""

from typing import NamedTuple, Protocol

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.tagging.models.spans import Spans
from fasthmm.tagging.models.trellis import Cell
from fasthmm.tagging.models.user_lexicon import UserLexicon
from fasthmm.tagging.options import Decoder
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.vocabulary import Vocabulary

_SMOOTHING_RANGE = 1e-12, 1e12


class Decoded(NamedTuple):
    """A batch's tags.

    Attributes
    ----------
    tags : ndarray of int16, shape (n_tokens,)
        Each token's tag number; -1 throughout an impossible sentence.
    confidence : ndarray of shape (n_tokens,) or None
        The posterior of that tag, if it was asked for.
    """

    tags: Array
    confidence: Floats | None


class Constraints(NamedTuple):
    """What rules tags out, whatever the counts say."""

    spans: Spans | None = None
    lexicon: UserLexicon | None = None


class Model(Protocol):
    """A hidden Markov model of tags and words."""

    vocabulary: Vocabulary
    constraints: Constraints
    smoothing_name: str

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps, beside the vocabulary."""

    def settings(self) -> dict[str, float]:
        """Return the smoothing values that a model file keeps."""

    def smoothing_values(self) -> dict[str, float]:
        """Return the values that `resmoothed` can change."""

    def resmoothed(self, values: dict[str, float]) -> "Model":
        """Return the model that the same counts give with other smoothing values."""

    def constrained(self, constraints: Constraints) -> "Model":
        """Return the same model under other constraints."""

    def warm_up(self) -> None:
        """Do ahead of time what the first text would otherwise wait for."""

    def decode(self, batch: Batch, decoder: Decoder, confidence: bool) -> Decoded:
        """Tag a batch on the caller's thread. Several threads may call this at once."""

    def log_likelihoods(self, batch: Batch) -> Floats:
        """Return each sentence's log-probability."""

    def best_emissions(self, batch: Batch) -> Ints:
        """Return the tag that each token gets with no context."""

    def trellis(self, batch: Batch) -> list[list[Cell]]:
        """Return the cells of each word of a batch of one sentence; none where no path reaches."""

    def tag_chain(self) -> Floats:
        """Return the (n_tags, n_tags) matrix of P(next tag | tag)."""


def first_impossible(model: Model, batch: Batch, decoded: Decoded) -> tuple[int, int, str]:
    """Return the first impossible sentence, the step at which no path is left, and its word."""
    sentence = int(np.searchsorted(batch.bounds, decoded.tags.argmin(), side="right")) - 1
    words = batch.take(np.arange(*batch.bounds[sentence : sentence + 2]))
    step = model.trellis(words).index([])
    return sentence, step, words.words()[step]


def check_smoothing_value(name: str, value: float) -> None:
    """Refuse a value that would make a probability zero, negative or NaN."""
    low, high = _SMOOTHING_RANGE
    if not low <= value <= high:
        raise ValueError(f"{name} must be a positive number from {low:g} to {high:g}; got {value}")
