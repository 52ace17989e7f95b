"""The guesser's weights, and their training on the corpus's rare words."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools, Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.models.guesser.loops.descend import descend
from fasthmm.tagging.models.guesser.loops.list_features import FOUND, MAX_FEATURES, list_features
from fasthmm.tagging.text.alphabet import room_to_spell
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.lexicon import Lexicon
from fasthmm.tagging.text.stored import Stored, narrowed
from fasthmm.tagging.text.tables import row_starts
from fasthmm.tagging.text.vocabulary import Vocabulary

_RARE = 20  # a form seen at most this often stands in for the words that were never seen
_EPOCHS = 14
_RATE = 0.25
_PENALTY = 0.4
_DROPOUT = 0.15
_FIRST_SQUARE = 0.1
_TAGS_PER_EXAMPLE = 5  # a feature gets a weight for every tag once it has an example for this many
_SLICE = 4096  # examples in one kernel call, so that Ctrl-C is heard


def features_of(words: Batch, first: Bools, lexicon: Lexicon) -> tuple[Array, Ints, Array]:
    """Return what the lexicon knows of the words, and their features' keys in compressed rows."""
    found = np.empty(len(first), FOUND)
    rows = np.empty(len(first) + 1, np.int64)
    keys = buffers.empty(len(first) * MAX_FEATURES, np.uint64)
    list_features(*words[:3], first, room_to_spell(), lexicon, found, rows, keys)
    return found, rows, keys[: rows[-1]]


class Weights(NamedTuple):
    """A softmax regression from a word's features to its tag.

    Attributes
    ----------
    keys : ndarray of uint64, shape (n_features,)
    rows : ndarray of shape (n_features + 1,)
        Where each feature's weights start.
    tags : ndarray of uint16, shape (n_weights,)
    values : ndarray of float32, shape (n_weights,)
        Rounded to half precision, as the file keeps them.
    """

    keys: Array
    rows: Ints
    tags: Array
    values: Array

    @classmethod
    def restore(cls, stored: Stored, n_tags: int) -> "Weights":
        """Rebuild what `arrays` saved."""
        keys = stored.array("features", "u", None).astype(np.uint64)
        rows = np.append(0, np.cumsum(stored.indices("feature_sizes", n_tags + 1, len(keys))))
        tags = stored.indices("weight_tags", n_tags, int(rows[-1]))
        values = stored.array("weights", "iuf", len(tags)).astype(np.float32)
        if not np.abs(values).max(initial=0) <= np.finfo(np.float16).max:
            raise ValueError("weights holds a value out of range")
        return cls(keys, rows, tags.astype(np.uint16), values)

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        return {
            "features": self.keys,
            "feature_sizes": narrowed(np.diff(self.rows)),
            "weight_tags": narrowed(self.tags),
            "weights": self.values.astype(np.float16),
        }


class _Examples(NamedTuple):
    """The rare forms: their features, and their tags' shares, in compressed rows."""

    feature_rows: Ints
    features: Ints
    target_rows: Ints
    target_tags: Ints
    target_shares: Array


def train_weights(vocabulary: Vocabulary, progress: Callable[[float], object]) -> Weights:
    """Fit the regression by AdaGrad with dropout, averaging the later epochs."""
    n_tags = len(vocabulary.tags)
    keys, examples = _examples(vocabulary)
    uses = np.bincount(examples.features, minlength=len(keys))
    cells = _weighted_cells(examples, uses, n_tags)
    rows, tags = row_starts(cells // n_tags, len(keys)), (cells % n_tags).astype(np.uint16)

    values, total = np.zeros((2, len(cells)), np.float32)
    squares = np.full(len(cells), _FIRST_SQUARE, np.float32)
    penalties = (_PENALTY / uses).astype(np.float32)
    rate, boost = np.float32(_RATE), np.float32(1 / (1 - _DROPOUT))
    errors = np.empty(n_tags, np.float32)
    generator = np.random.default_rng(0)
    for epoch in range(_EPOCHS):
        order = generator.permutation(len(examples.feature_rows) - 1)
        kept = generator.random(len(examples.features), np.float32) >= _DROPOUT
        for start in range(0, len(order), _SLICE):
            part = order[start : start + _SLICE]
            descend(
                part, *examples, kept, rows, tags, values, squares, penalties, rate, boost, errors
            )
        if epoch >= _EPOCHS // 2:
            total += values
        progress((epoch + 1) / _EPOCHS)
    mean = total / (_EPOCHS - _EPOCHS // 2)
    return Weights(keys, rows, tags, mean.astype(np.float16).astype(np.float32))


def _examples(vocabulary: Vocabulary) -> tuple[Array, _Examples]:
    """Return the keys of the features, and the examples, which number features in that order."""
    forms, tags = vocabulary.tally.cells
    totals = np.bincount(forms, vocabulary.tally.counts)[forms]
    # A corpus of a few words, many times over, still has some that are the rarest.
    rare = totals <= _RARE * totals.min()
    distinct, which = np.unique(forms[rare], return_inverse=True)
    words = vocabulary.batch.take(distinct // 2)
    _, rows, listed = features_of(words, distinct % 2 == 1, vocabulary.lexicon)
    keys, features = np.unique(listed, return_inverse=True)
    shares = (vocabulary.tally.counts / totals)[rare].astype(np.float32)
    return keys, _Examples(rows, features, row_starts(which, len(distinct)), tags[rare], shares)


def _weighted_cells(examples: _Examples, uses: Ints, n_tags: int) -> Ints:
    """Return each ``feature * n_tags + tag`` that gets a weight, in order."""
    owners = np.repeat(np.arange(len(examples.feature_rows) - 1), np.diff(examples.feature_rows))
    firsts, n_targets = examples.target_rows[owners], np.diff(examples.target_rows)[owners]
    features = examples.features
    common = np.flatnonzero(uses * _TAGS_PER_EXAMPLE >= n_tags)
    parts = [np.add.outer(common * n_tags, np.arange(n_tags)).ravel()]
    while len(features):
        parts.append(features * n_tags + examples.target_tags[firsts])
        more = n_targets > 1
        features, firsts, n_targets = features[more], firsts[more] + 1, n_targets[more] - 1
    cells = np.sort(np.concatenate(parts))
    return cells[np.diff(cells, prepend=-1) > 0]
