from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fasthmm import MarkovChain
from fasthmm.markov.band_solver import Band
from fasthmm.markov.dense_solver import solve_dense
from tests.markov import exact
from tests.markov.walks import BOUNCE, TWO_STATES, TWO_TRAPS, random_dense, walk


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        (TWO_STATES, [4 / 7, 3 / 7]),
        (BOUNCE, [1 / 4, 1 / 2, 1 / 4]),
        ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], [1 / 3, 1 / 3, 1 / 3]),
        ([[1 - 1e-12, 1e-12], [1e-12, 1 - 1e-12]], [1 / 2, 1 / 2]),
        ([[1.0, 1e-17], [2e-17, 1.0]], [2 / 3, 1 / 3]),
        ([[1.0, 5e-324], [1e-323, 1.0]], [2 / 3, 1 / 3]),
        ([[1.0]], [1]),
        ([[0.9, 0.1], [0, 1]], [0, 1]),
    ],
)
def test_known_stationary_distributions(matrix, expected):
    assert_allclose(MarkovChain(matrix).stationary_distribution(), expected, rtol=1e-15)


def test_several_classes_have_no_single_distribution():
    chain = MarkovChain(TWO_TRAPS)
    assert_array_equal(chain.stationary_distributions(), [[1, 0, 0], [0, 0, 1]])
    with pytest.raises(ValueError, match=r"not unique.* 2 recurrent"):
        chain.stationary_distribution()


@given(exact.chains(), st.sampled_from([np.array, sparse.csr_array]))
def test_stationary_distributions_are_exact(matrix, form):
    p = exact.rational(matrix)
    found = MarkovChain(form(matrix)).stationary_distributions()
    for distribution, members in zip(found, exact.closed_classes(p), strict=True):
        exact.assert_exact(distribution, exact.stationary(p, members))


@given(exact.chains(decades=(1, 30), irreducible=True))
def test_kac_formula(matrix):
    chain = MarkovChain(matrix)
    returns = [1 + matrix[i] @ chain.hitting_times(i) for i in range(len(matrix))]
    assert_allclose(chain.stationary_distribution() * returns, 1, rtol=1e-12)
    assert_allclose(chain.return_times(), returns, rtol=1e-12)


def test_blocked_elimination_is_exact_on_an_ill_conditioned_chain():
    # Symmetric weights give a known answer: each state's share of the total weight.
    weights = 10 ** -np.random.default_rng(0).uniform(0, 5, (301, 301))
    scales = np.random.default_rng(1).permutation(np.logspace(0, -40, 301))
    weights = (weights + weights.T) * np.outer(scales, scales)
    chain = MarkovChain(weights / weights.sum(axis=1, keepdims=True))
    expected = weights.sum(axis=1) / weights.sum()
    assert_allclose(chain.stationary_distribution(), expected, rtol=1e-12)


@pytest.mark.parametrize("transposed", [False, True])
def test_both_solvers_agree_with_lapack_on_a_benign_system(transposed):
    rates = 0.9 * np.triu(np.tril(random_dense(70), 9), -4)
    exits = 1 - rates.sum(axis=1)
    sources = np.random.default_rng(1).random((70, 3))
    system = np.eye(70) - rates
    expected = np.linalg.solve(system.T if transposed else system, sources)
    assert_allclose(solve_dense(rates, exits, sources, transposed), expected, rtol=1e-13)
    assert_allclose(np.ldexp(*Band(rates).solve(exits, sources, transposed)), expected, rtol=1e-13)


@pytest.mark.parametrize(("half", "up"), [(100, 2.0**-20), (1500, 0.25)])
def test_two_wells_joined_by_a_pass_below_float64s_range(half, up):
    order = np.random.default_rng(0).permutation(2 * half)
    matrix = walk([up] * half + [1 - up] * half).toarray()[np.ix_(order, order)]
    ratio = Fraction(up) / (1 - Fraction(up))
    well = [ratio**i * (1 - ratio) / 2 for i in range(half)]
    shares = MarkovChain(matrix).stationary_distribution()
    exact.assert_exact(shares[np.argsort(order)], well + well[::-1])


def test_a_long_sparse_chain_with_a_hub_is_solved_within_its_band():
    n = 100_000
    ages = np.arange(n)
    moves = (np.full(2 * n, 0.5), (np.tile(ages, 2), np.append(0 * ages, (ages + 1) % n)))
    shares = MarkovChain(sparse.coo_array(moves)).stationary_distribution()
    assert_allclose(shares[:900], 0.5 ** np.arange(1, 901), rtol=1e-13)


def test_many_classes_are_solved_together():
    leaks = np.random.default_rng(0).uniform(0.1, 0.9, (20_000, 2))
    pairs = np.stack([1 - leaks[:, 0], leaks[:, 0], leaks[:, 1], 1 - leaks[:, 1]], axis=1)
    blocks = (pairs.reshape(-1, 2, 2), np.arange(20_000), np.arange(20_001))
    expected = leaks.sum(axis=1, keepdims=True) / leaks[:, ::-1]
    assert_allclose(MarkovChain(sparse.bsr_array(blocks)).return_times(), expected.ravel(), 1e-14)


def test_a_solve_that_is_too_large_is_refused_with_its_size():
    n = 100_000
    heads = np.append(np.roll(np.arange(n), 1), np.random.default_rng(0).permutation(n))
    matrix = sparse.coo_array((np.full(2 * n, 0.5), (np.tile(np.arange(n), 2), heads)))
    chain = MarkovChain(matrix)
    assert chain.is_irreducible
    for question in chain.stationary_distribution, chain.mean_first_passage_times:
        with pytest.raises(ValueError, match=r"states would need [\d,.]+ GiB; the limit is 4 GiB"):
            question()
