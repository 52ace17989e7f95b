"""Data as people hold it, as one table with the sequences one after another; and the way back."""

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints
from fasthmm.data.cells import Cells
from fasthmm.data.numbering import numbered
from fasthmm.data.observations import Observations
from fasthmm.data.parts import (
    ANY,
    Part,
    Wanted,
    are_records,
    as_array,
    end_to_end,
    is_number,
    part_of,
)
from fasthmm.data.sequences import Reader, Sequences
from fasthmm.errors import ImpossibleSequenceError
from fasthmm.inference import checks
from fasthmm.inference.scratch import NO_VALUES


def _listed(X: Any, mixed: bool = False) -> list[Any] | None:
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
        or are_records(X)
    ):
        return None
    plain = all(isinstance(item, list | tuple) and len(item) == len(X[0]) for item in X)
    rows = plain and all(
        is_number(value) or value is None or (mixed and isinstance(value, str)) for value in X[0]
    )
    return None if rows else list(X)


def _is_name(given: Any) -> bool:
    return type(given) is int or isinstance(given, str | np.integer)


class Table(Cells):
    """The data of a fit or a query. Errors in its ``with`` block name the place as the user does.

    Attributes
    ----------
    blocks : tuple of Table
        If the columns are mixed, one for each family's. It then has no values of its own.
    before : ndarray of shape (m, D), or None
        The steps that came just before the first sequence, if it goes on from a stream.
    """

    blocks: tuple["Table", ...] = ()
    before: Floats | None = None

    def __init__(
        self,
        X: Any,
        lengths: Any = None,
        groups: Any = None,
        states: Any = None,
        wanted: Wanted = ANY,
    ) -> None:
        listed = _listed(X, bool(wanted.blocks))
        named = [given for given in (groups, states) if _is_name(given)]
        # Most lists can be read as one part, with no work in Python for each sequence.
        whole = end_to_end(listed) if listed and not wanted.by_name else None
        first = part_of(listed[0] if listed else X, wanted, named) if whole is None else Part(whole)
        self.columns = wanted.columns or first.names
        self._listed, self.lengths, self.flat = bool(listed), lengths, first.values.ndim < 2
        self._parts, self._part_for_each = [first], bool(listed) and whole is None
        if listed and self._part_for_each:
            wanted = wanted._replace(columns=self.columns)
            self._parts += [part_of(item, wanted, named) for item in listed[1:]]
        elif listed:
            self._take_lengths([*map(len, listed)])
        self._order: Ints | None = None
        self._groups: list[Any] | None = None
        values = self._joined()
        self.states = None if states is None else self._labels(states)
        if groups is not None:
            self._group(groups, len(values))
        self._take_values(values)
        if wanted.blocks:
            self.blocks = tuple(map(self.only, wanted.blocks))
            self.n_columns = sum(map(len, wanted.blocks))

    @property
    def group_names(self) -> list[Any] | None:
        """The groups, in the order of their sequences, if there are any."""
        return self._groups

    def n_missing(self) -> int:
        """How many observed values are missing."""
        blocks = self.blocks or (self,)
        return sum(int(block.missing.sum()) for block in blocks if block.missing is not None)

    def _rows(self, part: Part, name: str) -> Array:
        if part.values.ndim > 2 or (not part.values.ndim and not is_number(part.values.item())):
            raise ValueError(
                f"{name} must have a row for each step, not the shape {part.values.shape}; "
                "for several sequences, pass a list of them"
            )
        return part.values if part.values.ndim == 2 else part.values.reshape(-1, 1)

    def _take_lengths(self, found: list[int]) -> None:
        if self.lengths is not None and not np.array_equal(self.lengths, found):
            raise ValueError("X is a list of sequences, and lengths does not match theirs")
        self.lengths = np.array(found)

    def _take_values(self, values: Array) -> None:
        self.levels = self._parts[0].levels
        with self:
            self._fill(
                values if self._order is None else values.take(self._order, axis=0),
                all(part.integers for part in self._parts),
                None if self._part_for_each else self._parts[0].symbols,
            )

    def _joined(self) -> Array:
        if not self._part_for_each:
            return self._rows(self._parts[0], "X")
        blocks = [self._rows(part.spelled_out(), f"X[{s}]") for s, part in enumerate(self._parts)]
        self._take_lengths([*map(len, blocks)])
        filled = {s: block for s, block in enumerate(blocks) if len(block)} or {0: blocks[0]}
        width = next(iter(filled.values())).shape[1]
        for s, block in filled.items():
            if block.shape[1] != width:
                raise ValueError(
                    f"X[{s}] has {block.shape[1]} column(s), but an earlier sequence has {width}"
                )
        join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, blocks)) else np.concatenate
        return join(list(filled.values()))  # type: ignore[no-any-return]

    def _column(self, given: Any, purpose: str) -> Array:
        if _is_name(given):
            return np.concatenate([part.column(given, purpose) for part in self._parts])
        parts = _listed(given) if self._listed else None
        return np.ma.concatenate([*map(as_array, parts)]) if parts else as_array(given)

    def _labels(self, states: Any) -> Array:
        """The states that are known, and -1 for those that are missing in any way."""
        labels = np.ma.filled(self._column(states, "states"), -1)
        if labels.dtype.kind in "Ofb":
            codes, found = numbering = numbered(labels)
            whole = [-1 if gap else v for v, gap in zip(found, numbering.absent(), strict=True)]
            if wrong := [value for value in whole if not is_number(value) or value % 1]:
                raise ValueError(f"states holds {wrong[0]!r}, but a state is a number from 0")
            labels = np.array(whole, np.int64)[codes]
        return labels

    def _group(self, groups: Any, n_rows: int) -> None:
        """Bring each group's rows together, in the order in which the groups first appear."""
        if self.lengths is not None:
            raise ValueError("give groups alone, without lengths or a list of sequences")
        codes, self._groups = numbering = (
            self._parts[0].numbered(groups, "groups")
            if _is_name(groups)
            else numbered(as_array(groups))
        )
        if codes.shape != (n_rows,):
            raise ValueError(
                f"groups must name one column, or have a value for each of the {n_rows} rows"
            )
        if (missing := numbering.absent()).any():
            raise ValueError(f"the group of row {missing[codes].argmax()} is missing")
        self.lengths = np.bincount(codes)
        if (codes[:-1] <= codes[1:]).all():
            return
        # A narrow dtype makes the stable sort a radix sort.
        self._order = np.argsort(codes.astype(np.min_scalar_type(len(missing))), kind="stable")
        if self.states is not None and len(self.states) == n_rows:
            self.states = self.states[self._order]

    def only(self, names: Sequence[str]) -> "Table":
        """The same rows, with these columns of the data."""
        table = copy.copy(self)
        table.columns, table.blocks = tuple(names), ()
        table._parts = [part.only(names) for part in self._parts]
        table._take_values(table._joined())
        return table

    def bounds(self) -> Ints:
        """The steps (n_sequences + 1,) at which the sequences begin and end."""
        return checks.sequence_bounds(self.lengths, len(self.values))

    def rows_of_each(self) -> list[slice]:
        """The steps of each sequence."""
        return [*itertools.starmap(slice, itertools.pairwise(self.bounds().tolist()))]

    def covariates(self, names: Sequence[str], needed: Bools | bool = True) -> Floats:
        """These columns (n, C). They may be missing only in rows that are not `needed` (n,)."""
        found = np.empty((len(self.values), len(names)))
        for place, name in enumerate(names):
            with self.only([name]) as column:
                if column.symbols is not None or column.levels is not None:
                    fault = "holds text" if column.levels is None else "is categorical"
                    raise ValueError(
                        f"the covariate {name!r} {fault}; give numbers, or a column of 0 and 1 "
                        "for each level but one"
                    )
                found[:, place] = values = column.floats()[:, 0]
            if (bad := ~np.isfinite(values) & needed).any():
                step = int(bad.argmax())
                fault = "missing" if np.isnan(values[step]) else "infinite"
                raise ValueError(f"the covariate {name!r} is {fault} in {self.row_name(step)}")
        return found

    def entering(self, names: Sequence[str], weights: Floats = NO_VALUES) -> Floats:
        """The `covariates` of the move into each step.

        Those of a first step are not read, nor those of a sequence whose `weights` are 0.
        """
        entered, bounds = np.ones(len(self.values) + 1, bool), self.bounds()
        if not weights.all():
            entered[:-1] = np.repeat(weights > 0, np.diff(bounds))
        entered[bounds[int(self.before is not None) :]] = False
        found = self.covariates(names, entered := entered[:-1])
        # Any row of the data can stand for those.
        found[~entered] = found[entered.argmax()] if entered.any() else 0.0
        return found

    def lagged(self, rows: Floats, lags: int) -> Floats:
        """Each step's `lags` earlier `rows`, latest first: (n, lags D), NaN before a sequence."""
        bounds, n_rows = self.bounds(), len(rows)
        ages = np.arange(n_rows) - np.repeat(bounds[:-1], np.diff(bounds))
        padded = np.vstack([self._before(lags), rows])
        found = np.empty((n_rows, lags, self.n_columns))
        for lag in range(lags):
            found[:, lag] = padded[lags - 1 - lag : lags - 1 - lag + n_rows]
            found[bounds[1] :, lag][ages[bounds[1] :] <= lag] = np.nan
        return found.reshape(n_rows, lags * self.n_columns)

    def _before(self, lags: int) -> Floats:
        if self.before is None:
            return np.full((lags, self.n_columns), np.nan)
        return self.before[len(self.before) - lags :]

    def tails(self, lags: int) -> Floats:
        """Each sequence's last rows (n_sequences, lags, D), with NaN for what is no number."""
        if self.blocks:
            return np.concatenate([block.tails(lags) for block in self.blocks], axis=2)
        bounds = self.bounds()
        found = np.full((len(bounds) - 1, lags, self.n_columns), np.nan)
        if lags and self.symbols is None:
            padded = np.vstack([self._before(lags), self.floats()])
            steps = bounds[1:, np.newaxis] + np.arange(lags)
            own = steps >= bounds[:-1, np.newaxis] + lags
            own[0] = True
            found[own] = padded[steps[own]]
        return found

    def goes_on_from(self, before: Floats) -> None:
        """Say that the steps `before` (lags, D) came just before the first sequence."""
        self.before, first = before, 0
        for block in self.blocks:
            block.before, first = (
                before[:, first : first + block.n_columns],
                first + block.n_columns,
            )

    def shard(
        self,
        X: Any,
        read: Callable[[Any], Observations],
        n_states: int,
        sample_weight: Any = None,
        moves_on: Sequence[str] = (),
    ) -> Sequences:
        """The checked sequences, from the coded values `X`, with the covariates `moves_on`."""
        if self._groups is not None:
            sample_weight = self._for_each_group(sample_weight)
        shard = Reader(read, n_states, 0, self.columns)(X, self.lengths, self.states, sample_weight)
        return (
            shard._replace(covariates=self.entering(moves_on, shard.weights)) if moves_on else shard
        )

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
        blocks = [answer[rows] for rows in self.rows_of_each()]
        if not self._part_for_each:
            return blocks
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

    def sequence_name(self, sequence: int) -> str:
        """A sequence, in the user's terms."""
        if self._groups is not None:
            return f"group {self._groups[sequence]!r}"
        return "X" if self.lengths is None else f"sequence {sequence}"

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
            complaint = error.complaint
            if complaint.startswith("is partly masked"):
                complaint = complaint.replace("masked", "missing").replace("mask ", "leave out ")
            raise ValueError(f"{what} in {self.row_name(row)} {complaint}") from None
        if isinstance(error, ImpossibleSequenceError) and self._groups is not None:
            step = int(np.sum(self.lengths[: error.sequence])) + error.step
            detail = f"{error.detail}, at {self.row_name(step)}"
            raise ImpossibleSequenceError(error.sequence, error.step, detail) from None
