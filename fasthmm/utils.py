"""The array helpers of ``hmmlearn.utils``."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array
from fasthmm.emissions import covariances
from fasthmm.inference import checks

__all__ = ["fill_covars", "log_normalize", "normalize"]


def _refuse_unless_floats(a: Any) -> None:
    if not isinstance(a, np.ndarray) or a.dtype.kind != "f":
        raise TypeError("a is changed in place, so it must be a NumPy array of floats")


def normalize(a: Array, axis: int | None = None) -> None:
    """Scale an array in place, so that it sums to 1. What sums to 0 stays as it is.

    Parameters
    ----------
    a : ndarray of floats
    axis : int, optional
        The axis to sum along. By default the whole array is summed.
    """
    _refuse_unless_floats(a)
    sums = np.add.reduce(a, axis, keepdims=True)
    if np.count_nonzero(sums) < sums.size:
        sums = np.where(sums == 0, 1, sums)
    a /= sums


def log_normalize(a: Array, axis: int | None = None) -> None:
    """Shift logarithms in place, so that their exponentials sum to 1.

    Along an axis of length 1 they become 0, even from -inf. The parameters are `normalize`'s.
    """
    _refuse_unless_floats(a)
    if axis is not None and a.shape[axis] == 1:
        a.fill(0.0)
        return
    # In two steps, so that a large offset costs no digits.
    a -= a.max(axis, keepdims=True, initial=-np.inf)
    with np.errstate(under="ignore"):
        a -= np.log(np.exp(a).sum(axis, keepdims=True))


def fill_covars(
    covars: ArrayLike, covariance_type: str = "full", n_components: int = 1, n_features: int = 1
) -> Array:
    """Expand covariances from their type's own shape to a matrix for each state.

    Parameters
    ----------
    covars : array-like of shape (K, D, D), (K, D), (K,) or (D, D)
    covariance_type : {"full", "diag", "spherical", "tied"}
    n_components : int
        K, which only "tied" needs.
    n_features : int
        D, which only "spherical" needs.

    Returns
    -------
    ndarray of shape (K, D, D)
    """
    covariances.check_type(covariance_type)
    given = checks.real_array("covars", covars)
    if covariance_type == "full":
        return given
    if covariance_type == "spherical":
        given = given.ravel()
        shape = len(given), n_features
    else:
        n_rows, n_columns = checks.parameter("covars", given, (None, None)).shape
        shape = n_components if covariance_type == "tied" else n_rows, n_columns
    return covariances.as_matrices(given, covariance_type, shape).copy()
