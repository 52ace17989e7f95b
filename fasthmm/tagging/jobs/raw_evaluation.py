"""Score a tagger from running text, by the measures of the CoNLL 2018 shared task."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging.jobs import scores
from fasthmm.tagging.jobs.evaluation import read_gold
from fasthmm.tagging.jobs.scores import Labels, Matches
from fasthmm.tagging.options import Decoder, check_choice
from fasthmm.tagging.tagger import Tagger
from fasthmm.tagging.text.corpus import Layer, TaggedWords
from fasthmm.tagging.text.running import RunningText


@dataclass(frozen=True)
class RawEvaluation:
    """What `evaluate_raw` found.

    Attributes
    ----------
    tokens, sentences : Matches
        One is right if it starts and ends where a gold one does. A contraction is one token.
    words : Matches
        The same for words; those of contractions are paired by their spelling.
    tags : dict of str to Matches
        The right words that have the right tag too, by the name of the column.
    lemmas : Matches or None
        The same for lemmas, if the tagger and the gold sentences have any. Where the gold word
        has none, any is right.
    """

    tokens: Matches
    sentences: Matches
    words: Matches
    tags: dict[str, Matches]
    lemmas: Matches | None

    def as_dict(self) -> dict[str, Any]:
        """Return the same facts as JSON values."""
        return dict(scores.plain(vars(self)))


class _Words(NamedTuple):
    """Words, each with the bytes of its token, and whether that token has several."""

    forms: Sequence[str]
    starts: Array
    ends: Array
    bounds: Ints

    def tokens(self) -> Ints:
        return np.unique(_spans(self.starts, self.ends))

    def sentences(self) -> Ints:
        return _spans(self.starts[self.bounds[:-1]], self.ends[self.bounds[1:] - 1])

    def contracted(self) -> Array:
        """Say which words share their token."""
        shares = np.diff(self.starts, prepend=-1) == 0
        return np.asarray(shares | np.roll(shares, -1))

    def between(self, start: int, end: int) -> range:
        return range(np.searchsorted(self.starts, start), np.searchsorted(self.ends, end, "right"))


def evaluate_raw(
    tagger: Tagger, gold: Iterable[TaggedWords], decoder: Decoder = "viterbi"
) -> RawEvaluation:
    """Join gold sentences into running text, have the tagger cut and tag that, and compare.

    A space follows each token unless it has ``SpaceAfter=No``, and a blank line comes before each
    ``# newpar`` and ``# newdoc``.

    Parameters
    ----------
    tagger : Tagger
    gold : iterable of lists of (word, tag)
        Those of a `TaggedCorpus` of CoNLL-U know their spacing, contractions and lemmas.
    decoder : {"viterbi", "posterior"}
    """
    check_choice("decoder", decoder, Decoder)
    corpus, given = read_gold(gold)
    forms = given.words()
    text = RunningText.of(corpus, forms, corpus.spaces != 0)
    truth = _Words(
        forms, text.starts.repeat(text.sizes), text.ends.repeat(text.sizes), given.bounds
    )
    batch, surface = tagger.tokeniser.split(text.text, as_written=True)
    starts, ends = surface.starts.astype(np.int64), surface.ends.astype(np.int64)
    found = _Words(batch.words(), starts, ends, batch.bounds)
    pairs = _align(truth, found)

    def matches(right: Array) -> Matches:
        return Matches.of(len(forms), len(starts), int(right.sum()))

    tags = tagger.model.decode(batch, decoder, confidence=False).tags
    main = Labels.of(Layer(corpus.tags, corpus.tag_ids), tagger.tags, tags)
    layers = {tagger.column: main, **scores.further_tags(tagger, corpus, batch, decoder)}
    lemmas = scores.lemmas(tagger, corpus, batch, tags)
    return RawEvaluation(
        tokens=_common(truth.tokens(), found.tokens()),
        sentences=_common(truth.sentences(), found.sentences()),
        words=matches(np.ones(pairs.shape[1])),
        tags={name: matches(labels.right(*pairs)) for name, labels in layers.items()},
        lemmas=lemmas and matches(lemmas.right(*pairs) | ~lemmas.gold[pairs[0]].astype(bool)),
    )


def _spans(starts: Array, ends: Array) -> Ints:
    return np.asarray(starts << 32 | ends)


def _common(gold: Ints, found: Ints) -> Matches:
    return Matches.of(len(gold), len(found), len(np.intersect1d(gold, found)))


def _align(gold: _Words, found: _Words) -> Ints:
    """Return (2, n): the numbers of the gold words and found words that stand for each other."""
    alone = [np.flatnonzero(~words.contracted()) for words in (gold, found)]
    spans = [_spans(w.starts[i], w.ends[i]) for w, i in zip((gold, found), alone, strict=True)]
    _, ours, theirs = np.intersect1d(spans[0], spans[1], return_indices=True)
    pairs = np.array([alone[0][ours], alone[1][theirs]]).T.tolist()
    for start, end in _contracted_stretches(gold, found):
        left, right = (
            {i: w.forms[i].lower() for i in w.between(start, end)} for w in (gold, found)
        )
        pairs += _longest_common_subsequence(left, right)
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _contracted_stretches(*sides: _Words) -> Iterator[tuple[int, int]]:
    """Return the bytes of each contraction on either side, with those that overlap merged."""
    spans = np.unique(np.hstack([_spans(w.starts, w.ends)[w.contracted()] for w in sides]))
    starts, ends = spans >> 32, np.maximum.accumulate(spans % (1 << 32))
    opens = starts >= np.append(0, ends)[:-1]
    return zip(starts[opens].tolist(), ends[np.roll(opens, -1)].tolist(), strict=True)


def _longest_common_subsequence(
    left: dict[int, str], right: dict[int, str]
) -> list[tuple[int, int]]:
    """Pair the keys of as many equal values as their order allows."""
    best: list[list[tuple[int, int]]] = [[]] * (len(right) + 1)  # for each prefix of `right`
    for i, form in left.items():
        above, best = best, [[]]
        for k, (j, other) in enumerate(right.items()):
            paired = [*above[k], (i, j)] if form == other else []
            best.append(max(above[k + 1], best[k], paired, key=len))
    return best[-1]
