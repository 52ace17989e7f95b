import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fasthmm import MarkovChain
from tests.markov import exact
from tests.markov.walks import TWO_STATES, TWO_TRAPS, random_dense, walk

forms = st.sampled_from([np.array, sparse.csr_array])


def test_two_states():
    chain = MarkovChain(TWO_STATES)
    assert_allclose(chain.hitting_times([0]), [0, 2.5], rtol=1e-15)
    assert_allclose(chain.return_times(), [7 / 4, 7 / 3], rtol=1e-15)
    assert_allclose(chain.dwell_times(), [1 / 0.3, 2.5], rtol=1e-15)


def test_an_uncertain_arrival_takes_forever():
    chain = MarkovChain(TWO_TRAPS)
    assert_array_equal(chain.hitting_times([0]), [0, np.inf, np.inf])
    assert_array_equal(chain.hitting_probabilities([0]), [1, 0.5, 0])
    assert_array_equal(chain.return_times(), [1, np.inf, 1])
    assert_array_equal(chain.dwell_times(), [np.inf, 2, np.inf])


@pytest.mark.parametrize(
    ("row", "time"),
    [([0.9, 0.1], 10), ([0.999999999, 1e-9], 999999999.9999999), ([1.0, 1e-17], 1e17)],
)
def test_slow_absorption(row, time):
    chain = MarkovChain([row, [0, 1]])
    assert_allclose(chain.hitting_times([1]), [time, 0], rtol=1e-15)
    assert_allclose(chain.dwell_times()[0], time, rtol=1e-15)


def test_uphill_walk():
    time = MarkovChain(walk([0.25] * 40)).hitting_times([39])[0]
    assert time == pytest.approx(12157665459056928720, rel=1e-14)


def test_gamblers_ruin():
    absorption = MarkovChain(walk([0.5] * 5, absorbing=True)).absorption()
    assert (absorption.transient, absorption.classes) == ([1, 2, 3], [[0], [4]])
    visits = [[1.5, 1, 0.5], [1, 2, 1], [0.5, 1, 1.5]]
    assert_allclose(absorption.fundamental, visits, rtol=1e-15)
    assert_allclose(absorption.times, [3, 4, 3], rtol=1e-15)
    assert_allclose(absorption.probabilities[:, 1], [0.25, 0.5, 0.75], rtol=1e-15)


def test_absorption_into_a_cycle():
    matrix = [[0.5, 0.25, 0, 0.25], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]]
    absorption = MarkovChain(matrix).absorption()
    assert absorption.classes == [[1, 2], [3]]
    assert_array_equal(absorption.probabilities, [[0.5, 0.5]])
    assert_array_equal(absorption.times, [2])


def test_absorption_without_transient_states():
    absorption = MarkovChain(TWO_STATES).absorption()
    shapes = absorption.fundamental.shape, absorption.times.shape, absorption.probabilities.shape
    assert shapes == ((0, 0), (0,), (0, 1))


def test_an_escape_too_slow_for_float64_still_has_exact_odds():
    chain = MarkovChain(walk([0.75] * 1000 + [0.5] + [0.25] * 1000, absorbing=True))
    assert_allclose(chain.hitting_probabilities(0)[[1, 1000]], [2 / 3, 0.5], rtol=1e-12)
    assert chain.absorption().times[1000] == np.inf


def test_a_long_sparse_ruin():
    n = 50_000
    absorption = MarkovChain(walk([0.5] * (n + 1), absorbing=True)).absorption()
    capital = np.arange(1, n)
    assert_allclose(absorption.times, capital * (n - capital), rtol=1e-11)
    with pytest.raises(ValueError, match="49,999 states and 49,999 columns would need"):
        _ = absorption.fundamental


@given(exact.chains(), forms, st.data())
def test_hitting_is_exact(matrix, form, data):
    targets = data.draw(st.sets(st.integers(0, len(matrix) - 1), min_size=1, max_size=2))
    chain, p = MarkovChain(form(matrix)), exact.rational(matrix)
    odds = exact.hitting_probabilities(p, targets)
    exact.assert_exact(chain.hitting_probabilities(targets), odds)
    exact.assert_exact(chain.hitting_times(targets), exact.hitting_times(p, targets))


@given(exact.chains(), forms)
def test_first_passage_times_are_exact(matrix, form):
    p = exact.rational(matrix)
    for target, column in enumerate(MarkovChain(form(matrix)).mean_first_passage_times().T):
        exact.assert_exact(column, exact.hitting_times(p, [target]))


@given(exact.chains(), forms)
def test_absorption_is_exact(matrix, form):
    absorption, p = MarkovChain(form(matrix)).absorption(), exact.rational(matrix)
    transient, classes = absorption.transient, exact.closed_classes(p)
    times = exact.hitting_times(p, [state for members in classes for state in members])
    exact.assert_exact(absorption.times, [times[i] for i in transient])
    for column, members in zip(absorption.probabilities.T, classes, strict=True):
        odds = exact.hitting_probabilities(p, members)
        exact.assert_exact(column, [odds[i] for i in transient])
    for column, j in zip(absorption.fundamental.T, transient, strict=True):
        visits = exact.total_reward(p, transient, lambda i, j=j: int(i == j))
        exact.assert_exact(column, visits.values())


def test_first_passage_times_of_a_larger_chain_are_its_hitting_times():
    chain = MarkovChain(random_dense(75))
    columns = [chain.hitting_times(target) for target in range(75)]
    assert_allclose(chain.mean_first_passage_times(), np.transpose(columns), rtol=1e-13)
