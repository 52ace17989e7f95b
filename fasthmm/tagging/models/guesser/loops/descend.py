"""Train the guesser: a softmax regression whose weights are stored feature by feature.

Feature f has ``weights[rows[f] : rows[f + 1]]``, for the tags in the same stretch of `tags`. A
stretch as long as the tag set holds every tag, in order.
"""

import math

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel
from fasthmm.jit.instructions import add_eight

_NEGLIGIBLE = 14.0  # a score this far under the best has a probability under 1e-6


@inline
def add_weights(scores: Array, tags: Array, weights: Array, start: int, size: int) -> None:
    """Add one feature's weights to the tags' scores."""
    done = 0
    if size == len(scores):
        while done + 8 <= size:
            add_eight(scores, done, weights, start + done)
            done += 8
    for i in range(start + done, start + size):
        scores[tags[np.uint64(i)]] += weights[np.uint64(i)]


@inline
def softmax(scores: Array) -> None:
    """Turn scores into probabilities, in place."""
    best = scores[0]
    for tag in range(len(scores)):
        best = max(best, scores[tag])
    total = np.float32(0)
    for tag in range(len(scores)):
        gap = scores[tag] - best
        scores[tag] = math.exp(gap) if gap > -_NEGLIGIBLE else 0
        total += scores[tag]
    for tag in range(len(scores)):
        scores[tag] /= total


@kernel
def descend(
    order: Array,
    example_rows: Array,
    features: Array,
    target_rows: Array,
    target_tags: Array,
    target_shares: Array,
    kept: Array,
    rows: Array,
    tags: Array,
    weights: Array,
    squares: Array,
    penalties: Array,
    rate: np.float32,
    boost: np.float32,
    errors: Array,
) -> None:
    """Take an AdaGrad step on the cross-entropy of each example in `order`.

    Only the features marked in `kept` take part, scaled up by `boost`. `squares` holds each
    weight's sum of squared gradients, and `penalties` each feature's share of the L2 penalty.
    """
    for example in order:
        first, last = example_rows[example], example_rows[example + 1]
        for tag in range(len(errors)):
            errors[tag] = 0
        for i in range(first, last):
            if kept[i]:
                start = rows[features[i]]
                add_weights(errors, tags, weights, start, rows[features[i] + 1] - start)
        for tag in range(len(errors)):
            errors[tag] *= boost
        softmax(errors)
        for i in range(target_rows[example], target_rows[example + 1]):
            errors[target_tags[i]] -= target_shares[i]
        for i in range(first, last):
            if kept[i]:
                start, end = rows[features[i]], rows[features[i] + 1]
                penalty = penalties[features[i]]
                if end - start == len(errors):
                    for tag in range(len(errors)):
                        _step(weights, squares, start + tag, errors[tag], penalty, rate)
                else:
                    for j in range(start, end):
                        _step(weights, squares, j, errors[tags[j]], penalty, rate)


@inline
def _step(
    weights: Array, squares: Array, i: int, error: np.float32, penalty: np.float32, rate: np.float32
) -> None:
    at = np.uint64(i)
    gradient = error + penalty * weights[at]
    squares[at] += gradient * gradient
    weights[at] -= rate * gradient / np.sqrt(squares[at])
