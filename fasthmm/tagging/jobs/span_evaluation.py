"""Score the spans that tags such as B-NP and I-NP mark, as the CoNLL shared tasks did."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Bools, Ints
from fasthmm.tagging.jobs.scores import Matches
from fasthmm.tagging.models.spans import role_and_type


class SpanScores(NamedTuple):
    """A span is right if a gold one has the same words and the same type.

    Attributes
    ----------
    all : Matches
    per_type : dict of str to Matches
        The commonest gold type first.
    """

    all: Matches
    per_type: dict[str, Matches]


def score_spans(tags: Sequence[str], truth: Ints, found: Ints, first: Bools) -> SpanScores | None:
    """Compare the spans of two sequences of numbers of `tags`; None if those mark no spans.

    A tag of -1 is outside any span, and `first` marks the tokens that start sentences.
    """
    parsed = [one for one in map(role_and_type, [*tags, "O"]) if one]
    if len(parsed) <= len(tags) or not any(role in "IE" or kind for role, kind in parsed):
        return None
    gold, predicted = (_spans(parsed, numbers, first) for numbers in (truth, found))
    groups = gold, predicted, gold & predicted
    counts = [Counter(kind for _, _, kind in group) for group in groups]
    kinds = sorted(counts[0] | counts[1], key=lambda kind: (-counts[0][kind], kind))
    per_type = {kind: Matches.of(*(count[kind] for count in counts)) for kind in kinds}
    return SpanScores(Matches.of(*map(len, groups)), per_type)


def _spans(parsed: list[tuple[str, str]], tags: Ints, first: Bools) -> set[tuple[int, int, str]]:
    """Return each span's first and last token, and its type. A stray I- opens a span."""
    roles, kinds = (np.array(part)[tags] for part in zip(*parsed, strict=True))
    follows_open = np.roll(np.isin(roles, ["B", "I"]), 1) & (kinds == np.roll(kinds, 1))
    continues = np.isin(roles, ["I", "E"]) & follows_open & ~first
    starts = np.flatnonzero((roles != "O") & ~continues)
    lasts = np.flatnonzero((roles != "O") & ~np.roll(continues, -1))
    return set(zip(starts.tolist(), lasts.tolist(), kinds[starts].tolist(), strict=True))
