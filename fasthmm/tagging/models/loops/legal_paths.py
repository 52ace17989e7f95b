"""The best sequence of tags among those that are legal."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel


@kernel
def legal_paths(
    options: Array, scores: Array, bounds: Array, sentences: Array, legal: Array, ranks: Array
) -> None:
    """Put in `ranks` (n,) the option that each token of the given sentences takes.

        delta[i, c] = scores[i, c] + max over the b that c may follow of delta[i - 1, b]

    `options` (n, k) holds tags, and `scores` (n, k) becomes delta. The last row and column of
    `legal` are the boundary's.
    """
    boundary = len(legal) - 1
    for sentence in sentences:
        first, last = bounds[sentence], bounds[sentence + 1]
        for i in range(first, last):
            for c in range(scores.shape[1]):
                best = 0.0 if i == first and legal[boundary, options[i, c]] else -np.inf
                for b in range(scores.shape[1] * (i > first)):
                    if legal[options[i - 1, b], options[i, c]]:
                        best = max(best, scores[i - 1, b])
                scores[i, c] += best
        following = boundary
        for i in range(last - 1, first - 1, -1):
            best = -np.inf
            for b in range(scores.shape[1]):
                if legal[options[i, b], following] and scores[i, b] > best:
                    best, ranks[i] = scores[i, b], b
            following = options[i, ranks[i]]
