"""A logistic regression on hashed features.

A feature is up to four facts of an example. Its *slot* in the weights is the top bits of
``sum(multiplier * (fact + 1))`` in 32-bit arithmetic; features that meet in a slot share it.
"""

import math

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import kernel

MOST_FACTS = 4


@kernel
def add_scores(
    facts: Array,
    rows: Array,
    multipliers: Array,
    shift: int,
    weights: Array,
    slots: Array,
    scores: Array,
) -> None:
    """Do ``scores[i] += weights[slot of feature f in example i]`` for every f and i.

    `facts` is (n_facts, n); `rows` and `multipliers` are (n_features, MOST_FACTS). `slots` is
    (n_features, n) to keep the slots, or else (1, n).
    """
    for feature in range(len(rows)):
        a, b = facts[rows[feature, 0]], facts[rows[feature, 1]]
        c, d = facts[rows[feature, 2]], facts[rows[feature, 3]]
        p, q = multipliers[feature, 0], multipliers[feature, 1]
        r, s = multipliers[feature, 2], multipliers[feature, 3]
        found = slots[feature % len(slots)]
        for i in range(len(scores)):  # apart from the look-ups, so that it runs on vectors
            hashed = np.uint32(p * a[i] + q * b[i] + r * c[i] + s * d[i] + (p + q + r + s))
            found[i] = hashed >> (shift & 31)
        for i in range(len(scores)):
            scores[i] += weights[found[i]]


@kernel
def descend(
    order: Array,
    slots: Array,
    kept: Array,
    priors: Array,
    answers: Array,
    rate: float,
    weights: Array,
    squares: Array,
) -> None:
    """Take an AdaGrad step on the cross-entropy of each example in `order`.

    P(yes) = sigmoid(prior + sum of weights). `slots` is (n, n_features); in step i only the
    features with a bit in ``kept[i]`` take part. `squares` sums each weight's squared gradients.
    """
    for step, example in enumerate(order):
        score = priors[example]
        for feature in range(slots.shape[1]):
            score += weights[slots[example, feature]] * (kept[step] >> feature & 1)
        error = 1 / (1 + math.exp(-score)) - answers[example]
        if abs(error) > 1e-3:
            for feature in range(slots.shape[1]):
                slot, gradient = slots[example, feature], error * (kept[step] >> feature & 1)
                squares[slot] += gradient * gradient
                weights[slot] -= rate * gradient / math.sqrt(squares[slot])
