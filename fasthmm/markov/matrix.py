"""Check a transition matrix, and treat dense and sparse ones alike."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fasthmm.arrays import Floats, Ints, check_sparse

# A float64 ndarray, or a CSR array with no stored zero.
Matrix: TypeAlias = Any

_ROUNDING = 1e-14
_SLACK = 1e-5 + 1e-8  # that of numpy.isclose


class RowError(ValueError):
    """One row of a transition matrix is not a distribution."""

    row: int


def dense(matrix: Matrix) -> Floats:
    """Return the matrix as an ndarray, which may share its memory."""
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def compressed(matrix: Matrix) -> Matrix:
    """Return the matrix as a CSR array, which may share its memory."""
    if sparse.issparse(matrix):
        return matrix
    # SciPy's own conversion goes through coordinates, and takes several times as long.
    linked = matrix != 0
    columns = np.broadcast_to(np.arange(len(matrix), dtype=np.int32), matrix.shape)[linked]
    rows = np.append(0, np.cumsum(np.count_nonzero(linked, axis=1)))
    index = np.int32 if rows[-1] < 2**31 else np.int64
    return sparse.csr_array((matrix[linked], columns, rows.astype(index)), matrix.shape)


def block(matrix: Matrix, rows: Ints, columns: Ints) -> Matrix:
    """Copy the given rows and columns."""
    return matrix[rows][:, columns] if sparse.issparse(matrix) else matrix[np.ix_(rows, columns)]


def near_one(sums: Floats | float) -> Any:
    """Tell which sums pass for 1, with the slack that the estimators allow."""
    return np.abs(sums - 1) <= _SLACK


def square_matrix(values: Any) -> Matrix:
    """Copy array-like or sparse input into a square float64 `Matrix`."""
    if not sparse.issparse(values):
        _refuse_ragged(values)
        values = np.ma.filled(values, np.nan) if np.ma.isMA(values) else np.asarray(values)
    if values.dtype.kind == "c":
        raise ValueError("the transition matrix must be real, not complex")
    if values.ndim != 2 or values.shape[0] != values.shape[1] or not values.shape[0]:
        raise ValueError(
            f"the transition matrix must be square and not empty; its shape is {values.shape}"
        )
    if not sparse.issparse(values):
        try:
            return np.array(values, dtype=np.float64, order="C")
        except TypeError as error:
            raise ValueError(
                f"the transition matrix has an entry that is missing or no number: {error}"
            ) from None
    check_sparse("the transition matrix", values)
    matrix = sparse.csr_array(values, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _refuse_ragged(values: Any) -> None:
    if isinstance(values, list | tuple) and len({np.size(row) for row in values}) > 1:
        row = next(i for i, row in enumerate(values) if np.size(row) != len(values))
        raise ValueError(
            f"the transition matrix must be square: it has {len(values)} rows, "
            f"but row {row} has length {np.size(values[row])}"
        )


def check_rows(matrix: Matrix, names: Sequence[Hashable]) -> None:
    """Refuse a matrix whose rows are not distributions, and name the first fault."""
    entries = matrix.data if sparse.issparse(matrix) else matrix
    if entries.size and not (entries.min() >= 0 and entries.max() < np.inf):
        cells = sparse.coo_array(matrix)
        bad = np.argmin((cells.data >= 0) & (cells.data < np.inf))
        row, column = int(cells.row[bad]), int(cells.col[bad])
        raise _row_error(
            row,
            f"row {names[row]!r}, column {names[column]!r} of the transition matrix is "
            f"{cells.data[bad]}; a probability must be finite and not negative",
        )
    sums = matrix.sum(axis=1)
    if not near_one(sums).all():
        row = int(np.argmin(near_one(sums)))
        message = f"row {names[row]!r} of the transition matrix sums to {sums[row]:.10g}, not 1"
        if near_one(matrix.sum(axis=0)).all():
            message += "; the columns sum to 1 instead, so transpose it"
        elif sums[row] > 1 and (entries == np.floor(entries)).all():
            message += "; if these are counts, divide each row by its sum"
        elif near_one(sums.sum()):
            message += "; the whole table sums to 1 instead, so divide each row by its sum"
        elif abs(sums[row] - 1) < 0.025:
            message += "; if its entries were rounded, give more digits or fractions"
        raise _row_error(row, message)


def _row_error(row: int, message: str) -> RowError:
    error = RowError(message)
    error.row = row
    return error


def normalise_rows(matrix: Matrix) -> None:
    """Divide, in place, each row whose sum is neither 0 nor 1 up to rounding by that sum."""
    sums = matrix.sum(axis=1)
    divisors = np.where((sums == 0) | (abs(sums - 1) < _ROUNDING), 1, sums)
    if sparse.issparse(matrix):
        matrix.data /= np.repeat(divisors, np.diff(matrix.indptr))
    else:
        matrix /= divisors[:, None]
