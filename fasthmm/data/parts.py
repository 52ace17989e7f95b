"""One sequence as a user holds it: an array, a list, a Series or a data frame."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools
from fasthmm.data.columns import is_numbering
from fasthmm.inference import checks


class Part(NamedTuple):
    """Its `values` (n, D) or (n,), of any dtype, and for a narwhals `frame` their `names`."""

    values: Array
    frame: Any = None
    names: tuple[str, ...] | None = None
    #: Whether the columns hold integers, although gaps may have made floats of them.
    integers: bool = False

    def column(self, name: Any, purpose: str) -> Array:
        """Another column of the frame."""
        if self.frame is None or name not in self.frame.columns:
            raise ValueError(f"{purpose}={name!r} names no column of X{_listed(self.frame)}")
        return _values(self.frame.get_column(name))

    def shaped(self, answer: Array, names: Sequence[Any]) -> Any:
        """An answer (n,) or (n, m) as a Series or a frame of this one's library, with its index."""
        if self.frame is None:
            return answer
        import narwhals as nw

        library = nw.get_native_namespace(self.frame)
        if (index := nw.maybe_get_index(self.frame)) is not None:
            if answer.ndim == 1:
                return library.Series(answer, index, name=names[0])
            return library.DataFrame(answer, index, list(names))
        if answer.ndim == 1:
            return nw.new_series(str(names[0]), answer, backend=library).to_native()
        return nw.from_dict(
            dict(zip(map(str, names), answer.T, strict=True)), backend=library
        ).to_native()


def _listed(frame: Any) -> str:
    return "" if frame is None else f", which has {', '.join(map(repr, frame.columns[:20]))}"


def _values(series: Any) -> Array:
    return np.asarray(series.to_numpy())


def as_array(values: Any) -> Array:
    """An array, without turning the NaN or the numbers in a list of strings into text."""
    if isinstance(values, np.ndarray):
        return values if np.ma.isMaskedArray(values) else np.asarray(values)
    checks.refuse_other_containers("X", values)
    if isinstance(values, Mapping) or (isinstance(values, str) and len(values) > 1):
        hint = "a data frame of it" if isinstance(values, Mapping) else "list(X) for its letters"
        raise ValueError(f"X is a {type(values).__name__}; pass {hint}")
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError("X must have equally long rows, or be a list of sequences") from None
    return np.array(values, object) if array.dtype.kind in "SU" else array


def part_of(X: Any, wanted: Sequence[str] | None, others: Sequence[Any]) -> Part:
    """Take a frame's `wanted` columns, or else all but the `others`."""
    if not isinstance(X, np.ndarray | list | tuple):
        import narwhals as nw

        held = nw.from_native(X, allow_series=True, pass_through=True)
        if isinstance(held, nw.Series):
            name = (held.name,) if isinstance(held.name, str) and held.name else None
            return Part(_values(held), held.alias("x").to_frame(), name, held.dtype.is_integer())
        if isinstance(held, nw.LazyFrame):
            raise TypeError("X is a lazy frame; collect it first")
        if isinstance(held, nw.DataFrame):
            return _of_frame(held, wanted, others)
    return Part(as_array(X))


def _of_frame(frame: Any, wanted: Sequence[str] | None, others: Sequence[Any]) -> Part:
    labels = {str(label): label for label in frame.columns if label not in others}
    by_position = wanted is None or (
        set(wanted) != labels.keys() and (is_numbering(list(labels)) or is_numbering(wanted))
    )
    names = tuple(labels if by_position or wanted is None else wanted)
    if absent := [name for name in names if name not in labels]:
        raise ValueError(
            f"the model needs the column {absent[0]!r}, but it is not in X{_listed(frame)}"
        )
    if not names:
        raise ValueError("X has no column of observations")
    columns = [frame.get_column(labels[name]) for name in names]
    for name, column in zip(names, columns, strict=True):
        if column.dtype.is_temporal() or column.dtype.is_nested():
            raise ValueError(
                f"column {name!r} is of type {column.dtype}, which is no observation; drop it"
            )
    integers = all(column.dtype.is_integer() for column in columns)
    return Part(np.column_stack([*map(_values, columns)]), frame, names, integers)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def numbered(values: Array) -> tuple[Array, list[Any], Bools]:
    """Number values by first appearance: the numbers, the distinct values, which are missing."""
    index: dict[Any, int] = {}
    if values.dtype.kind == "M":  # NumPy would give nanoseconds as integers
        values = values.astype("datetime64[us]")
    if values.dtype.kind in "biuf":
        distinct, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        order = np.argsort(firsts)
        found, codes = distinct[order].tolist(), np.argsort(order)[codes]
    else:
        codes = np.fromiter(
            (index.setdefault(v, len(index)) for v in values.ravel().tolist()), np.int64
        )
        found = list(index)
    return codes.reshape(values.shape), found, np.array([*map(_is_missing, found)], bool)


def is_number(value: Any) -> bool:
    """Whether a value is a real number, of Python, NumPy or `decimal`."""
    return isinstance(value, numbers.Number | np.bool_) and not isinstance(value, complex)
