"""Array types used in annotations, and what compiled loops expect of an array."""

import math
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def frozen(array: Any, dtype: DTypeLike) -> Array:
    """Return a read-only, C-contiguous view, copying only to convert.

    Numba compiles again for every dtype, layout and write flag, so callers' arrays pass here first.
    """
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def sealed(array: Array) -> Array:
    """Return a copy that nobody can write to, because its memory is a `bytes` object."""
    return np.ndarray(array.shape, array.dtype, array.tobytes())


def unflattened(values: Floats, like: dict[str, Any]) -> dict[str, Floats]:
    """Cut a vector into views with the names and shapes of the arrays `like`."""
    parts, end = {}, 0
    for name, array in like.items():
        parts[name], end = values[end : end + array.size].reshape(array.shape), end + array.size
    return parts


def is_sparse(matrix: object) -> bool:
    """Whether `matrix` is a SciPy sparse one, without the cost of importing SciPy to ask."""
    if type(matrix) is np.ndarray or "scipy.sparse" not in sys.modules:
        return False
    return bool(sys.modules["scipy.sparse"].issparse(matrix))


def n_zeros(values: Any) -> int:
    """How many entries of an array, or of a well-formed sparse matrix, are 0."""
    filled = values.count_nonzero() if is_sparse(values) else np.count_nonzero(values)
    return math.prod(np.shape(values)) - int(filled)


def check_sparse(name: str, matrix: Any) -> None:
    """Refuse a SciPy sparse matrix whose index arrays point outside it.

    SciPy's compiled loops trust them, and its ``check_format`` passes any with no stored entry.
    """
    if matrix.ndim != 2:
        raise ValueError(f"{name} must have two dimensions, not the shape {matrix.shape}")
    if not _well_formed(matrix):
        raise ValueError(
            f"{name} is a malformed sparse matrix: its indices do not fit its shape and its entries"
        )


def _well_formed(matrix: Any) -> bool:
    height, width = matrix.shape
    if matrix.format == "dok":  # it checks each key as it is set
        return True
    data = matrix.data
    if matrix.format == "dia":
        return bool(data.ndim == 2 and matrix.offsets.shape == data.shape[:1])
    if matrix.format == "lil":
        sizes = [*map(len, matrix.rows)]
        fits = len(sizes) == height and sizes == [*map(len, data)]
        return fits and all(0 <= column < width for row in matrix.rows for column in row)
    if data.ndim != (3 if matrix.format == "bsr" else 1):
        return False
    if matrix.format == "coo":
        return _indexes(matrix.row, len(data), height) and _indexes(matrix.col, len(data), width)
    if matrix.format == "bsr":
        height, width = height // max(data.shape[1], 1), width // max(data.shape[2], 1)
    elif matrix.format == "csc":
        height, width = width, height
    starts = matrix.indptr
    return (
        _indexes(starts, height + 1, len(data) + 1)
        and bool(starts[0] == 0 and (starts[:-1] <= starts[1:]).all())
        and _indexes(matrix.indices[: starts[-1]], starts[-1], width)
    )


def _indexes(indices: Array, count: int, end: int) -> bool:
    """Whether `indices` is a vector of `count` integers in ``range(end)``."""
    if indices.dtype.kind not in "iu" or indices.shape != (count,):
        return False
    return not count or bool(indices.min() >= 0 and indices.max() < end)
