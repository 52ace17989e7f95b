"""The score of a known path, and its gradients.

Sequence s has the `tags` (n,) of the steps ``bounds[s]:bounds[s + 1]``, of which there is at least
one. Step t is the row ``places[t]`` of the emissions (m, K).
"""

from typing import Any

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel


@kernel
def score_tags(scores: Any, tags: Ints, places: Ints, bounds: Ints, out: Floats) -> None:
    """Fill `out` (B,) with the paths' sums of `scores`: (start, transitions, emissions, end)."""
    start, transitions, emissions, end = scores
    for s in range(len(out)):
        first, last = bounds[s], bounds[s + 1] - 1
        out[s] = start[tags[first]] + end[tags[last]] + emissions[places[first], tags[first]]
        for t in range(first + 1, last + 1):
            out[s] += transitions[tags[t - 1], tags[t]] + emissions[places[t], tags[t]]


@kernel
def uncount_tags(counts: Any, tags: Ints, places: Ints, bounds: Ints, weights: Floats) -> None:
    """Take each path from `counts`, shaped as those scores, perhaps `weights` (B,) times."""
    start, transitions, emissions, end = counts
    for s in range(len(bounds) - 1):
        first, last, weight = bounds[s], bounds[s + 1] - 1, weights[s] if len(weights) else 1.0
        start[tags[first]] -= weight
        end[tags[last]] -= weight
        for t in range(first, last + 1):
            emissions[places[t], tags[t]] -= weight
            if t > first:
                transitions[tags[t - 1], tags[t]] -= weight
