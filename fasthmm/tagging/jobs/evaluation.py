"""Score a tagger against gold tags, beside two baselines that use no context."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Bools, Ints
from fasthmm.tagging.arguments import check_tagged
from fasthmm.tagging.jobs import scores
from fasthmm.tagging.jobs.scores import Labels, plain, ratio
from fasthmm.tagging.jobs.span_evaluation import SpanScores, score_spans
from fasthmm.tagging.options import Decoder, check_choice
from fasthmm.tagging.tagger import Tagger
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import Corpus, TaggedSentence, TaggedWords, checked_pairs
from fasthmm.tagging.text.tables import Tally, commonest

_CONFUSIONS = 10
_EXAMPLES = 3
_CONTEXT = 4  # words on either side of an error


class Score(NamedTuple):
    """How many of some tokens are right; the accuracy of no tokens is None."""

    correct: int
    tokens: int
    accuracy: float | None

    @classmethod
    def of(cls, right: Bools) -> "Score":
        """Count."""
        correct = int(right.sum())
        return cls(correct, len(right), ratio(correct, len(right)))


class TagScore(NamedTuple):
    """One tag's counts. A ratio is None where nothing divides it."""

    gold: int
    predicted: int
    correct: int
    precision: float | None
    recall: float | None


class Example(NamedTuple):
    """A wrongly tagged word, in its context."""

    before: str
    word: str
    after: str


class Confusion(NamedTuple):
    """How often one tag was given for another."""

    gold: str
    predicted: str
    errors: int
    examples: list[Example]


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. The tokens of an impossible sentence count as wrong.

    Attributes
    ----------
    correct, tokens, sentences, impossible_sentences : int
    accuracy : float
        From 0 to 1.
    known, unknown : Score
        For the words that training saw, in the same case, and for the others.
    most_frequent_tag, best_emission : Score
        The baselines.
    overturned : Score
        For the tokens on which context overturned the best emission.
    per_tag : dict of str to TagScore
        The commonest gold tag first.
    confusions : list of Confusion
        All of them, the commonest first; the first ten have examples.
    layers : dict of str to Score, or None
        For the tagger's further columns that the gold sentences have too.
    lemmas : Score or None
        For the words that have a gold lemma, if the tagger gives lemmas.
    spans : SpanScores or None
        If the tags mark spans, in the BIO or BIOES way.
    """

    correct: int
    tokens: int
    accuracy: float
    sentences: int
    impossible_sentences: int
    known: Score
    unknown: Score
    most_frequent_tag: Score
    best_emission: Score
    overturned: Score
    per_tag: dict[str, TagScore]
    confusions: list[Confusion]
    layers: dict[str, Score] | None = None
    lemmas: Score | None = None
    spans: SpanScores | None = None

    @property
    def accuracies(self) -> tuple[float, float | None, float | None]:
        """The accuracy on all, known and unknown words."""
        return self.accuracy, self.known.accuracy, self.unknown.accuracy

    def as_dict(self) -> dict[str, Any]:
        """Return the same facts as JSON values, with the ten commonest confusions."""
        return dict(plain(vars(self) | {"confusions": self.confusions[:_CONFUSIONS]}))


def evaluate(
    tagger: Tagger, gold: Iterable[TaggedWords], decoder: Decoder = "viterbi"
) -> Evaluation:
    """Tag the words of gold sentences, and compare.

    Parameters
    ----------
    tagger : Tagger
    gold : iterable of lists of (word, tag)
    decoder : {"viterbi", "posterior"}
    """
    check_choice("decoder", decoder, Decoder)
    corpus, batch = read_gold(gold)
    tags, model = list(dict.fromkeys([*tagger.tags, *corpus.tags])), tagger.model
    numbers = {tag: number for number, tag in enumerate(tags)}
    truth = np.array([numbers[tag] for tag in corpus.tags])[corpus.tag_ids]
    found = model.decode(batch, decoder, confidence=False).tags.astype(np.int64)
    word_ids, emitted = model.vocabulary.find(batch), model.best_emissions(batch)
    right = found == truth
    layers = scores.further_tags(tagger, corpus, batch, decoder)
    lemmas = scores.lemmas(tagger, corpus, batch, found)
    return Evaluation(
        correct=int(right.sum()),
        tokens=len(right),
        accuracy=float(right.mean()),
        sentences=len(batch.bounds) - 1,
        impossible_sentences=int((found[batch.bounds[:-1]] < 0).sum()),
        known=Score.of(right[word_ids >= 0]),
        unknown=Score.of(right[word_ids < 0]),
        most_frequent_tag=Score.of(model.vocabulary.most_frequent_tags(word_ids) == truth),
        best_emission=Score.of(emitted == truth),
        overturned=Score.of(right[(found != emitted) & (found >= 0)]),
        per_tag=_per_tag(tags, truth, found),
        confusions=_confusions(tags, truth, found, batch),
        layers={name: _score(labels) for name, labels in layers.items()} or None,
        lemmas=lemmas and _score(lemmas),
        spans=score_spans(tags, truth, found, corpus.first),
    )


def read_gold(gold: Iterable[TaggedWords]) -> tuple[Corpus, Batch]:
    """Return gold sentences as a corpus, and their words as they were written."""
    check_tagged(gold)
    sentences = [
        one if isinstance(one, TaggedSentence) else checked_pairs(one, number)
        for number, one in enumerate(gold)
    ]
    if not any(sentences):
        raise ValueError("there are no tagged words to score")
    corpus = Corpus.of(sentences)
    return corpus, Batch.of_sentences([[word for word, _ in one] for one in sentences if one])


def _score(labels: Labels) -> Score:
    """Score the words that have a gold label."""
    words = np.flatnonzero(labels.gold)
    return Score.of(labels.right(words, words))


def _per_tag(tags: Sequence[str], truth: Ints, found: Ints) -> dict[str, TagScore]:
    groups = truth, found[found >= 0], truth[truth == found]
    counts = np.array([np.bincount(group, minlength=len(tags)) for group in groups])
    per_tag = {}
    for tag in commonest(counts[0], len(tags)):
        gold, predicted, correct = counts[:, tag].tolist()
        if gold or predicted:
            ratios = ratio(correct, predicted), ratio(correct, gold)
            per_tag[tags[tag]] = TagScore(gold, predicted, correct, *ratios)
    return per_tag


def _confusions(tags: Sequence[str], truth: Ints, found: Ints, batch: Batch) -> list[Confusion]:
    def example(token: int) -> Example:
        sentence = int(np.searchsorted(batch.bounds, token, side="right")) - 1
        start, end = batch.bounds[sentence : sentence + 2]
        words, i = batch.take(np.arange(start, end)).words(), token - start
        before, after = words[max(i - _CONTEXT, 0) : i], words[i + 1 : i + 1 + _CONTEXT]
        return Example(" ".join(before), words[i], " ".join(after))

    wrong = np.flatnonzero((truth != found) & (found >= 0))
    tally = Tally.of([truth[wrong], found[wrong]])
    confusions = []
    for rank, cell in enumerate(commonest(tally.counts, len(tally.counts))):
        gold, predicted = tally.cells[:, cell]
        examples = []
        if rank < _CONFUSIONS:
            tokens = wrong[(truth[wrong] == gold) & (found[wrong] == predicted)]
            examples = [example(token) for token in tokens[:_EXAMPLES]]
        confusions.append(Confusion(tags[gold], tags[predicted], int(tally.counts[cell]), examples))
    return confusions
