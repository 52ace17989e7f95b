import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fasthmm import MarkovChain
from tests.markov.walks import TWO_STATES


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1.1, -0.1], [0.5, 0.5]], "row 0, column 1 .* is -0.1"),
        ([[1, 0], [np.nan, 0.5]], "row 1, column 0 .* is nan"),
        ([[1, 0], [0, np.inf]], "row 1, column 1 .* is inf"),
        ([[1, 0], [0.5, 0.4]], "row 1 .* sums to 0.9, not 1$"),
        ([[0, 0], [0, 0]], "row 0 .* sums to 0, not 1$"),
        ([[0.33] * 3] * 3, "more digits or fractions"),
        ([[0.7, 0.4], [0.3, 0.6]], "the columns sum to 1 instead"),
        ([[0.5, 0.5]], r"square.*\(1, 2\)"),
        (np.zeros((0, 0)), "not empty"),
        ([[1j]], "complex"),
    ],
)
def test_bad_matrices(matrix, message, form):
    with pytest.raises(ValueError, match=message):
        MarkovChain(form(matrix))


@pytest.mark.parametrize(
    ("matrix", "states", "message"),
    [
        ([[0.5, 0.5], [1]], None, "row 1 has length 1"),
        (np.ma.masked_equal(TWO_STATES, 0.4), None, "row 1, column 0"),
        ([[1, 0], [2, -1]], "ab", "row 'b', column 'b'"),
        (TWO_STATES, "abc", "3 names, but there are 2 rows"),
        (TWO_STATES, "aa", "'a' is named more than once"),
        (TWO_STATES, {"a", "b"}, "no order"),
        (pd.DataFrame(TWO_STATES, ["a", "b"], ["a", "c"]), None, "the same states"),
    ],
)
def test_bad_arguments(matrix, states, message):
    with pytest.raises(ValueError, match=message):
        MarkovChain(matrix, states)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda chain: chain.hitting_times(2), "2 is not a state; the states are 0, 1"),
        (lambda chain: chain.hitting_times([-1]), "-1 is not a state"),
        (lambda chain: chain.hitting_times(np.array([False, True])), "False is not a state"),
        (lambda chain: chain.hitting_probabilities([]), "at least one state"),
        (lambda chain: chain.distribution(1, [1]), "a state or 2 probabilities"),
        (lambda chain: chain.distribution(1, (0.5, 0.5)), "list, array or dict"),
        (lambda chain: chain.distribution(1, [0.5, 0.6]), "sums to 1.1"),
        (lambda chain: chain.distribution(1, [2, -1]), "gives 1 the probability -1"),
        (lambda chain: chain.distribution(-1, 0), "n_steps must be"),
        (lambda chain: chain.average_distribution(0, 0), "at least 1"),
        (lambda chain: chain.simulate(2.5, 0), "n_steps must be an integer"),
    ],
)
def test_bad_questions(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(MarkovChain(TWO_STATES))


@pytest.mark.parametrize("start", ["b", [0, 1], np.array([0, 1]), {"b": 1}, pd.Series({"b": 1})])
def test_a_start_is_a_state_or_a_distribution(start):
    assert_allclose(MarkovChain(TWO_STATES, "ab").distribution(1, start), [0.4, 0.6], rtol=1e-15)


def test_integer_names_are_not_positions():
    assert_allclose(MarkovChain(TWO_STATES, [1, 0]).hitting_times(1), [0, 2.5], rtol=1e-15)


def test_a_data_frame_is_read_by_its_labels():
    frame = pd.DataFrame(TWO_STATES, ["a", "b"], ["a", "b"])[["b", "a"]]
    assert MarkovChain(frame).states == ["a", "b"]
    assert_array_equal(MarkovChain(frame).transmat, TWO_STATES)
    assert_array_equal(MarkovChain(frame, "ba").transmat, [[0.6, 0.4], [0.3, 0.7]])
    assert MarkovChain(pd.DataFrame(TWO_STATES, columns=["x", "y"])).states == ["x", "y"]


def test_a_row_slightly_off_is_divided_by_its_sum():
    chain = MarkovChain([[0, 1 - 9e-6], [1 + 9e-6, 0]])
    assert_array_equal(chain.transmat, [[0, 1], [1, 0]])


def test_no_caller_can_change_a_chain():
    matrix = np.array(TWO_STATES)
    chain = MarkovChain(matrix)
    matrix[:] = 0.5
    chain.stationary_distribution()[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        chain.transmat[0] = 0.5
    assert_allclose(chain.stationary_distribution(), [4 / 7, 3 / 7], rtol=1e-15)


def test_chains_do_not_import_scikit_learn():
    code = "import sys, fasthmm.markov; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
