import numpy as np
import pytest
from hmmlearn import stats as their_stats
from hmmlearn import utils as their_utils
from numpy.testing import assert_allclose, assert_equal

from fasthmm import stats, utils

RNG = np.random.default_rng(0)
ROOTS = RNG.normal(size=(3, 2, 2))
MATRICES = ROOTS @ ROOTS.swapaxes(1, 2)
COVARS = [
    ("full", MATRICES),
    ("tied", MATRICES[0]),
    ("diag", RNG.random((3, 2))),
    ("spherical", RNG.random(3)),
]


@pytest.mark.parametrize("name", ["normalize", "log_normalize"])
@pytest.mark.parametrize("axis", [None, 0, 1, 2])
def test_normalising_in_place(name, axis):
    ours = np.random.default_rng(0).random((3, 4, 1)) + 1000
    theirs = ours.copy()
    assert getattr(utils, name)(ours, axis) is None
    getattr(their_utils, name)(theirs, axis)
    assert_allclose(ours, theirs, 1e-12)
    with pytest.raises(TypeError, match="in place"):
        getattr(utils, name)([1.0, 2.0])


def test_rows_of_nothing():
    rows, logs = np.array([[0.0, 0], [1, 3]]), np.array([[-np.inf], [2.0]])
    utils.normalize(rows, 1)
    utils.log_normalize(logs, 1)
    assert_equal((rows, logs), ([[0, 0], [0.25, 0.75]], [[0], [0]]))


@pytest.mark.parametrize(("kind", "covars"), COVARS)
def test_filling_covariances(kind, covars):
    filled = utils.fill_covars(covars, kind, 3, 2)
    assert_equal(filled, their_utils.fill_covars(covars, kind, 3, 2))
    assert filled.flags.writeable


@pytest.mark.parametrize(
    ("kind", "covars"),
    [
        *COVARS,
        ("spherical", np.full((3, 2), 0.5)),
        ("diag", np.array([[1.0, 0], [1, 1], [2, 2]])),
        ("tied", np.ones((2, 2))),
    ],
)
@pytest.mark.parametrize("n_rows", [0, 20])
def test_normal_densities(kind, covars, n_rows):
    rng = np.random.default_rng(1)
    arguments = rng.random((n_rows, 2)), rng.random((3, 2)), covars, kind
    expected = their_stats.log_multivariate_normal_density(*arguments)
    assert_allclose(stats.log_multivariate_normal_density(*arguments), expected, 1e-8)


def test_a_bad_covariance_is_named():
    with pytest.raises(ValueError, match=r"covars\[1\] is -1"):
        stats.log_multivariate_normal_density([[0]], [[0], [1]], [1, -1], "spherical")
