"""Count the transitions in sequences of labels."""

import contextlib
from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from fasthmm.data.numbering import Numbering, numbered, of_items
from fasthmm.markov.matrix import Matrix, compressed
from fasthmm.markov.states import States, is_missing, plain


def count_transitions(
    sequences: Iterable[Any], names: Iterable[Hashable] | None
) -> tuple[Matrix, States]:
    """Return the sparse counts, and the states: `names`, or else the labels, sorted if they can."""
    batch = _batch(sequences)
    codes, labels = _numbered(batch)
    ordered: list[Any] = list(labels if names is None else names)
    if any(map(is_missing, ordered)):
        raise ValueError("states holds a missing value, which is no label")
    if names is None:
        with contextlib.suppress(TypeError):
            ordered = sorted(ordered)
    states = States(len(ordered), ordered)
    steps = np.array([states.position(label) for label in labels])[codes]

    continues = np.ones(len(steps), dtype=bool)
    continues[np.cumsum([*filter(None, map(len, batch))]) - 1] = False
    tails, heads, n = steps[continues], steps[1:][continues[:-1]], len(ordered)
    if n * n <= len(steps):  # a full table then costs less than sorting the moves
        return compressed(np.bincount(tails * n + heads, minlength=n * n).reshape(n, n)), states
    moves = (np.ones(len(tails), dtype=np.int64), (tails, heads))
    return sparse.csr_array(moves, shape=(n, n)), states


def _are_integers(labels: Any) -> bool:
    return type(labels) is np.ndarray and labels.ndim == 1 and labels.dtype.kind == "i"


def _numbered(batch: list[Any]) -> Numbering:
    try:
        if all(map(_are_integers, batch)):
            numbering = numbered(np.concatenate(batch))
        else:
            numbering = of_items(chain.from_iterable(batch))
    except TypeError:  # NumPy's masked constant has no hash
        _refuse_missing(batch)
        raise
    numbering = numbering._replace(found=plain(numbering.found))
    if not numbering.found:
        raise ValueError("sequences holds no label")
    if any(map(is_missing, numbering.found)):
        _refuse_missing(batch)
    return numbering


def _refuse_missing(batch: list[Any]) -> None:
    for index, sequence in enumerate(batch):
        for step, label in enumerate(sequence):
            if not (isinstance(label, np.ndarray) and label.ndim) and is_missing(label):
                raise ValueError(
                    f"sequence {index}, step {step}: {label!r} is no label; "
                    "split the sequence where a value is missing or masked"
                )


def _batch(sequences: Iterable[Any]) -> list[Any]:
    """Read several sequences, or a single flat one. A string in a list is a label."""
    if hasattr(sequences, "columns"):
        raise ValueError("sequences is a data frame; pass one column, or a list of its sequences")
    if _are_integers(sequences):
        return [sequences]
    items = plain(sequences)
    nested = {
        issubclass(kind, Iterable) and not issubclass(kind, (str, bytes, type(np.ma.masked)))
        for kind in set(map(type, items))
    }
    if len(nested) > 1:
        raise ValueError("sequences mixes labels with sequences; put each sequence in a list")
    if True not in nested:
        return [items]
    batch = [sequence if _are_integers(sequence) else plain(sequence) for sequence in items]
    if max(map(len, batch)) == 1 < len(batch):
        raise ValueError("no sequence has two steps; if this is one column of labels, flatten it")
    return batch
