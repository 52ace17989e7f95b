"""Second eigenvalues that rounding would move."""

import numpy as np
import pytest
from scipy import sparse

from fasthmm import MarkovChain
from tests.markov.walks import random_dense, streaks, walk


def modulus(matrix):
    return MarkovChain(matrix).second_eigenvalue_modulus


def success_runs(n):
    moves, states = sparse.lil_array((n, n)), np.arange(n)
    moves[states, np.minimum(states + 1, n - 1)] = 0.9
    moves[states, 0] = 0.1
    return moves.tocsr()


@pytest.mark.parametrize("n", [3, 10, 300])
@pytest.mark.parametrize("stay", [0, 0.3])
def test_success_runs(n, stay):
    moves = stay * np.eye(n) + (1 - stay) * success_runs(n).toarray()
    order = np.random.default_rng(0).permutation(n)
    assert modulus(moves[np.ix_(order, order)]) == pytest.approx(stay, abs=1e-12)


def test_long_sparse_success_runs():
    assert modulus(success_runs(20_000)) == 0


def test_a_drifting_walk_with_restarts():
    moves = 0.95 * walk([0.9] * 300).toarray()
    moves[:, 7] += 0.05
    assert modulus(moves) == pytest.approx(0.95 * 0.6 * np.cos(np.pi / 300), abs=1e-12)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_drifting_walk_that_is_not_reversible(form):
    spin = 0.8 * np.roll(np.eye(3), 1, axis=1) + 0.2 * np.eye(3)
    mixed = 0.5 * spin + 0.5 / 3
    moves = np.kron(walk([0.9] * 100).toarray(), mixed)
    assert modulus(form(moves)) == pytest.approx(0.6 * np.cos(np.pi / 100), abs=1e-8)


def test_a_transient_cycle_with_one_very_rare_move():
    moves = 0.5 * np.eye(61) + 0.4 * np.eye(61, k=1)
    moves[59, 0] = 0.4e-30
    moves[:, 60] = 0
    moves[:, 60] = 1 - moves.sum(axis=1)
    assert modulus(moves) == pytest.approx(0.5 + 0.4 * 1e-30 ** (1 / 60), abs=1e-8)


@pytest.mark.parametrize("n", [5, 30, 150])
def test_a_value_that_rounding_would_decide_is_refused(n):
    with pytest.raises(ValueError, match="too sensitive to rounding"):
        modulus(streaks(n))


def test_a_slower_class_makes_a_sensitive_one_irrelevant():
    moves = np.pad(streaks(10), (0, 1))
    moves[-1, [0, -1]] = 0.1, 0.9
    assert modulus(moves) == 0.9


@pytest.mark.parametrize("n", [3, 20, 200])
def test_ordinary_chains_are_not_refused(n):
    for seed in range(5):
        moves = random_dense(n, seed)
        assert modulus(moves) == pytest.approx(np.sort(abs(np.linalg.eigvals(moves)))[-2])
