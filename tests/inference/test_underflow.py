"""Scaling, layouts and cuts never change an answer, on models built to underflow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fasthmm
from fasthmm.inference.transitions import Transitions
from fasthmm.kernels.recursions.layout import SPARSE
from tests.oracles import log_lattices, random_distributions, split


def structured(shape, n_states, rng):
    values = rng.random((n_states, n_states)) + 0.1
    rows, columns = np.indices(values.shape)
    if shape == "left-to-right":
        values *= (columns >= rows) & (columns <= rows + 2)
    elif shape == "blocks":
        values *= rows * 2 // n_states == columns * 2 // n_states
    elif shape == "tiny":
        values[rows != columns] *= 10.0 ** rng.integers(-320, 0, n_states * (n_states - 1))
    return values / values.sum(axis=1, keepdims=True)


def check_against_logs(start, transmat, logs, lengths):
    problem = start, transmat, logs, lengths
    exact = [log_lattices(start, transmat, part) for part in split(logs, lengths)]
    joined = {n: np.vstack([getattr(e, n) for e in exact]) for n in ("alpha", "beta", "posteriors")}
    assert_allclose(fasthmm.log_likelihood(*problem), [e.score for e in exact], 1e-13, 1e-13)
    assert_allclose(fasthmm.forward(*problem), joined["alpha"], 1e-13, 1e-11)
    assert_allclose(fasthmm.backward(*problem[1:]), joined["beta"], 1e-13, 1e-11)
    assert_allclose(fasthmm.posteriors(*problem), joined["posteriors"], 1e-10, 1e-30)
    counts = fasthmm.expected_counts(*problem)
    assert_allclose(counts.transitions, sum(e.moves for e in exact), 1e-10, 1e-30)
    assert not counts.transitions[transmat == 0].any()


@pytest.mark.parametrize("cut", [False, True], ids=["whole", "cut"])
@pytest.mark.parametrize("n_states", [2, 7, 20, 90])
@pytest.mark.parametrize("shape", ["dense", "left-to-right", "blocks", "tiny"])
def test_against_extended_precision(shape, n_states, cut, request):
    if cut:
        request.getfixturevalue("tiny_pieces")
    rng = np.random.default_rng(n_states)
    start, transmat = random_distributions(rng, (n_states,), 0.3), structured(shape, n_states, rng)
    for lengths in [60], [9, 3, 12, 1, 8, 8, 2, 7, 5, 5]:
        # Calm and wild stretches alternate, so both paths run and hand over to each other.
        scale = np.where(np.arange(60) // 20 == 1, 400.0, 1.0)[:, None]
        check_against_logs(start, transmat, scale * rng.normal(size=(60, n_states)), lengths)


def test_a_state_that_fades_slowly_can_still_win():
    logs = np.log([[0.9, 0.1]] * 400 + [[0.1, 0.9]] * 800)
    check_against_logs(np.array([0.5, 0.5]), np.eye(2), np.tile(logs, (5, 1)), [1200] * 5)


@pytest.mark.parametrize("n_states", [2, 5, 20])
def test_paths_do_not_depend_on_checkpoints(n_states, request):
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 3, (n_states, n_states))
    start, transmat = np.full(n_states, 1 / n_states), counts / counts.sum(axis=1, keepdims=True)
    problem = start, transmat, np.log(rng.integers(1, 3, (700, n_states)) / 2), [500, 3, 197]
    whole = fasthmm.viterbi(*problem)
    request.getfixturevalue("tiny_pieces")
    for expected, found in zip(whole, fasthmm.viterbi(*problem), strict=True):
        assert_array_equal(found, expected)


def test_an_impossible_step_deep_in_a_long_sequence_is_named(tiny_pieces):
    logs = np.zeros((300, 2))
    logs[205] = -np.inf
    problem = [0.5, 0.5], np.full((2, 2), 0.5), logs, [5, 290, 5]
    assert fasthmm.log_likelihood(*problem).tolist() == [0, -np.inf, 0]
    assert fasthmm.expected_counts(*problem, on_impossible="mask").transitions.sum() == 8
    for function in fasthmm.viterbi, fasthmm.posteriors, fasthmm.expected_counts:
        with pytest.raises(fasthmm.ImpossibleSequenceError) as caught:
            function(*problem)
        assert (caught.value.sequence, caught.value.step) == (1, 200)


@pytest.mark.parametrize("n_states", [3, 90])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, sparse.dia_array])
def test_sparse_input_gives_the_same_answers(form, n_states):
    rng = np.random.default_rng(1)
    start, dense = np.full(n_states, 1 / n_states), structured("left-to-right", n_states, rng)
    assert (Transitions(start, dense).layout == SPARSE) == (n_states == 90)
    rest = rng.normal(size=(50, n_states)), [20, 30]
    assert_array_equal(
        fasthmm.viterbi(start, form(dense), *rest)[1], fasthmm.viterbi(start, dense, *rest)[1]
    )
    moves = fasthmm.expected_counts(start, form(dense), *rest).transitions
    assert_array_equal(moves.toarray(), fasthmm.expected_counts(start, dense, *rest).transitions)


def test_a_huge_sparse_model_is_never_densified():
    n = 200_000
    ring = sparse.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    _, path = fasthmm.viterbi(np.eye(1, n, n - 2)[0], ring, np.zeros((1, n)), symbols=[0] * 4)
    assert path.tolist() == [n - 2, n - 1, 0, 1]
