import math

import numpy as np
import pytest
from hypothesis import given
from scipy import linalg, sparse

from fasthmm import MarkovChain
from tests.markov import exact
from tests.markov.walks import BOUNCE, TWO_STATES, TWO_TRAPS, walk


def cycle(n):
    return np.roll(np.eye(n), 1, axis=1)


def test_a_periodic_chain():
    chain = MarkovChain(BOUNCE)
    assert (chain.is_irreducible, chain.period, chain.is_reversible) == (True, 2, True)
    assert not chain.is_ergodic


def test_ergodic_although_its_hundredth_power_holds_a_zero():
    matrix = cycle(11)
    matrix[-1, :2] = 0.5
    assert (np.linalg.matrix_power(matrix, 100) == 0).any()
    assert MarkovChain(matrix).is_ergodic


@pytest.mark.parametrize("leak", [1e-12, 5e-324])
def test_no_entry_is_too_small_to_count(leak):
    assert MarkovChain([[1 - leak, leak], [leak, 1 - leak]]).is_ergodic


def test_each_class_has_its_period():
    chain = MarkovChain(linalg.block_diag(cycle(2), cycle(3)))
    assert (chain.periods, chain.period) == ([2, 3], 6)


def test_classes_by_name():
    chain = MarkovChain(TWO_TRAPS, states=["lost", "playing", "won"])
    assert chain.communicating_classes == [["lost"], ["playing"], ["won"]]
    assert chain.recurrent_classes == [["lost"], ["won"]]
    assert chain.transient_classes == [["playing"]]
    assert chain.absorbing_states == ["lost", "won"]
    assert not chain.is_irreducible


def test_a_stored_zero_is_no_edge():
    matrix = sparse.csr_array(([1.0, 0.0, 0.0, 1.0], [0, 1, 0, 1], [0, 2, 4]))
    assert MarkovChain(matrix).absorbing_states == [0, 1]
    assert matrix.nnz == 4


@given(exact.chains())
def test_classes_and_periods_follow_their_definitions(matrix):
    chain, n = MarkovChain(matrix), len(matrix)
    assert chain.recurrent_classes == exact.closed_classes(exact.rational(matrix))
    paths = [np.linalg.matrix_power(matrix > 0, t) for t in range(3 * n + 1)]
    reach = np.any(paths, axis=0)
    for members, period in zip(chain.communicating_classes, chain.periods, strict=True):
        i = members[0]
        assert members == np.flatnonzero(reach[i] & reach[:, i]).tolist()
        assert period == math.gcd(*(t for t, path in enumerate(paths) if path[i, i]))


@given(exact.chains(decades=(1, 100)))
def test_symmetric_weights_are_reversible(matrix):
    weights = matrix + matrix.T
    assert MarkovChain(weights / weights.sum(axis=1, keepdims=True)).is_reversible


@pytest.mark.parametrize(("there", "back"), [(0.5, 0), (2e-200, 1e-200), (0.25 + 1e-10, 0.25)])
def test_any_net_flow_around_a_cycle_is_irreversible(there, back):
    matrix = there * cycle(3) + back * cycle(3).T + (1 - there - back) * np.eye(3)
    assert not MarkovChain(matrix).is_reversible


def test_a_large_sparse_chain_stays_sparse():
    chain = MarkovChain(walk([0.25] * 200_000))
    assert chain.is_ergodic
    assert chain.is_reversible
    assert chain.simulate(5, start=199_999, random_state=0).min() >= 199_995


@pytest.mark.parametrize(
    ("matrix", "modulus"),
    [
        (TWO_STATES, 0.3),
        (BOUNCE, 1),
        (TWO_TRAPS, 1),
        ([[1.0]], 0),
        (0.5 * (cycle(3) + np.eye(3)), 0.5),
        (np.diag([0.9] * 59 + [1]) + np.diag([0.1] * 59, 1), 0.9),
        (walk([0.1] * 400), 0.6 * np.cos(np.pi / 400)),
        (walk([0.5] * 5, absorbing=True).toarray()[:4, :4] + np.diag([0, 0, 0, 0.5]), 0.9009688679),
    ],
)
def test_second_eigenvalue_modulus(matrix, modulus):
    assert MarkovChain(matrix).second_eigenvalue_modulus == pytest.approx(modulus, abs=1e-10)


def test_second_eigenvalue_of_a_large_sparse_chain():
    factor = 0.5 * (cycle(3) + np.eye(3))
    matrix = sparse.csr_array([[0.9, 0.1], [0.1, 0.9]])
    for _ in range(7):
        matrix = sparse.kron(matrix, factor, format="csr")
    assert MarkovChain(matrix).second_eigenvalue_modulus == pytest.approx(0.8, abs=1e-10)
