"""Transitions near 1e-300 are exact, and mostly need no logarithms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fasthmm
from fasthmm.inference import engines
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import GivenLogs, LogMatrix
from fasthmm.inference.expectation import expectation
from fasthmm.inference.transitions import Transitions
from tests.inference.test_underflow import check_against_logs
from tests.oracles import log_lattices, split


def problem(n_states, tiny, gap, onward=0.0, n_steps=300):
    """Each state in turn is `gap` likelier than the rest, for long enough to force a move."""
    rng = np.random.default_rng(n_states)
    transmat = tiny * rng.uniform(1, 2, (n_states,) * 2) + np.eye(n_states)
    transmat += onward * np.eye(n_states, k=1)
    states = np.repeat(rng.integers(n_states, size=n_steps // 30), 30)
    logs = rng.normal(size=(n_steps, n_states)) + gap * (states[:, None] == np.arange(n_states))
    return np.full(n_states, 1 / n_states), transmat / transmat.sum(axis=1)[:, None], logs


@pytest.mark.parametrize("cut", [False, True], ids=["whole", "cut"])
@pytest.mark.parametrize("lengths", [[300], [40, 35, 45, 60, 60, 60]], ids=["one", "many"])
@pytest.mark.parametrize("n_states", [2, 7, 20, 33])
@pytest.mark.parametrize(("gap", "onward"), [(60, 0), (150, 0), (40, 0.1)])
def test_they_stay_out_of_log_space(gap, onward, n_states, lengths, cut, request, monkeypatch):
    if cut:
        request.getfixturevalue("tiny_pieces")
    start, transmat, logs = problem(n_states, 1e-300, gap, onward)
    exact = [log_lattices(start, transmat, part) for part in split(logs, lengths)]
    monkeypatch.setitem(vars(engines.LOGS), "forward", None)
    found = fasthmm.expected_counts(start, transmat, logs, lengths)
    scores = fasthmm.log_likelihood(start, transmat, logs, lengths)
    assert_allclose(scores, [e.score for e in exact], 1e-13)
    # A state that is hardly visited still gets its parameters from these.
    assert_allclose(found.emissions, np.vstack([e.posteriors for e in exact]), 1e-11, 1e-300)
    assert_allclose(found.transitions, sum(e.moves for e in exact), 1e-11, 1e-35)


@pytest.mark.parametrize("n_states", [3, 33])
@pytest.mark.parametrize("tiny", [1e-200, 1e-300, 3e-306, 1e-307, 1e-315])
@pytest.mark.parametrize("gap", [200, 690, 712, 2000])
def test_sharp_emissions_beside_them(gap, tiny, n_states):
    for lengths in [90], [20, 15, 15, 20, 20]:
        check_against_logs(*problem(n_states, tiny, gap, 0.1, 90), lengths)


@pytest.mark.parametrize("n_states", [2, 33])
@pytest.mark.parametrize("tiny", [0.0, 1e-300])
def test_a_subnormal_start_can_still_win(tiny, n_states):
    _, transmat, _ = problem(n_states, tiny, 0)
    start, logs = np.zeros(n_states), np.zeros((20, n_states))
    start[:2], logs[:, 1] = (1.0, 1e-308), 50.0
    check_against_logs(start, transmat, np.tile(logs, (5, 1)), [20] * 5)
    check_against_logs(start, transmat, logs, [20])


@pytest.mark.parametrize("n_states", [2, 33])
def test_heavy_weights_on_a_tiny_move_do_not_overflow(n_states):
    start, transmat, logs = problem(n_states, 1e-300, 60)
    evidence, bounds = LogMatrix(GivenLogs(logs, 0.0)), np.array([0, 300])
    found = expectation(Batch(Transitions(start, transmat), evidence, bounds, 1), np.array([1e12]))
    assert_allclose(found.moves / 1e12, log_lattices(start, transmat, logs).moves, 1e-10, 1e-30)


@pytest.mark.parametrize("n_states", [3, 7, 16])
def test_short_left_to_right_sequences_stay_out_of_log_space(n_states, monkeypatch):
    start, transmat, _ = problem(n_states, 0.0, 0, onward=0.1)
    rng, lengths = np.random.default_rng(0), [90, 3, 80, 0, 85, 70, 2, 90, 75, 80]
    states = np.concatenate([np.sort(rng.integers(n_states, size=n)) for n in lengths])
    logs = rng.normal(size=(len(states), n_states)) + 40 * (states[:, None] == np.arange(n_states))
    exact = [log_lattices(start, transmat, part) for part in split(logs, lengths) if len(part)]
    monkeypatch.setitem(vars(engines.LOGS), "forward", None)
    found = fasthmm.expected_counts(start, transmat, logs, lengths)
    scores = fasthmm.log_likelihood(start, transmat, logs, lengths)
    assert_allclose(np.delete(scores, 3), [e.score for e in exact], 1e-13)
    assert_allclose(found.emissions, np.vstack([e.posteriors for e in exact]), 1e-11, 1e-30)
    assert_allclose(found.transitions, sum(e.moves for e in exact), 1e-11, 1e-30)
