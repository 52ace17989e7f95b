import pickle

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fasthmm import MarkovChain
from tests.markov import exact
from tests.markov.walks import TWO_STATES, TWO_TRAPS, random_dense


@given(exact.chains(decades=(1, 3)))
def test_a_path_takes_possible_steps_alone(matrix):
    path = MarkovChain(matrix).simulate(300, start=0, random_state=5)
    assert path.dtype == np.int64
    assert (matrix[path[:-1], path[1:]] > 0).all()


def test_a_long_path_has_the_chains_frequencies():
    matrix = random_dense(5)
    path = MarkovChain(matrix).simulate(400_000, start=[0.2] * 5, random_state=0)
    assert_allclose(MarkovChain.fit(path).transmat, matrix, atol=0.01)


def test_a_path_continues_across_chunks():
    path = MarkovChain(np.roll(np.eye(7), 1, axis=1)).simulate(100_000, start=3)
    assert_array_equal(path, (3 + np.arange(100_000)) % 7)


def test_a_seed_gives_one_path_whatever_the_form():
    chain = MarkovChain(TWO_STATES)
    path = chain.simulate(50, 0, random_state=1)
    assert_array_equal(chain.simulate(50, 0, np.random.default_rng(1)), path)
    assert_array_equal(MarkovChain(sparse.csc_matrix(TWO_STATES)).simulate(50, 0, 1), path)
    assert_array_equal(pickle.loads(pickle.dumps(chain)).simulate(50, 0, 1), path)
    assert (chain.simulate(50, 0, random_state=2) != path).any()


def test_paths_hold_names():
    chain = MarkovChain([[0, 1], [1, 0]], states=[(0, 1), "b"])
    assert chain.simulate(3, start=(0, 1)).tolist() == [(0, 1), "b", (0, 1)]
    assert chain.simulate(0, start="b").shape == (0,)


def test_cut_walks_are_counted():
    chain = MarkovChain([[0.9, 0.1], [0, 1]])
    sample = chain.simulate_passage(1, start=0, n_walks=200_000, max_steps=10, random_state=0)
    assert sample.n_arrived / sample.n_walks == pytest.approx(0.6513, abs=0.004)
    assert sample.mean_of_arrived == pytest.approx(4.6466, abs=0.03)
    assert (len(sample.times), sample.times.max()) == (sample.n_arrived, 10)


def test_trapped_walks_end_at_once():
    chain = MarkovChain(TWO_TRAPS)
    sample = chain.simulate_passage(0, start=1, max_steps=10**30, random_state=0)
    assert sample.n_arrived == pytest.approx(5000, abs=200)
    none = chain.simulate_passage(0, start=2)
    assert none.n_arrived == 0
    assert np.isnan(none.mean_of_arrived)
