"""Data as people hold it, as one table with the sequences one after another; and the way back."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from fasthmm.arrays import Array, Bools, Ints
from fasthmm.data.observations import Observations
from fasthmm.data.parts import Part, as_array, is_number, numbered, part_of
from fasthmm.data.sequences import Reader, Sequences
from fasthmm.errors import ImpossibleSequenceError
from fasthmm.inference import checks


def _listed(X: Any) -> list[Any] | None:
    """The sequences that `X` lists. Equally long lists of numbers are rows instead."""
    dtype = getattr(X, "dtype", np.dtype(float))
    nested = (
        dtype.hasobject if isinstance(dtype, np.dtype) else str(dtype).lower().startswith("list")
    )
    if nested and len(X.shape) == 1:  # an array or a Series, whose items may be sequences
        X = list(X)
    if (
        not isinstance(X, list | tuple)
        or not X
        or isinstance(X[0], str | bytes)
        or not hasattr(X[0], "__len__")
    ):
        return None
    plain = all(isinstance(item, list | tuple) and len(item) == len(X[0]) for item in X)
    rows = plain and all(is_number(value) or value is None for value in X[0])
    return None if rows else list(X)


class Table:
    """The data of a fit or a query. Errors in its ``with`` block name the place as the user does.

    Attributes
    ----------
    values : ndarray of shape (n, D)
        Numbers, or places in `symbols` if there is text.
    missing : ndarray of shape (n, D), or None
    integers : bool
        Whether the numbers were given as integers.
    booleans : bool
        Whether they were given as booleans.
    """

    def __init__(
        self,
        X: Any,
        lengths: Any = None,
        groups: Any = None,
        states: Any = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        listed, named = _listed(X), [given for given in (groups, states) if isinstance(given, str)]
        first = part_of(listed[0] if listed else X, columns, named)
        self.columns = tuple(columns) if columns else first.names
        self._parts = [first, *(part_of(item, self.columns, named) for item in (listed or [])[1:])]
        self._listed, self.lengths, self.flat = bool(listed), lengths, first.values.ndim < 2
        self._order: Ints | None = None
        self._groups: list[Any] | None = None
        self.symbols: list[Any] | None = None
        values = self._joined() if listed else self._rows(first, "X")
        self.states = None if states is None else self._labels(states)
        if groups is not None:
            values = values[self._grouped(groups, len(values))]
        self.n_columns = values.shape[1]
        self.integers = values.dtype.kind in "iu" or all(part.integers for part in self._parts)
        self.booleans = values.dtype.kind == "b"
        with self:
            self.values, self.missing = self._cleaned(values)

    def _rows(self, part: Part, name: str) -> Array:
        if part.values.ndim > 2 or (not part.values.ndim and not is_number(part.values.item())):
            raise ValueError(
                f"{name} must have a row for each step, not the shape {part.values.shape}; "
                "for several sequences, pass a list of them"
            )
        return part.values if part.values.ndim == 2 else part.values.reshape(-1, 1)

    def _joined(self) -> Array:
        blocks = [self._rows(part, f"X[{s}]") for s, part in enumerate(self._parts)]
        found = [len(block) for block in blocks]
        if self.lengths is not None and not np.array_equal(self.lengths, found):
            raise ValueError("X is a list of sequences, and lengths does not match theirs")
        self.lengths, filled = (
            found,
            {s: block for s, block in enumerate(blocks) if len(block)} or {0: blocks[0]},
        )
        width = next(iter(filled.values())).shape[1]
        for s, block in filled.items():
            if block.shape[1] != width:
                raise ValueError(
                    f"X[{s}] has {block.shape[1]} column(s), but an earlier sequence has {width}"
                )
        join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, blocks)) else np.concatenate
        return join(list(filled.values()))  # type: ignore[no-any-return]

    def _column(self, given: Any, purpose: str) -> Array:
        if isinstance(given, str):
            return np.concatenate([part.column(given, purpose) for part in self._parts])
        parts = _listed(given) if self._listed else None
        return np.ma.concatenate([*map(as_array, parts)]) if parts else as_array(given)

    def _labels(self, states: Any) -> Array:
        """The states that are known, and -1 for those that are missing in any way."""
        labels = np.ma.filled(self._column(states, "states"), -1)
        if labels.dtype.kind in "Ofb":
            codes, found, missing = numbered(labels)
            whole = [-1 if gap else value for value, gap in zip(found, missing, strict=True)]
            if wrong := [value for value in whole if not is_number(value) or value % 1]:
                raise ValueError(f"states holds {wrong[0]!r}, but a state is a number from 0")
            labels = np.array(whole, np.int64)[codes]
        return labels

    def _grouped(self, groups: Any, n_rows: int) -> Any:
        """Bring each group's rows together, in the order in which the groups first appear."""
        if self.lengths is not None:
            raise ValueError("give groups alone, without lengths or a list of sequences")
        codes, self._groups, missing = numbered(self._column(groups, "groups"))
        if codes.shape != (n_rows,):
            raise ValueError(
                f"groups must name one column, or have a value for each of the {n_rows} rows"
            )
        if missing.any():
            raise ValueError(f"the group of row {missing[codes].argmax()} is missing")
        self.lengths = np.bincount(codes)
        if (codes[:-1] <= codes[1:]).all():
            return slice(None)
        self._order = np.argsort(codes, kind="stable")
        if self.states is not None and len(self.states) == n_rows:
            self.states = self.states[self._order]
        return self._order

    def _cleaned(self, given: Array) -> tuple[Array, Bools | None]:
        """Plain numbers, and where they are masked, NaN or None."""
        masked = type(given) is not np.ndarray and np.ma.is_masked(given)
        values, missing = np.asarray(given), np.ma.getmaskarray(given) if masked else None
        gaps = None
        if values.dtype.kind in "OSUT":
            values, gaps = self._from_objects(values)
        elif self.booleans:
            values = values.astype(np.int8)
        elif values.dtype.kind == "f" and values.size and np.isnan(values.min()):
            gaps = np.isnan(values)
        if gaps is not None and gaps.any():
            missing = gaps if missing is None else gaps | missing
        return values, missing

    def _from_objects(self, values: Array) -> tuple[Array, Bools]:
        """One column with any text becomes places in `symbols`; all else must be numbers."""
        codes, found, absent = numbered(values)
        text = np.array([not is_number(value) for value in found], bool) & ~absent
        if text.any() and self.n_columns == 1:
            self.symbols = found
            return codes, absent[codes]
        rule = "beside other columns, only numbers can be modelled"
        checks.refuse_where("X", values, text[codes], rule)
        numbers = np.zeros(len(found))
        numbers[~absent] = present = [found[code] for code in np.flatnonzero(~absent)]
        self.integers = all(isinstance(value, int | np.integer) for value in present)
        self.booleans = all(isinstance(value, bool | np.bool_) for value in present)
        return numbers[codes], absent[codes]

    def _masked(self, values: Array) -> Array:
        return values if self.missing is None else np.ma.array(values, mask=self.missing)

    def _refuse(self, codes: Array, found: list[Any], bad: Any, rule: str) -> None:
        wrong = np.array(bad, bool)[codes] & (True if self.missing is None else ~self.missing)
        if wrong.any():
            row = int(wrong.argmax())
            raise checks.PlacedError("X", (row, 0), f"is {found[codes[row, 0]]!r}; {rule}")

    def numbers(self) -> Array:
        """The values (n, D), masked where they are missing. Text is refused."""
        if self.symbols is not None:
            text = [not is_number(symbol) for symbol in self.symbols]
            self._refuse(self.values, self.symbols, text, "this model takes numbers")
        return self._masked(self.values)

    def refuse_stray_text(self) -> None:
        """Refuse text among what are mostly decimals, which are measurements and no symbols."""
        symbols = self.symbols or []
        decimal = [
            bool(re.fullmatch(r"\s*[-+]?\d*[.,]\d+([eE][-+]?\d+)?\s*", str(s))) for s in symbols
        ]
        if sum(decimal) > max(10, len(symbols) / 2):
            rule = (
                "the others are measurements. Convert them to numbers, with NaN for what is missing"
            )
            self._refuse(
                self.values, symbols, [not re.search(r"\d", str(s)) for s in symbols], rule
            )
            raise ValueError(
                f"{self.column_name(0)} holds numbers as text; convert them to numbers"
            )

    def _numbered(self) -> tuple[Array, list[Any]]:
        if self.n_columns != 1:
            raise ValueError(f"symbols take one column, but X has {self.n_columns}")
        return (
            (self.values, self.symbols) if self.symbols is not None else numbered(self.values)[:2]
        )

    def distinct(self) -> tuple[Any, ...]:
        """The symbols that occur, in order."""
        codes, found = self._numbered()
        seen = [
            found[code]
            for code in np.unique(codes if self.missing is None else codes[~self.missing])
        ]
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in seen)
        return tuple(sorted(whole, key=lambda symbol: (str(type(symbol)), symbol)))

    def codes(self, symbols: Sequence[Any] | None) -> Array:
        """Each value's place (n, 1) among `symbols`, which by default are the integers from 0."""
        if symbols is None and self.values.dtype.kind != "f" and self.missing is None:
            return self.numbers()
        codes, found = self._numbered()
        if symbols is None:
            places = [
                int(v) if is_number(v) and 0 <= v < 2**53 and v % 1 == 0 else -1 for v in found
            ]
        else:
            index = {symbol: place for place, symbol in enumerate(symbols)}
            places = [index.get(value, -1) for value in found]
        self._refuse(codes, found, np.less(places, 0), "the model never saw that symbol")
        coded = np.maximum(np.array(places, np.int64), 0)[codes]
        return self._masked(coded if self.missing is None else coded * ~self.missing)

    def shard(
        self, X: Any, read: Callable[[Any], Observations], n_states: int, sample_weight: Any = None
    ) -> Sequences:
        """The checked sequences, from the coded values `X`."""
        if self._groups is not None:
            sample_weight = self._for_each_group(sample_weight)
        return Reader(read, n_states, 0, self.columns)(X, self.lengths, self.states, sample_weight)

    def _for_each_group(self, weights: Any) -> Any:
        """Weights in a dictionary or a Series are found by their group."""
        keyed = dict(weights.items()) if hasattr(weights, "items") else {}
        absent = [group for group in self._groups or () if group not in keyed]
        if not keyed or (
            absent and [*keyed] == [*range(len(keyed))] and not isinstance(weights, dict)
        ):
            return weights
        if absent:
            raise ValueError(f"sample_weight has no weight for the group {absent[0]!r}")
        return [keyed[group] for group in self._groups or ()]

    # The way back.

    def restored(self, answer: Array) -> Array:
        """Put the rows of `answer` (n, ...), in place, in the order of the user's."""
        if self._order is not None:
            answer[self._order] = answer.copy()
        return answer

    def shaped(self, answer: Array, names: Sequence[Any]) -> Any:
        """An answer for each step, in the data's form: an array, a list, a Series or a frame."""
        if not self._listed:
            return self._parts[0].shaped(self.restored(answer), names)
        blocks = np.split(answer, np.cumsum(self.lengths)[:-1])
        return [part.shaped(block, names) for part, block in zip(self._parts, blocks, strict=True)]

    def by_sequence(self, answers: list[Any]) -> Any:
        """An answer for each sequence: alone, in a list, or in a dictionary by group."""
        if self._groups is not None:
            return dict(zip(self._groups, answers, strict=True))
        return answers[0] if self.lengths is None else answers

    def column_name(self, column: int) -> str:
        """A column, in the user's terms."""
        if self.columns and column < len(self.columns):
            return f"column {self.columns[column]!r}"
        return "X" if self.flat else f"column {column}"

    def row_name(self, step: int) -> str:
        """A row, in the user's terms."""
        if not self._listed and self._groups is None:
            return f"row {step}"
        ends = np.cumsum(self.lengths)
        s = int(ends.searchsorted(step, "right"))
        if self._groups is None:
            return f"row {step - (ends[s] - self.lengths[s])} of sequence {s}"
        return (
            f"row {step if self._order is None else self._order[step]} (group {self._groups[s]!r})"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, checks.PlacedError) and error.name in ("X", "states"):
            row, *rest = error.index
            what = (
                "the state"
                if error.name == "states"
                else self.column_name(rest[0])
                if rest
                else "X"
            )
            complaint = error.complaint.replace("masked", "missing").replace(
                "mask the whole row", "leave out the whole row"
            )
            raise ValueError(f"{what} in {self.row_name(row)} {complaint}") from None
        if isinstance(error, ImpossibleSequenceError) and self._groups is not None:
            step = int(np.sum(self.lengths[: error.sequence])) + error.step
            detail = f"{error.detail}, at {self.row_name(step)}"
            raise ImpossibleSequenceError(error.sequence, error.step, detail) from None
