"""One sequence as a user holds it: an array, a list, a Series or a data frame."""

import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.data.columns import is_numbering, row_labels
from fasthmm.data.numbering import Numbering, numbered, of_text
from fasthmm.inference import checks


class Wanted(NamedTuple):
    """The columns that a model reads: its observations, if they have names, and its covariates."""

    columns: tuple[str, ...] | None = None
    covariates: tuple[str, ...] = ()
    #: If the columns are mixed, those of each family.
    blocks: tuple[tuple[str, ...], ...] = ()

    @property
    def by_name(self) -> bool:
        """Whether columns must be told apart, so that even an array's need names."""
        return bool(self.covariates or self.blocks)


ANY = Wanted()
_NOTHING = np.empty((0, 0))


class Part(NamedTuple):
    """Its `values` (n, D) or (n,), of any dtype, and for a narwhals `frame` their `names`."""

    values: Array
    frame: Any = None
    names: tuple[str, ...] | None = None
    #: Whether the columns hold integers, although gaps may have made floats of them.
    integers: bool = False
    #: Without a frame, every column by its name, if the model tells them apart.
    named: Mapping[str, Array] | None = None
    #: If a frame's library has numbered one column of text, `values` are places in this.
    symbols: list[Any] | None = None
    #: If it is one categorical column, its levels where they have an order, and else ().
    levels: tuple[Any, ...] | None = None

    def spelled_out(self) -> "Part":
        """The part with its `symbols` in place of their numbers."""
        if self.symbols is None:
            return self
        return self._replace(values=np.array(self.symbols, object)[self.values], symbols=None)

    def labels(self) -> dict[str, Any]:
        """The label of every column there is, by its name."""
        found = self.named or () if self.frame is None else self.frame.columns
        return {str(label): label for label in found}

    def column(self, name: Any, purpose: str) -> Array:
        """Another column of the data."""
        label = self._label(name, purpose)
        return self.named[label] if self.named else _values(self.frame.get_column(label))

    def numbered(self, name: Any, purpose: str) -> Numbering:
        """That `column`, numbered."""
        label = self._label(name, purpose)
        text = None if self.named else of_text(self.frame.get_column(label))
        return text or numbered(self.column(name, purpose))

    def _label(self, name: Any, purpose: str) -> Any:
        if str(name) not in (labels := self.labels()):
            raise ValueError(f"{purpose}={name!r} names no column of X{self._listing()}")
        return labels[str(name)]

    def only(self, names: Sequence[str]) -> "Part":
        """The part whose values are these columns."""
        labels = self.labels()
        if absent := [name for name in names if name not in labels]:
            raise ValueError(
                f"the model needs the column {absent[0]!r}, but it is not in X{self._listing()}"
            )
        if not names:
            n_rows = len(next(iter(self.named.values())) if self.named else self.frame)
            return Part(np.empty((n_rows, 0)), self.frame, (), named=self.named)
        if self.named:
            arrays, integers = [self.named[name] for name in names], False
        else:
            series = [self.frame.get_column(labels[name]) for name in names]
            for name, column in zip(names, series, strict=True):
                if column.dtype.is_temporal() or column.dtype.is_nested():
                    raise ValueError(
                        f"column {name!r} is of type {column.dtype}; drop it, or make numbers of it"
                    )
            if len(series) == 1:
                part = _of_series(series[0], self.frame, tuple(names))
                return part._replace(values=part.values[:, np.newaxis])
            arrays, integers = [*map(_values, series)], all(s.dtype.is_integer() for s in series)
        stack: Any = (
            np.ma.column_stack if any(map(np.ma.isMaskedArray, arrays)) else np.column_stack
        )
        return Part(stack(arrays), self.frame, tuple(names), integers, self.named)

    def _listing(self) -> str:
        shown = [*self.labels().values()][:20]
        return f", which has {', '.join(map(repr, shown))}" if shown else ""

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


def _values(series: Any) -> Array:
    return np.asarray(series.to_numpy())


def _of_series(series: Any, frame: Any, names: tuple[str, ...] | None) -> Part:
    import narwhals as nw

    dtype, text = series.dtype, of_text(series)
    is_factor = isinstance(dtype, nw.Categorical | nw.Enum)
    levels = tuple(getattr(dtype, "categories", ())) if is_factor else None
    values, symbols = text or (_values(series), None)
    return Part(values, frame, names, dtype.is_integer(), None, symbols, levels)


def are_records(X: Any) -> bool:
    """Whether `X` lists rows, each a mapping from columns to values."""
    is_listed = isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)
    return bool(is_listed) and all(
        isinstance(row, Mapping) and not any(map(np.ndim, row.values())) for row in (X[0], X[-1])
    )


def _is_row(X: Any, wanted: Wanted) -> bool:
    """Whether `X` is a Series or a named tuple whose labels are columns, and not steps."""
    if (labels := row_labels(X)) is None:
        return False
    names = {*(wanted.columns or ()), *wanted.covariates}
    one_by_number = wanted.columns is not None and len(names) == 1 and min(names).isdecimal()
    return not one_by_number and not names.isdisjoint(map(str, labels))


def as_array(values: Any) -> Array:
    """An array, without turning the NaN or the numbers in a list of strings into text."""
    if isinstance(values, np.ndarray):
        return values if np.ma.isMaskedArray(values) else np.asarray(values)
    checks.refuse_other_containers("X", values)
    if isinstance(values, Mapping) or (isinstance(values, str) and len(values) > 1):
        hint = "a data frame of it" if isinstance(values, Mapping) else "list(X) for its letters"
        raise ValueError(f"X is a {type(values).__name__}; pass {hint}")
    if (
        type(values) is list
        and values
        and type(values[0]) is str
        and len(set(map(type, values))) == 1
    ):
        return np.array(values, object)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError("X must have equally long rows, or be a list of sequences") from None
    return np.array(values, object) if array.dtype.kind in "SU" else array


def end_to_end(sequences: list[Any]) -> Array | None:
    """Plain arrays, or lists, as one array. None for any others, and for those that do not fit."""
    kinds = set(map(type, sequences))
    try:
        if kinds == {list} and not are_records(sequences[0]):
            whole = as_array([*itertools.chain.from_iterable(sequences)])
        elif kinds == {np.ndarray}:
            # An empty one need have neither the others' dtype nor their columns.
            whole = np.concatenate([*filter(len, sequences)])
        else:
            return None
    except (TypeError, ValueError):
        return None
    return whole if whole.ndim <= 2 else None


def part_of(X: Any, wanted: Wanted, others: Sequence[Any]) -> Part:
    """Take the `wanted` observations, or else all columns but the covariates and the `others`."""
    if wanted.by_name and _is_row(X, wanted):
        X = [dict(zip(row_labels(X), X, strict=True))]
    if are_records(X):
        keys = dict.fromkeys(itertools.chain.from_iterable(X))
        columns = {str(key): as_array([row.get(key) for row in X]) for key in keys}
        return _observed(Part(_NOTHING, named=columns), wanted, others)
    if not isinstance(X, np.ndarray | list | tuple):
        import narwhals as nw

        held = nw.from_native(X, allow_series=True, pass_through=True)
        if isinstance(held, nw.Series):
            name = (held.name,) if isinstance(held.name, str) and held.name else None
            if not wanted.by_name:
                return _of_series(held, held.alias("x").to_frame(), name)
            held = held.alias((name or wanted.columns or wanted.covariates)[0]).to_frame()
        if isinstance(held, nw.LazyFrame):
            raise TypeError("X is a lazy frame; collect it first")
        if isinstance(held, nw.DataFrame):
            return _observed(Part(_NOTHING, held), wanted, others)
    if wanted.by_name:
        return _observed(Part(_NOTHING, named=_named(X, wanted)), wanted, others)
    return Part(as_array(X))


def _named(X: Any, wanted: Wanted) -> dict[str, Array]:
    """A mapping's columns; or an array's, which go by number or else in the model's order."""
    if isinstance(X, Mapping):
        columns = {str(name): np.atleast_1d(as_array(values)) for name, values in X.items()}
        if len({values.shape for values in columns.values()}) != 1:
            raise ValueError("the columns must be equally long")
        return columns
    array, names = as_array(X), [*(wanted.columns or ()), *wanted.covariates]
    if array.ndim > 2:
        raise ValueError(f"X must have a row for each step, not the shape {array.shape}")
    array = array if array.ndim == 2 else array.reshape(-1, 1)
    only_covariates = wanted.columns == () and len(names) == array.shape[1]
    if all(map(str.isdecimal, names)) and not only_covariates:
        names = [*map(str, range(array.shape[1]))]
    elif wanted.columns is None or len(names) != array.shape[1]:
        order = f"an array of {', '.join(map(repr, names))} in that order"
        raise ValueError(
            f"the model needs the column {names[-1]!r}, but X is an array of {array.shape[1]} "
            f"column(s); pass a data frame, or "
            + ("give the columns by number" if wanted.columns is None else order)
        )
    return dict(zip(names, array.T, strict=True))


def _observed(whole: Part, wanted: Wanted, others: Sequence[Any]) -> Part:
    if wanted.blocks or wanted.columns == ():
        return whole.only(())
    apart = {*map(str, others), *wanted.covariates}
    found, names = [name for name in whole.labels() if name not in apart], wanted.columns
    if names is None or (
        not wanted.by_name
        and set(names) != set(found)
        and (is_numbering(found) or is_numbering(names))
    ):
        names = tuple(found)
    if not names:
        raise ValueError("X has no column of observations")
    return whole.only(names)


def is_number(value: Any) -> bool:
    """Whether a value is a real number, of Python, NumPy or `decimal`."""
    return isinstance(value, numbers.Number | np.bool_) and not isinstance(value, complex)


def side_by_side(columns: Sequence[Array]) -> Array:
    """Stack columns along a last axis, as objects if some hold text and others numbers."""
    mixed = len({column.dtype.kind in "biuf" for column in columns}) > 1
    return np.stack([column.astype(object) if mixed else column for column in columns], axis=-1)


def with_columns(frame: Any, names: Sequence[str], columns: Sequence[Array]) -> Any:
    """A data frame with these `columns` (n,) added; for anything else, they alone, as (n, D)."""
    if not hasattr(frame, "columns"):
        return side_by_side(columns)
    import narwhals as nw

    held = nw.from_native(frame, eager_only=True)
    library = nw.get_native_namespace(held)
    added = [
        nw.new_series(name, column.tolist() if column.dtype.hasobject else column, backend=library)
        for name, column in zip(names, columns, strict=True)
    ]
    return held.with_columns(*added).to_native()
