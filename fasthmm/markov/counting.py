"""Count the transitions in sequences of labels."""

import contextlib
from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from fasthmm.markov.matrix import Matrix
from fasthmm.markov.states import States, is_missing, plain


def count_transitions(
    sequences: Iterable[Any], names: Iterable[Hashable] | None
) -> tuple[Matrix, States]:
    """Return the sparse counts, and the states: `names`, or else the labels, sorted if they can."""
    batch = _batch(sequences)
    labels = _distinct_labels(batch)
    ordered: list[Any] = list(labels if names is None else names)
    if any(map(is_missing, ordered)):
        raise ValueError("states holds a missing value, which is no label")
    if names is None:
        with contextlib.suppress(TypeError):
            ordered = sorted(ordered)
    states = States(len(ordered), ordered)
    positions = {label: states.position(label) for label in labels}

    steps = np.fromiter(map(positions.__getitem__, chain.from_iterable(batch)), np.int64)
    continues = np.ones(len(steps), dtype=bool)
    continues[np.cumsum([len(sequence) for sequence in batch if sequence]) - 1] = False
    tails = np.flatnonzero(continues)
    moves = (np.ones(len(tails), dtype=np.int64), (steps[tails], steps[tails + 1]))
    return sparse.csr_array(moves, shape=(len(ordered), len(ordered))), states


def _distinct_labels(batch: list[list[Any]]) -> list[Any]:
    try:
        labels = list(dict.fromkeys(chain.from_iterable(batch)))
    except TypeError:  # NumPy's masked constant has no hash
        _refuse_missing(batch)
        raise
    if not labels:
        raise ValueError("sequences holds no label")
    if any(map(is_missing, labels)):
        _refuse_missing(batch)
    return labels


def _refuse_missing(batch: list[list[Any]]) -> None:
    for index, sequence in enumerate(batch):
        for step, label in enumerate(sequence):
            if not (isinstance(label, np.ndarray) and label.ndim) and is_missing(label):
                raise ValueError(
                    f"sequence {index}, step {step}: {label!r} is no label; "
                    "split the sequence where a value is missing or masked"
                )


def _batch(sequences: Iterable[Any]) -> list[list[Any]]:
    """Read several sequences, or a single flat one. A string in a list is a label."""
    if hasattr(sequences, "columns"):
        raise ValueError("sequences is a data frame; pass one column, or a list of its sequences")
    items = plain(sequences)
    nested = {
        issubclass(kind, Iterable) and not issubclass(kind, (str, bytes, type(np.ma.masked)))
        for kind in set(map(type, items))
    }
    if len(nested) > 1:
        raise ValueError("sequences mixes labels with sequences; put each sequence in a list")
    if True not in nested:
        return [items]
    batch = [plain(sequence) for sequence in items]
    if max(map(len, batch)) == 1 < len(batch):
        raise ValueError("no sequence has two steps; if this is one column of labels, flatten it")
    return batch
