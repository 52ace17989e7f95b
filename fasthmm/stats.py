"""The density of ``hmmlearn.stats``, on the Gaussian family's kernels."""

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Floats
from fasthmm.emissions import Gaussian, covariances
from fasthmm.hmm.gaussian import RIDGE
from fasthmm.inference import checks

__all__ = ["log_multivariate_normal_density"]


def log_multivariate_normal_density(
    X: ArrayLike, means: ArrayLike, covars: ArrayLike, covariance_type: str = "diag"
) -> Floats:
    """Compute the log-density of each row under each of K normal distributions.

    Parameters
    ----------
    X : array-like of shape (n, D)
    means : array-like of shape (K, D)
    covars : array-like of shape (K, D), (K,), (K, D, D) or (D, D)
        As in hmmlearn, a variance of 0 counts as the smallest normal float, and a singular matrix
        gets 1e-7 on its diagonal.
    covariance_type : {"diag", "spherical", "full", "tied"}

    Returns
    -------
    ndarray of shape (n, K)
    """
    covariances.check_type(covariance_type)
    means = checks.parameter("means", means, (None, None))
    given = checks.real_array("covars", covars)
    if covariance_type == "spherical" and given.ndim == 2:
        # hmmlearn stores such variances once for each feature.
        covariance_type = "diag"
    if covariance_type == "diag":
        given = np.broadcast_to(checks.prior("covars", given, means.shape), means.shape)
    given = checks.parameter(
        "covars", given, covariances.compact_shape(covariance_type, means.shape)
    )
    if covariances.has_matrices(covariance_type):
        singular = covariances.collapsed(given, True)[..., np.newaxis, np.newaxis]
        given = given + singular * RIDGE * np.eye(means.shape[1])
    else:
        given = np.where(given == 0, np.finfo(np.float64).tiny, given)
    with checks.renamed({"covariances": "covars"}):
        return Gaussian(means, given, covariance_type).log_density(X)
