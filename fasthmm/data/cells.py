"""The values of a table: numbers or symbols, some perhaps missing."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Bools, Floats
from fasthmm.data.numbering import Numbering, numbered
from fasthmm.data.parts import is_number
from fasthmm.inference import checks

_TAKES_NUMBERS = "this model takes numbers. Categorical() takes symbols"


class Cells:
    """Values of any dtype, as plain numbers.

    Attributes
    ----------
    values : ndarray of shape (n, D)
        Numbers, or places in `symbols` if there is text.
    missing : ndarray of shape (n, D), or None
    integers : bool
        Whether the numbers were given as integers.
    booleans : bool
        Whether they were given as booleans.
    levels : tuple or None
        For a categorical column, its levels if they have an order, and else ().
    """

    levels: tuple[Any, ...] | None = None

    def _fill(self, values: Array, integers: bool, symbols: list[Any] | None = None) -> None:
        self.symbols = symbols
        self.n_columns = values.shape[1]
        self.integers = values.dtype.kind in "iu" or integers
        self.booleans = values.dtype.kind == "b"
        self.values, self.missing = self._cleaned(values)

    def column_name(self, column: int) -> str:
        """A column, in the user's terms."""
        raise NotImplementedError

    def _cleaned(self, given: Array) -> tuple[Array, Bools | None]:
        """Plain numbers, and where they are masked, NaN or None."""
        masked = type(given) is not np.ndarray and np.ma.is_masked(given)
        values, missing = np.asarray(given), np.ma.getmaskarray(given) if masked else None
        gaps = None
        if self.symbols is not None:
            gaps = Numbering(values, self.symbols).absent()[values]
        elif values.dtype.kind in "OSUT":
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
        codes, found = numbering = numbered(values)
        absent = numbering.absent()
        text = np.array([not is_number(value) for value in found], bool) & ~absent
        if text.any() and self.n_columns == 1:
            self.symbols = found
            return codes, absent[codes]
        rule = (
            "Categorical takes one column, so to model text beside other columns, give a "
            "dictionary from each column to its family"
        )
        checks.refuse_where("X", values, text[codes], rule)
        numbers = np.zeros(len(found))
        numbers[~absent] = present = [found[code] for code in np.flatnonzero(~absent)]
        self.integers = all(isinstance(value, int | np.integer) for value in present)
        self.booleans = all(isinstance(value, bool | np.bool_) for value in present)
        return numbers[codes], absent[codes]

    def _masked(self, values: Array) -> Array:
        return values if self.missing is None else np.ma.array(values, mask=self.missing)

    def _refuse(self, codes: Array, found: list[Any], bad: Any, rule: str) -> None:
        if not np.any(bad):
            return
        wrong = np.array(bad, bool)[codes] & (True if self.missing is None else ~self.missing)
        if wrong.any():
            row = int(wrong.argmax())
            raise checks.PlacedError("X", (row, 0), f"is {found[codes[row, 0]]!r}; {rule}")

    def numbers(self) -> Array:
        """The values (n, D), masked where they are missing. Text is refused."""
        if self.symbols is not None:
            text = [not is_number(symbol) for symbol in self.symbols]
            self._refuse(self.values, self.symbols, text, _TAKES_NUMBERS)
        return self._masked(self.values)

    def floats(self) -> Floats:
        """The `numbers`, with NaN where they are missing."""
        return np.asarray(np.ma.filled(self.numbers().astype(np.float64, copy=False), np.nan))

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
            raise ValueError(f"Categorical takes one column, not {self.n_columns}")
        return numbered(self.values) if self.symbols is None else (self.values, self.symbols)

    def distinct(self) -> tuple[Any, ...]:
        """The symbols that occur, in order."""
        codes, found = self._numbered()
        counts = np.bincount(codes.ravel() if self.missing is None else codes[~self.missing])
        seen = [found[code] for code in np.flatnonzero(counts)]
        whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in seen)
        ranks = {level: rank for rank, level in enumerate(self.levels or ())}
        return tuple(sorted(whole, key=lambda v: (ranks.get(v, len(ranks)), str(type(v)), v)))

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
