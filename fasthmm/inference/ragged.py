"""A list with an array for each sequence, as one array and its lengths."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Array
from fasthmm.inference import checks


def sequences_in(values: Any, one_column: bool = False) -> list[Any] | None:
    """The sequences that `values` lists, or None if it lists the steps of one.

    Equally long vectors are steps, unless they are arrays and a step has only `one_column`.
    """
    if not isinstance(values, list | tuple):
        if getattr(values, "dtype", None) != np.object_ or np.ndim(values) != 1:
            return None
        values = list(values)
    if not values or isinstance(values[0], str | bytes):
        return None
    try:
        lengths = set(map(len, values))
        deep = np.ndim(values[0]) > 1
    except (TypeError, ValueError):
        return None
    arrays = one_column and lengths != {1} and hasattr(values[0], "__array__")
    return list(values) if deep or arrays or len(lengths) > 1 else None


def _equally_long(name: str, values: Any, lengths: Any) -> list[Any] | None:
    """Equally long vectors, if `lengths` shows that they are sequences rather than steps."""
    vectors = sequences_in(values, one_column=True)
    if vectors is None:
        return None
    n, size = len(vectors), len(vectors[0])
    if lengths is None and size > n:
        raise ValueError(
            f"{name} could be {n} sequence(s) of {size} steps, or {n} step(s) of {size} features: "
            f"pass lengths=[{size}] * {n} for the first, or numpy.array({name}) for the second"
        )
    return vectors if np.array_equal(lengths, [size] * n) else None


def _part(name: str, sequence: Any) -> Array:
    part = checks.real_array(name, sequence)
    if np.ma.is_masked(sequence):
        part = np.ma.array(part, mask=np.ma.getmaskarray(sequence))
    return part[:, np.newaxis] if part.ndim == 1 else part


def joined(
    name: str,
    values: Any,
    lengths: Any,
    n_columns: int | None = 0,
    prepare: Callable[[Any], Any] = lambda sequence: sequence,
) -> tuple[Any, Any]:
    """The argument `name` as one array, and its `lengths`. Each sequence goes through `prepare`.

    `n_columns` is that of a step: 0 for several, and None if the data is to tell.
    """
    sequences = sequences_in(values, n_columns == 1)
    if sequences is None and n_columns is None:
        sequences = _equally_long(name, values, lengths)
    if sequences is None:
        return prepare(values), lengths
    found = np.array([len(sequence) for sequence in sequences])
    if lengths is not None and not np.array_equal(lengths, found):
        raise ValueError(f"{name} is a list of sequences, and lengths does not match theirs")
    # An empty list has neither the others' dtype nor their columns.
    filled = np.flatnonzero(found).tolist() or [0]
    parts = [_part(f"{name}[{s}]", prepare(sequences[s])) for s in filled]
    for s, part in zip(filled, parts, strict=True):
        if part.shape[1:] != parts[0].shape[1:]:
            raise ValueError(
                f"{name}[{s}] has the shape {part.shape}, which does not fit the {parts[0].shape} "
                f"of {name}[{filled[0]}]: each sequence needs a row a step, and the same columns"
            )
    masked = any(map(np.ma.isMaskedArray, parts))
    return (np.ma.concatenate(parts) if masked else np.concatenate(parts)), found
