"""Where sentences end, and which periods belong to a word that the model does not know."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools
from fasthmm.tagging import buffers
from fasthmm.tagging.text.classifier import Classifier
from fasthmm.tagging.text.cutter import Cut
from fasthmm.tagging.text.loops import find_sentences as gaps
from fasthmm.tagging.text.loops.spelling import UPPER
from fasthmm.tagging.text.loops.tokens import BREAK, FUSED
from fasthmm.tagging.text.running import RunningText
from fasthmm.tagging.text.tables import frequency_table, values_of
from fasthmm.tagging.text.vocabulary import Vocabulary

_FREQUENCIES = 10, 500  # the counts from which a word is COMMON, and EVERYDAY

# The log-odds, before any learning, that a sentence ends, and that a period joins its word.
_PRIORS = {
    gaps.NO_STOP: (-4, -4),
    gaps.STOP: (4, -4),
    gaps.UNFINISHED: (-2, -2),
    gaps.CARELESS: (1, -3),
    gaps.SHORTENED: (-2, 2),
    gaps.TITLE: (1, -1),
    gaps.INITIAL: (-3, 3),
    gaps.ITEM: (-3, 1),
    gaps.ORDINAL: (-2, 2),
    gaps.ABBREVIATION: (-3, -4),
    gaps.LAST_ABBREVIATION: (2, -4),
}
_FEATURES = [
    "case",
    "case spacing last-1 first+1",
    "stop word-2",
    "stop word-2 word-1",
    "stop word-1 spacing",
    "stop word-1 first+1 usage+1",
    "stop word-1 word+1",
    "stop word+1 first+1",
    "stop word+2",
    "word+1 shape+1",
    "stop shape-2 usage-2 word-1",
    "stop shape-1 usage-1 first+1",
    "stop shape+1 usage+1",
    "stop first+1 shape+2 usage+2",
    "stop tag-2 tag-1",
    "stop tag-1 tag+1 first+1",
]
_ENDS, _PERIODS = (
    Classifier(gaps.FACTS, _FEATURES, priors) for priors in zip(*_PRIORS.values(), strict=True)
)


class Gaps(NamedTuple):
    """The n gaps of a text at which a sentence may end.

    Attributes
    ----------
    tokens : ndarray of shape (n,)
        The token after each.
    facts : ndarray of shape (n_facts, n)
    periods : ndarray of bool, shape (n,)
        Whether it comes after a lone period that touches a word.
    """

    tokens: Array
    facts: Array
    periods: Bools

    @classmethod
    def of(cls, cut: Cut, traits: Array, dots_ordinals: bool) -> "Gaps":
        """Find and describe them, with a table from `word_traits`."""
        found = buffers.empty(len(cut.tokens.starts), np.int32)
        n = gaps.find_gaps(cut.tokens.shapes, cut.tokens.joints, found)
        facts, periods = buffers.empty((len(gaps.FACTS), n), np.uint32), np.empty(n, np.bool_)
        gaps.describe_gaps(cut.data, cut.tokens, found[:n], traits, dots_ordinals, facts, periods)
        return cls(found[:n], facts, periods)

    def decide(self, joints: Array, end_weights: Array, period_weights: Array) -> None:
        """Mark among the tokens' `joints` the ends of sentences and the periods that join words."""
        ends = _ENDS.log_odds(self.facts, end_weights) > 0
        joints[self.tokens[ends]] = BREAK
        inside = np.flatnonzero(self.periods & ~ends)
        joins = _PERIODS.log_odds(self.facts[:, inside], period_weights) > 0
        joints[self.tokens[inside[joins]] - 1] = FUSED


def word_traits(vocabulary: Vocabulary, forget: int = 0) -> Array:
    """Return a table of each word's commonest tag and usage, with `forget` less in each count."""
    forms, keys = vocabulary.tally.cells[0], vocabulary.family_keys
    capitalised = vocabulary.spellings.first_kind[forms // 2] == UPPER
    cells = 3 * vocabulary.family_of[forms // 2] + capitalised + forms % 2
    counts = np.bincount(cells, vocabulary.tally.counts, 3 * len(keys)).reshape(-1, 3)
    plain, inside, opening = np.maximum(counts - forget, 0).T
    usage = np.select(
        [opening > 2 * inside + 1, inside > plain], [gaps.STARTER, gaps.NAME], gaps.PLAIN
    )
    totals = vocabulary.family_counts - forget
    tags = values_of(vocabulary.lexicon.families, keys) % (1 << 16) + 1
    frequency = np.digitize(totals, _FREQUENCIES)
    traits = tags << gaps.TAG_SHIFT | frequency << gaps.FREQUENCY_SHIFT | usage
    return frequency_table(keys[totals > 0], traits[totals > 0], totals[totals > 0])


def learn_sentences(lessons: Iterable[tuple[RunningText, Cut, Gaps]]) -> tuple[Array, Array]:
    """Return the weights for `Gaps.decide`, from a corpus's own text as it was cut."""
    examples = []
    for text, cut, found in lessons:
        starts = cut.tokens.starts
        ends = np.isin(starts[found.tokens], text.starts[text.first])
        joins = ~np.isin(starts[found.tokens - 1], text.starts)
        examples.append((found.facts.copy(), found.periods, ends, joins))
    facts, periods, ends, joins = (np.hstack(parts) for parts in zip(*examples, strict=True))
    return _ENDS.learn(facts, ends), _PERIODS.learn(facts[:, periods], joins[periods])
