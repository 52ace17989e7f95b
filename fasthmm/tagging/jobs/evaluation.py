"""Score a tagger against gold tags, beside two baselines that use no context."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Bools, Ints
from fasthmm.tagging.arguments import check_tagged
from fasthmm.tagging.options import Decoder, check_choice
from fasthmm.tagging.tagger import Tagger
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import TaggedWords, checked_pairs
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
        return cls(correct, len(right), _ratio(correct, len(right)))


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

    @property
    def accuracies(self) -> tuple[float, float | None, float | None]:
        """The accuracy on all, known and unknown words."""
        return self.accuracy, self.known.accuracy, self.unknown.accuracy

    def as_dict(self) -> dict[str, Any]:
        """Return the same facts as JSON values, with the ten commonest confusions."""
        return dict(_plain(vars(self) | {"confusions": self.confusions[:_CONFUSIONS]}))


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
    check_tagged(gold)
    numbers = {tag: number for number, tag in enumerate(tagger.tags)}
    sentences, gold_tags = [], []
    for index, sentence in enumerate(gold):
        if pairs := checked_pairs(sentence, index):
            sentences.append([word for word, _ in pairs])
            gold_tags += [numbers.setdefault(tag, len(numbers)) for _, tag in pairs]
    if not sentences:
        raise ValueError("there are no tagged words to score")

    batch, truth, model = Batch.of_sentences(sentences), np.array(gold_tags), tagger.model
    found = model.decode(batch, decoder, confidence=False).tags.astype(np.int64)
    word_ids, emitted = model.vocabulary.find(batch), model.best_emissions(batch)
    right = found == truth
    return Evaluation(
        correct=int(right.sum()),
        tokens=len(right),
        accuracy=float(right.mean()),
        sentences=len(sentences),
        impossible_sentences=int((found[batch.bounds[:-1]] < 0).sum()),
        known=Score.of(right[word_ids >= 0]),
        unknown=Score.of(right[word_ids < 0]),
        most_frequent_tag=Score.of(model.vocabulary.most_frequent_tags(word_ids) == truth),
        best_emission=Score.of(emitted == truth),
        overturned=Score.of(right[(found != emitted) & (found >= 0)]),
        per_tag=_per_tag(list(numbers), truth, found),
        confusions=_confusions(list(numbers), truth, found, sentences, batch.bounds),
    )


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _per_tag(tags: Sequence[str], truth: Ints, found: Ints) -> dict[str, TagScore]:
    groups = truth, found[found >= 0], truth[truth == found]
    counts = np.array([np.bincount(group, minlength=len(tags)) for group in groups])
    scores = {}
    for tag in commonest(counts[0], len(tags)):
        gold, predicted, correct = counts[:, tag].tolist()
        if gold or predicted:
            ratios = _ratio(correct, predicted), _ratio(correct, gold)
            scores[tags[tag]] = TagScore(gold, predicted, correct, *ratios)
    return scores


def _confusions(
    tags: Sequence[str], truth: Ints, found: Ints, sentences: list[list[str]], bounds: Ints
) -> list[Confusion]:
    def example(token: int) -> Example:
        sentence = int(np.searchsorted(bounds, token, side="right")) - 1
        words, i = sentences[sentence], token - bounds[sentence]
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


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, tuple | dict):
        fields = value if isinstance(value, dict) else value._asdict()  # type: ignore[attr-defined]
        return {name: _plain(item) for name, item in fields.items()}
    return value
