"""Turn a table's numbers into probabilities: they may be counts, be rounded, or have totals."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.markov.cells import Row, count, decimal_places, entry, thousands_mark
from fasthmm.markov.matrix import near_one

_TOTAL = re.compile(
    r"(?:(?:grand|row|col|column)[ _.]?)?(?:totals?|sums?|margins?)|all|overall|[σ∑]|total général"
    r"|totale|totaal|totalt|summe|summa|somme|somma|suma|soma|(?:ins)?gesamt\w*|итого|всего|合計|合计",
    re.IGNORECASE,
)
# With fewer decimal places than this, a slip such as 0.5 + 0.6 would pass for rounding.
_FEWEST_PLACES = 2


def names_a_total(name: str) -> bool:
    """Tell whether a heading is one that people and programs put on totals."""
    return bool(_TOTAL.fullmatch(name.rstrip(":")))


@dataclass(frozen=True)
class Tally:
    """The numbers of a table, with their places in the file.

    Attributes
    ----------
    values, cells : ndarray of shape (n_rows, n_columns)
        The numbers, and their text.
    lines : list of int
        Each row's line.
    header, side : list of str, or None
        The names of the columns and of the rows.
    """

    values: Floats
    cells: Array
    lines: list[int]
    header: list[str] | None
    side: list[str] | None

    @classmethod
    def read(
        cls, table: list[Row], header: list[str] | None, side: list[str] | None, delimiter: str
    ) -> Self:
        """Read the cells of `table` that are not names."""
        body, first = table[1:] if header else table, 1 if side else 0
        values = [
            [entry(cell, line, column) for column, cell in enumerate(cells[first:], first + 1)]
            for line, cells in body
        ]
        text = np.array([cells[first:] for _, cells in body], dtype=object)
        tally = cls(np.array(values), text, [line for line, _ in body], header, side)
        return tally._with_thousands("." if delimiter == ";" else ",")

    def _with_thousands(self, usual_mark: str) -> Self:
        """Read 1,234 as a count where the other entries are counts, and 1.000 cannot be just 1."""
        if self.values.max(initial=0) <= 1 and near_one(self.values.sum(axis=1)).all():
            return self
        if any(count(cell) is None for cell in self.cells.flat):
            return self
        if any(decimal_places(cell) and not thousands_mark(cell) for cell in self.cells.flat):
            return self
        counts = np.vectorize(count, otypes=[float])(self.cells)
        for row, column in np.argwhere(counts != self.values):
            cell = self.cells[row, column]
            if thousands_mark(cell) != usual_mark:
                raise ValueError(
                    f"line {self.lines[row]}: {cell!r} may have a decimal mark or a thousands "
                    "separator; write counts as plain whole numbers"
                )
        return replace(self, values=counts)

    @property
    def holds_counts(self) -> bool:
        """Whether all entries are whole numbers, and none is a percentage or a fraction."""
        whole = (self.values == np.floor(self.values)).all()
        return bool(whole) and all(count(cell) is not None for cell in self.cells.flat)

    def _slack(self, whole: int) -> Floats:
        """Return how far rounding may have moved each entry, in rows that sum to 1 or to 100."""
        fewest_places = _FEWEST_PLACES if whole == 1 else 0
        places = np.vectorize(decimal_places, otypes=[float])(self.cells)
        # Spreadsheets drop final zeros, so 0.5 is as exact as the longest entry beside it.
        longest = np.fmax.reduce(places, axis=1, keepdims=True, initial=fewest_places)
        places = np.where(places < max(fewest_places, 1), longest, places)
        return np.asarray(np.nan_to_num(0.5 * 10.0**-places))

    def without_totals(self) -> Self:
        """Check the row and the column of totals, where there are any, and drop them."""
        height, width = self.values.shape
        if min(height, width) < 2 or (height == width and near_one(self.values.sum(axis=1)).all()):
            return self
        # A spreadsheet's own total may follow, and then counts the first one too.
        if self.side and all(map(names_a_total, self.side[-2:])) and height > 2:
            return self._without(height - 1, None).without_totals()
        whole = 100 if np.allclose(self.values[:-1, -1], 100, atol=0.5) else 1
        exact = self.holds_counts and whole == 1
        slack = np.zeros(self.values.shape) if exact else self._slack(whole)
        sums_row, sums_column = _sums(self.values.T, slack.T), _sums(self.values, slack)
        row, column = self._totals(sums_column[-1].all(), sums_row[-1].all())
        if row is not None and column is not None and not self.cells[row, column]:
            sums_row[column, row] = sums_column[row, column] = True
        if column is not None and not sums_row[column].all():
            wrong = int(np.argmin(sums_row[column]))
            raise self._wrong_total(wrong, column, self.values[wrong].sum(), "row")
        # Under rows that sum to 1, pandas puts each column's share of all moves.
        shares = self._sum_to(whole, slack, skipped=column).all()
        if row is not None and not shares and not sums_column[row].all():
            wrong = int(np.argmin(sums_column[row]))
            raise self._wrong_total(row, wrong, self.values[:, wrong].sum(), "column")
        return self._without(row, column)

    def _totals(self, last_row_sums: bool, last_column_sums: bool) -> tuple[int | None, int | None]:
        """Find the row and the column of totals: by name, or as sums that no state accounts for."""
        row, column = _named_total(self.side), _named_total(self.header)
        height, width = self.values.shape
        spare_column = width > height - (row is not None)
        spare_row = height > width - (column is not None)
        if self.header and self.side:
            spare_column &= self.header[-1] not in self.side
            spare_row &= self.side[-1] not in self.header
        if column is None and last_column_sums and spare_column:
            column = width - 1
            self._refuse_if_a_state(self.header, "column holds")
        if row is None and last_row_sums and spare_row:
            row = height - 1
            self._refuse_if_a_state(self.side, "row holds")
        if row is None and column is None and last_row_sums and last_column_sums and height > 2:
            if self.holds_counts and not near_one(self.values[:-1, -1]).all():
                raise self._unnamed_totals("row and column hold")
            return height - 1, width - 1
        unnamed_row = not self.side and row is None and column is not None and height > 2
        if unnamed_row and last_row_sums and self.holds_counts:
            raise self._unnamed_totals("row holds")
        return row, column

    def _refuse_if_a_state(self, names: list[str] | None, subject: str) -> None:
        """Counts of a state that was only entered, or only left, may match the sums by chance."""
        if self.header and self.side and names and names[-1] and self.holds_counts:
            raise self._unnamed_totals(subject)

    def _unnamed_totals(self, subject: str) -> ValueError:
        return ValueError(
            f"the last {subject} the sums of the others; name totals 'Total' or delete them, "
            "or if this is a state, put it first"
        )

    def _wrong_total(self, row: int, column: int, with_total: float, kind: str) -> ValueError:
        return ValueError(
            f"line {self.lines[row]}: the total {self.cells[row, column]!r} is not the sum of its "
            f"{kind}, {with_total - self.values[row, column]:.10g}; correct or delete the totals, "
            "or rename them if they are a state"
        )

    def _without(self, row: int | None, column: int | None) -> Self:
        rows = [i for i in range(len(self.values)) if i != row]
        columns = [j for j in range(len(self.values.T)) if j != column]
        return replace(
            self,
            values=self.values[np.ix_(rows, columns)],
            cells=self.cells[np.ix_(rows, columns)],
            lines=[self.lines[i] for i in rows],
            header=self.header and [self.header[j] for j in columns],
            side=self.side and [self.side[i] for i in rows],
        )

    def _sum_to(self, whole: float, slack: Floats, skipped: int | None = None) -> Array:
        """Tell which rows may have summed to `whole` before they were rounded."""
        kept = np.arange(len(self.values.T)) != skipped
        values, slack = self.values[:, kept], slack[:, kept]
        excess = values.sum(axis=1) - whole
        # A zero cannot have been rounded up, and many errors do not all point one way.
        slack = np.where((values == 0) & (excess > 0)[:, None], 0, slack)
        room = np.minimum(slack.sum(axis=1), 3 * np.linalg.norm(slack, axis=1))
        return np.asarray(abs(excess) <= room + 1e-5 * whole)

    def probabilities(self) -> Floats:
        """Divide counts and rounded rows by their sums. Other rows stay, to be refused."""
        sums = self.values.sum(axis=1)
        if near_one(sums).all() or not (np.isfinite(sums).all() and self.values.min() >= 0):
            return self.values
        for whole in 1, 100:
            if near_one(self.values.sum(axis=0) / whole).all() and not near_one(sums / whole).all():
                return self.values / whole
        if self.holds_counts:
            if not sums.all():
                raise ValueError(
                    f"line {self.lines[int(np.argmin(sums))]}: the row sums to 0, so its state was "
                    "never left; if it is absorbing, put 1 in its own column"
                )
            return np.asarray(self.values / sums[:, None])
        rounded = self._sum_to(1, self._slack(1))
        if not rounded.any():
            rounded = self._sum_to(100, self._slack(100))
        return np.asarray(self.values / np.where(rounded & (sums > 0), sums, 1)[:, None])


def _sums(values: Floats, slack: Floats) -> Array:
    """Tell which entries are the sum of the others in their column, up to rounding."""
    with np.errstate(invalid="ignore"):
        gaps = abs(values.sum(axis=0) - 2 * values)
    return np.asarray(gaps <= slack.sum(axis=0) + 1e-14 * abs(values))


def _named_total(names: list[str] | None) -> int | None:
    """Find the totals by their name, last or else first."""
    if not names:
        return None
    return next((i for i in (len(names) - 1, 0) if names_a_total(names[i])), None)
