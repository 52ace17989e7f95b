"""Array types used in annotations, and the conversion that kernels expect."""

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
