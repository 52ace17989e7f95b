"""The default model, put together."""

import functools
from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.models.guesser.counts import Counts
from fasthmm.tagging.models.guesser.loops.best_paths import OUTLOOK_ROWS, best_paths_kernel
from fasthmm.tagging.models.guesser.loops.choose_candidates import Emissions
from fasthmm.tagging.models.guesser.loops.posteriors import POWERS, candidate_posteriors
from fasthmm.tagging.models.guesser.loops.step_scores import MAX_CANDIDATES, UNIT, most_nodes
from fasthmm.tagging.models.guesser.memory import Guesser, WordMemory
from fasthmm.tagging.models.guesser.regression import Weights, train_weights
from fasthmm.tagging.models.guesser.settings import FOR_SPANS, GuesserSmoothing
from fasthmm.tagging.models.guesser.states import States
from fasthmm.tagging.models.guesser.steps import aligned, blank_candidates, build_steps
from fasthmm.tagging.models.guesser.trellis import read_trellis
from fasthmm.tagging.models.memory import Lender
from fasthmm.tagging.models.model import Constraints, Decoded
from fasthmm.tagging.models.trellis import Cell
from fasthmm.tagging.models.user_lexicon import UserLexicon
from fasthmm.tagging.options import Decoder
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import Corpus
from fasthmm.tagging.text.stored import Stored
from fasthmm.tagging.text.tables import Tally, commonest, hash_table
from fasthmm.tagging.text.vocabulary import Vocabulary

_CANDIDATES = 6
_THRESHOLD = 0.01  # a candidate is at least this likely, against the word's likeliest tag
_SPAN_THRESHOLD = 0.001  # a word alone says less of its place in a span
_WARM_WORDS = 20_000
_TINY = 1e-300


class GuesserModel:
    """A second-order HMM over split tags, decoded over a few candidates a word."""

    smoothing_name = "guesser"

    def __init__(
        self,
        vocabulary: Vocabulary,
        states: States,
        counts: Counts,
        weights: Weights,
        smoothing: GuesserSmoothing,
        constraints: Constraints,
    ) -> None:
        self.vocabulary, self.constraints = vocabulary, constraints
        self._states, self._counts, self._weights = states, counts, weights
        self._smoothing = smoothing
        spans, lexicon = constraints
        self._steps, contexts = build_steps(vocabulary, states, counts, smoothing, spans)
        emissions = Emissions(
            hash_table(weights.keys, weights.rows[:-1] << 16 | np.diff(weights.rows)),
            weights.tags,
            weights.values,
            spans.free if spans else np.ones(len(vocabulary.tags), np.bool_),
            states.family_classes.astype(np.uint16),
            states.table,
            blank_candidates(states, counts),
            contexts,
            float(smoothing.guess_weight),
            float(smoothing.casing_weight),
            _SPAN_THRESHOLD if spans else _THRESHOLD,
            _CANDIDATES,
            float(UNIT),
        )
        lexicon = lexicon or UserLexicon({}, vocabulary.tags)
        self._guesser = Guesser(vocabulary.lexicon, emissions, lexicon)
        self._memories = Lender(functools.partial(WordMemory, self._guesser))

    @classmethod
    def train(
        cls,
        corpus: Corpus,
        vocabulary: Vocabulary,
        constraints: Constraints,
        progress: Callable[[float], object],
    ) -> "GuesserModel":
        """Count the corpus and fit the guesser, reporting the share done to `progress`."""
        states = States.choose(vocabulary)
        counts = Counts.of(corpus, vocabulary, states)
        weights = train_weights(vocabulary, progress)
        smoothing = FOR_SPANS if constraints.spans else GuesserSmoothing()
        return cls(vocabulary, states, counts, weights, smoothing, constraints)

    @classmethod
    def restore(
        cls,
        stored: Stored,
        vocabulary: Vocabulary,
        values: dict[str, float],
        constraints: Constraints,
    ) -> "GuesserModel":
        """Rebuild what `arrays` and `settings` saved."""
        states = States.restore(stored, vocabulary)
        counts = Counts.restore(stored, vocabulary, states)
        weights = Weights.restore(stored, len(vocabulary.tags))
        return cls(vocabulary, states, counts, weights, GuesserSmoothing(**values), constraints)

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps, beside the vocabulary."""
        return self._states.arrays() | self._counts.arrays() | self._weights.arrays()

    def settings(self) -> dict[str, float]:
        """Return every smoothing value, so that a file outlives a change of the defaults."""
        return self.smoothing_values()

    def smoothing_values(self) -> dict[str, float]:
        """Return the values that `resmoothed` can change."""
        return asdict(self._smoothing)

    def resmoothed(self, values: dict[str, float]) -> "GuesserModel":
        """Return the model that the same counts give with other smoothing values."""
        learned = self.vocabulary, self._states, self._counts, self._weights
        return GuesserModel(*learned, replace(self._smoothing, **values), self.constraints)

    def constrained(self, constraints: Constraints) -> "GuesserModel":
        """Return the same model under other constraints."""
        learned = self.vocabulary, self._states, self._counts, self._weights
        return GuesserModel(*learned, self._smoothing, constraints)

    def warm_up(self) -> None:
        """Work out the commonest words' candidates before any text needs them."""
        words = self.vocabulary.batch.take(commonest(self.vocabulary.word_counts, _WARM_WORDS))
        with self._memories.lend() as memory:
            memory.entries(words)
        self.decode(words.take(np.arange(1)), "viterbi", confidence=False)

    def decode(self, batch: Batch, decoder: Decoder, confidence: bool) -> Decoded:
        """Tag a batch. No sentence is impossible."""
        if not len(batch.starts):
            return Decoded(np.empty(0, np.int16), np.empty(0) if confidence else None)
        with self._memories.lend() as memory:
            entries = memory.entries(batch)
            pool, bounds, spans = memory.pool, batch.bounds, self.constraints.spans
            if decoder == "viterbi":
                ranks, tags = self._best_paths(entries, bounds, pool)
                # An illegal step costs much, but a span of hundreds of words may outweigh it.
                if not confidence and not (spans and len(spans.broken(tags, bounds))):
                    return Decoded(tags, None)
            posteriors = self._posteriors(entries, bounds, pool)
            if decoder == "posterior":
                ranks = posteriors.argmax(axis=1)
            if spans:
                exists = np.arange(_CANDIDATES) < (entries & 15)[:, None]
                options = pool["tag"][(entries >> 4)[:, None] + np.arange(_CANDIDATES) * exists]
                spans.mend(ranks, options, np.maximum(posteriors, _TINY) * exists, bounds)
            if spans or decoder == "posterior":
                tags = pool["tag"][(entries >> 4) + ranks].astype(np.int16)
        return Decoded(tags, posteriors[np.arange(len(tags)), ranks] if confidence else None)

    def log_likelihoods(self, batch: Batch) -> Floats:
        """Refuse: this model's emissions lack a term for each word, on which no tag depends."""
        raise ValueError("only a classic smoothing gives the probability of the words themselves")

    def best_emissions(self, batch: Batch) -> Ints:
        """Return each token's likeliest tag given the word alone."""
        with self._memories.lend() as memory:
            entries = memory.entries(batch)
            return np.asarray(memory.pool["tag"][entries >> 4], np.int64)

    def trellis(self, batch: Batch) -> list[list[Cell]]:
        """Return the cells of each word of a batch of one sentence."""
        with self._memories.lend() as memory:
            entries = memory.entries(batch)
            posteriors = self._posteriors(entries, batch.bounds, memory.pool)
            return read_trellis(entries, memory.pool, self._steps, posteriors, self.vocabulary.tags)

    def tag_chain(self) -> Floats:
        """Return P(next tag | tag) in running text, where one sentence follows another."""
        n_tags = len(self.vocabulary.tags)
        pairs = self._counts.pairs
        by_tag = Tally.of(list(self._states.tags[pairs.cells]), pairs.counts)
        counts = by_tag.dense(n_tags + 1, n_tags + 1)
        openers = counts[n_tags, :n_tags] / counts[n_tags, :n_tags].sum()
        steps = counts[:n_tags, :n_tags] + np.outer(counts[:n_tags, n_tags], openers)
        return np.asarray(steps / steps.sum(axis=1, keepdims=True))

    def _best_paths(self, entries: Ints, bounds: Ints, pool: Array) -> tuple[Array, Array]:
        outlook = aligned((OUTLOOK_ROWS * self._steps.width,), np.int32)
        back = np.empty(_CANDIDATES**2 * (np.diff(bounds).max() + 1), np.uint8)
        ranks, tags = np.empty(len(entries), np.uint8), buffers.empty(len(entries), np.int16)
        best_paths = best_paths_kernel(self._steps.width)
        best_paths(entries, bounds, pool, self._steps, outlook, back, ranks, tags)
        return ranks, tags

    def _posteriors(self, entries: Ints, bounds: Ints, pool: Array) -> Floats:
        alpha, beta = np.empty(most_nodes(entries, bounds)), np.empty(2 * MAX_CANDIDATES**2)
        out = buffers.empty((len(entries), _CANDIDATES))
        out.fill(0)
        candidate_posteriors(entries, bounds, pool, self._steps, POWERS, alpha, beta, out)
        return out
