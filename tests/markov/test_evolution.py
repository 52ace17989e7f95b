import numpy as np
import pytest
from numpy.testing import assert_allclose

from fasthmm import MarkovChain
from tests.markov.walks import BOUNCE, TWO_STATES, random_dense, walk


def test_the_distance_to_the_limit_shrinks_by_the_second_eigenvalue():
    chain = MarkovChain(TWO_STATES)
    distances = [chain.distribution(t, start=0)[0] - 4 / 7 for t in range(6)]
    assert_allclose(distances, 3 / 7 * 0.3 ** np.arange(6), rtol=1e-12)


def test_a_periodic_chain_alternates_while_its_average_settles():
    chain, uniform = MarkovChain(BOUNCE), [1 / 3] * 3
    assert_allclose(chain.distribution(10**18, uniform), uniform, rtol=1e-14)
    assert_allclose(chain.distribution(10**18 + 1, uniform), [1 / 6, 2 / 3, 1 / 6], rtol=1e-14)
    assert_allclose(chain.average_distribution(10**18, uniform), [0.25, 0.5, 0.25], rtol=1e-14)


def test_a_leak_below_rounding_still_drains():
    chain = MarkovChain([[1.0, 1e-17], [0, 1]])
    assert chain.distribution(10**17, start=0)[0] == pytest.approx(np.exp(-1), rel=1e-12)


@pytest.mark.parametrize("matrix", [random_dense(4), random_dense(200), walk([0.3] * 200)])
@pytest.mark.parametrize("n_steps", [1, 2, 13])
def test_against_repeated_products(matrix, n_steps):
    chain = MarkovChain(matrix)
    history = [np.eye(chain.n_states)[2]]
    for _ in range(n_steps):
        history.append(history[-1] @ matrix)
    assert_allclose(chain.distribution(n_steps, 2), history[-1], rtol=1e-13)
    assert_allclose(chain.average_distribution(n_steps, 2), np.mean(history[:-1], 0), rtol=1e-13)
