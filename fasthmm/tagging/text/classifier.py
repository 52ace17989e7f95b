"""Yes-or-no decisions about places in prose, which a corpus teaches."""

import zlib
from collections.abc import Sequence

import numpy as np

from fasthmm.arrays import Array, Bools, Floats
from fasthmm.tagging import buffers
from fasthmm.tagging.text.loops.logistic import MOST_FACTS, add_scores, descend
from fasthmm.tagging.text.stored import Stored

UNTAUGHT = np.zeros(0, np.int8)

_UNIT = 16  # a stored weight counts in these parts of a nat, which makes every sum exact
_SLOT_BITS = range(18, 21)
_EPOCHS = 6
_RATE = 0.3
_FIRST_SQUARE = 0.1
_STEPS = 1 << 16  # in one kernel call, so that Ctrl-C is heard


class Classifier:
    """A logistic regression that corrects a first guess, which stands if nothing is learned.

    An example is a column of *facts*, uint32 numbers. The first says which *case* it is.

    Parameters
    ----------
    facts : sequence of str
        A name for each row.
    features : sequence of str
        Each names the facts, up to four, whose every combination of values has a weight.
        Their spelling decides where a model file keeps those weights.
    priors : sequence of float
        The log-odds of "yes" in each case, before any learning.
    """

    def __init__(
        self, facts: Sequence[str], features: Sequence[str], priors: Sequence[float]
    ) -> None:
        self._priors = np.array(priors, np.float64)
        self._rows = np.zeros((len(features), MOST_FACTS), np.int64)
        self._multipliers = np.zeros(self._rows.shape, np.uint32)
        for number, feature in enumerate(features):
            for i, name in enumerate(feature.split()):
                self._rows[number, i] = facts.index(name)
                checksum = zlib.crc32(f"{feature} {name}".encode())
                self._multipliers[number, i] = checksum * 0x9E3779B1 % 2**32 | 1

    def log_odds(self, facts: Array, weights: Array) -> Floats:
        """Judge the examples of `facts` (n_facts, n), with weights from `learn`."""
        scores = (self._priors * _UNIT).astype(np.int32).take(facts[0])
        if len(weights) and len(scores):
            self._add(facts, weights, buffers.empty((1, len(scores)), np.uint32), scores)
        return np.asarray(scores / _UNIT)

    def learn(self, facts: Array, answers: Bools) -> Array:
        """Fit weights by AdaGrad with dropout, averaging the later epochs."""
        if not (n := len(answers)):
            return UNTAUGHT
        size = 1 << min(max(n.bit_length() + 1, _SLOT_BITS[0]), _SLOT_BITS[-1])
        slots = np.empty((len(self._rows), n), np.uint32)
        self._add(facts, np.zeros(size, np.int8), slots, np.zeros(n, np.int32))
        slots, priors = slots.T.copy(), self._priors[facts[0]]
        weights, total = np.zeros((2, size))
        squares = np.full(size, _FIRST_SQUARE)
        generator = np.random.default_rng(0)
        for epoch in range(_EPOCHS):
            for order in np.array_split(generator.permutation(n), 1 + n // _STEPS):
                # Each bit is set three times in four.
                kept = np.bitwise_or(
                    *generator.integers(1 << len(self._rows), size=(2, len(order)))
                )
                descend(order, slots, kept, priors, answers, _RATE, weights, squares)
            if epoch >= _EPOCHS // 2:
                total += weights
        mean = 0.75 * total / (_EPOCHS - _EPOCHS // 2)
        return np.asarray(np.rint(mean * _UNIT).clip(-127, 127), np.int8)

    def _add(self, facts: Array, weights: Array, slots: Array, scores: Array) -> None:
        shift = 33 - len(weights).bit_length()
        facts = np.ascontiguousarray(facts)
        add_scores(facts, self._rows, self._multipliers, shift, weights, slots, scores)


def stored_weights(stored: Stored, name: str) -> Array:
    """Return the weights that a model file keeps, if its corpus taught any."""
    if name not in stored:
        return UNTAUGHT
    weights = stored.array(name, "i", None)
    if weights.dtype != np.int8 or len(weights) not in [1 << bits for bits in _SLOT_BITS]:
        raise ValueError(f"{name} has the wrong type or shape")
    return weights.copy()
