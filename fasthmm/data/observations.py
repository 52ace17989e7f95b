"""Observations as users give them, checked but not copied."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, frozen
from fasthmm.inference import checks
from fasthmm.kernels.densities.scans import MAX_COUNT, all_counts, all_finite

_MASK_HINT = "to treat it as missing, pass numpy.ma.masked_invalid(X)"


class Observations(NamedTuple):
    """`values` (n, D) in the dtype they came in, and which of them are `missing`, if any are."""

    values: Array
    missing: Bools | None = None

    def floats(self, rows: slice) -> Floats:
        """These rows as float64, with NaN where a value is missing."""
        if self.missing is None:
            return frozen(self.values[rows], np.float64)
        return frozen(np.where(self.missing[rows], np.nan, self.values[rows]), np.float64)

    def take(self, rows: Any) -> "Observations":
        """Only these rows."""
        return Observations(self.values[rows], None if self.missing is None else self.missing[rows])

    def array(self) -> Array:
        """The values, masked if any is missing."""
        return self.values if self.missing is None else np.ma.array(self.values, mask=self.missing)

    def whole_steps(self, family: str) -> "Observations":
        """Refuse a row that is partly missing."""
        if self.missing is not None:
            partial = self.missing.any(axis=1) & ~self.missing.all(axis=1)
            if partial.any():
                row = int(partial.argmax())
                rule = f"{family} cannot leave out single features; mask the whole row"
                complaint = f"is partly masked, but {rule}"
                raise checks.PlacedError("X", (row,), complaint, f"row {row} of X")
        return self

    def _checked(
        self, passes: Callable[[Floats], bool], refuse: Callable[[Array], tuple[Bools, str]]
    ) -> "Observations":
        for rows in checks.row_blocks(self.values):
            block = self.values[rows]
            if self.missing is not None:
                block = np.where(self.missing[rows], 0, block)
            if not passes(frozen(block, np.float64)):
                checks.refuse_where("X", block, np.isnan(block), _MASK_HINT, rows.start)
                checks.refuse_where("X", block, *refuse(block), rows.start)
        return self


def _rows(X: Any) -> Observations:
    if isinstance(X, (list, tuple)) and any(map(np.ma.isMaskedArray, X)):
        # NumPy would drop the masks of the rows.
        X = np.ma.stack(X)
    values = checks.real_array("X", X)
    if values.ndim < 2:
        values = values.reshape(-1, 1)
    if values.ndim > 2 or not values.shape[1]:
        raise ValueError(
            f"X must have the shape (n_steps, n_features), not {values.shape}; to pass several "
            "sequences, concatenate them and give their lengths"
        )
    if type(X) is not np.ndarray and np.ma.isMaskedArray(X) and np.ma.is_masked(X):
        return Observations(values, np.ma.getmaskarray(X).reshape(values.shape))
    return Observations(values)


def read_reals(X: Any) -> Observations:
    """Check that `X` holds finite numbers."""
    return _rows(X)._checked(all_finite, lambda x: (np.isinf(x), "observations must be finite"))


def read_counts(X: Any) -> Observations:
    """Check that `X` holds whole numbers that are not negative."""
    rule = "a count must be a whole number from 0 to 2**53"
    return _rows(X)._checked(
        all_counts, lambda x: ((x < 0) | (x > MAX_COUNT) | (x != np.floor(x)), rule)
    )


def read_symbols(X: Any) -> Observations:
    """Check that `X` is one column of integers. Their range is checked against a model."""
    data = _rows(X)
    if data.values.shape[1] != 1:
        raise ValueError(
            f"X must be one column of symbols, not a matrix of shape {data.values.shape}; to pass "
            "several sequences, concatenate them and give their lengths"
        )
    if data.values.dtype.kind == "f":
        if data.missing is not None:
            # Masking NaN, as the error for a bare one advises, leaves floats behind.
            whole = read_counts(X).array().filled(0)  # type: ignore[attr-defined]
            return Observations(whole.astype(np.int64), data.missing)
        checks.integer_vector("X", read_reals(X).values)
    return data
