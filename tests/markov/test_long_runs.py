import numpy as np
from numpy.testing import assert_allclose

from fasthmm import MarkovChain


def test_an_average_over_more_steps_than_a_float_can_count():
    cycle = MarkovChain(np.roll(np.eye(3), 1, axis=1))
    assert_allclose(cycle.average_distribution(10**400, 0), 1 / 3, 1e-12)
