"""A source of per-step transitions, on wide rows, long sequences, threads and streams."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from fasthmm.inference import algorithms, batch, driver, functions, legs
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import GivenLogs, Labelled, LogMatrix
from fasthmm.inference.expectation import expectation
from fasthmm.inference.stepwise import StepTransitions
from fasthmm.kernels.recursions.online import PREDICTION, SCORE
from fasthmm.kernels.stepwise.online import state_rows, stepwise_online_kernels
from tests.oracles import log, random_distributions, split


class Blend(StepTransitions):
    """Each step mixes two matrices. The statistics are the moves, and those times the mixture."""

    def __init__(self, rng, n_states, n_steps, zeros=0.0):
        super().__init__(random_distributions(rng, (n_states,)))
        self.first, self.second = random_distributions(rng, (2, n_states, n_states), zeros)
        self.shares = rng.random((n_steps, 1, 1))

    def fill(self, lo, hi, out):
        out[...] = self.first + self.shares[lo:hi] * (self.second - self.first)

    def whole(self):
        self.fill(0, len(self.shares), out := np.empty((len(self.shares), *self.first.shape)))
        return out

    def new_statistics(self):
        return np.zeros((2, *self.first.shape))

    def added(self, statistics, lo, hi, moves):
        assert 0 <= lo < hi <= len(self.shares)
        return statistics + np.array([moves.sum(axis=0), (moves * self.shares[lo:hi]).sum(axis=0)])


def textbook(start, matrices, logs):
    """One sequence's score, filter, posteriors and moves, in logs and extended precision."""
    moves, logs = log(matrices.astype(np.longdouble)), logs.astype(np.longdouble)
    alpha, beta = np.empty_like(logs), np.zeros_like(logs)
    alpha[0] = log(start) + logs[0]
    for t in range(1, len(logs)):
        alpha[t] = np.logaddexp.reduce(alpha[t - 1][:, None] + moves[t], axis=0) + logs[t]
        beta[-1 - t] = np.logaddexp.reduce(moves[-t] + logs[-t] + beta[-t], axis=1)
    score, pairs = np.logaddexp.reduce(alpha[-1]), np.zeros_like(moves)
    pairs[1:] = np.exp(alpha[:-1, :, None] + moves[1:] + (logs + beta)[1:, None] - score)
    found = score, softmax(alpha, axis=1), np.exp(alpha + beta - score), pairs
    return [np.asarray(values, float) for values in found]


def bound(source, logs, lengths, labels=None, n_jobs=1):
    evidence = LogMatrix(GivenLogs(logs, 0.0))
    evidence = evidence if labels is None else Labelled(evidence, labels)
    return Batch(source, evidence, np.cumsum([0, *lengths]), n_jobs)


@pytest.mark.parametrize("n_states", [3, 19])
@pytest.mark.parametrize("way", ["plain", "underflow", "some labels", "all labels"])
@pytest.mark.parametrize("cut", [False, True])
def test_the_e_step_equals_the_textbook(n_states, way, cut, request):
    rng, lengths, weights = np.random.default_rng(0), [9, 1, 70, 12, 5], [1, 2, -0.5, 0, 3]
    source = Blend(rng, n_states, sum(lengths), zeros=0.7 * (way == "underflow"))
    logs, labels = rng.normal(size=(sum(lengths), n_states)), None
    if way == "underflow":
        logs[[3, 4, 40, 41, 42]] *= 900
    elif "labels" in way:
        labels = rng.integers(n_states, size=len(logs))
        labels[rng.random(len(logs)) < 0.6 * (way == "some labels")] = -1
        allowed = (labels[:, None] < 0) | (labels[:, None] == np.arange(n_states))
    if cut:
        request.getfixturevalue("tiny_pieces")
    work, posteriors = bound(source, logs, lengths, labels), np.zeros_like(logs)
    found = expectation(work, np.array(weights, float), posteriors)
    logs = logs if labels is None else np.where(allowed, logs, -np.inf)
    parts = zip(split(source.whole(), lengths), split(logs, lengths), strict=True)
    scores, filters, smoothed, pairs = zip(
        *(textbook(source.start[:n_states], *part) for part in parts), strict=True
    )
    factors = np.repeat(weights, lengths)[:, None]
    pairs = np.concatenate(pairs) * factors[..., None]
    assert_allclose(found.scores, scores, 1e-13)
    assert_allclose(posteriors, np.vstack(smoothed) * factors, 0, 1e-12)
    assert_allclose(found.moves, [pairs.sum(axis=0), (pairs * source.shares).sum(axis=0)], 0, 1e-11)
    assert_allclose(algorithms.last_filter(work), [rows[-1] for rows in filters], 0, 1e-12)


@pytest.mark.parametrize("n_states", [3, 19])
def test_one_matrix_for_every_step_changes_nothing(n_states, tiny_pieces):
    rng, lengths = np.random.default_rng(1), [40, 0, 7, 3]
    start, matrix = np.full(n_states, 1 / n_states), random_distributions(rng, (n_states,) * 2, 0.4)
    # Whole numbers, and rows that are the same, make paths tie.
    matrix[1], logs = matrix[0], rng.integers(-2, 0, (sum(lengths), n_states))
    steps = np.broadcast_to(matrix, (len(logs), *matrix.shape))
    for name in "viterbi", "nbest", "forward", "posteriors":
        plain, stepwise = (
            getattr(functions, name)(start, m, logs, lengths) for m in (matrix, steps)
        )
        for ours, theirs in zip(plain, stepwise, strict=True):
            assert_allclose(ours, theirs, 1e-13, 1e-13)
    drawn = [
        functions.sample_paths(start, m, logs, lengths, n_paths=9, random_state=0)
        for m in (matrix, steps)
    ]
    assert_array_equal(*drawn)


@pytest.mark.parametrize("forgets", [True, False])
def test_legs_on_threads_change_no_bit(forgets, many_cores, monkeypatch):
    rng, n_steps, held = np.random.default_rng(2), 12_000, []
    source, logs = Blend(rng, 3, n_steps), rng.normal(size=(n_steps, 3)) / 50
    if not forgets:
        source.first = source.second = np.eye(3)[[1, 2, 0]]
    monkeypatch.setattr(batch, "PIECE_STEPS", 1000)
    monkeypatch.setattr(
        driver, "run_in_legs", lambda *given: held.append(legs.run_in_legs(*given)) or held[-1]
    )
    alone, shared = (expectation(bound(source, logs, [n_steps], n_jobs=n)) for n in (1, 4))
    assert held == [forgets] * 2
    for ours, theirs in zip(alone, shared, strict=True):
        assert_array_equal(ours, theirs)
    score, _, _, pairs = textbook(source.start[:3], source.whole(), logs)
    assert_allclose(alone.scores, score, 1e-13, 1e-12)
    assert_allclose(alone.moves[0], pairs.sum(axis=0), 1e-12)


@pytest.mark.parametrize("chain", ["mixing", "slow", "cycle", "left to right"])
def test_the_stretches_of_a_sequence_join_exactly(chain):
    rng, lengths = np.random.default_rng(5), [700, 515, 30]
    source, logs = Blend(rng, 3, sum(lengths)), rng.normal(size=(sum(lengths), 3))
    if chain == "slow":
        source.first, source.second = 0.99 * np.eye(3) + 0.01 * np.array(
            [source.first, source.second]
        )
    elif chain != "mixing":
        ahead = np.eye(3)[[1, 2, 0 if chain == "cycle" else 2]]
        source.first, source.second = ahead, ahead if chain == "cycle" else np.eye(3)
    problem = source.start[:3], source.whole(), logs, lengths
    counts, filters = functions.expected_counts(*problem), functions.filtered(*problem)
    for s, steps in enumerate(split(np.arange(len(logs)), lengths)):
        score, *exact = textbook(problem[0], problem[1][steps], logs[steps])
        assert_allclose(counts.log_likelihood[s], score, 1e-13, 1e-13)
        for found, rows in zip((filters, counts.emissions, counts.transitions), exact, strict=True):
            assert_allclose(found[steps], rows, 0, 1e-13)


def test_the_matrices_never_exist_all_at_once(monkeypatch):
    rng, n_steps = np.random.default_rng(3), 20_000
    work = [Blend(rng, 19, n_steps), rng.normal(size=(n_steps, 19)), [n_steps]]
    monkeypatch.setattr(batch, "PIECE_STEPS", 256)
    monkeypatch.setattr(batch, "SEGMENT_CELLS", 2**18)
    expectation(bound(*work))
    tracemalloc.start()
    expectation(bound(*work))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_steps * 19 * 19 * 8 / 10


@pytest.mark.parametrize("lag", [0, 1, 4])
def test_a_stream_smooths_over_its_lag(lag):
    rng, n_steps = np.random.default_rng(4), 12
    source, logs = Blend(rng, 3, n_steps, zeros=0.3), rng.normal(scale=300, size=(n_steps, 3))
    evidence, kernels = LogMatrix(GivenLogs(logs, 0.0)), stepwise_online_kernels(source.layout)
    state, found = np.zeros((state_rows(3, lag), source.width)), np.empty((n_steps, 3))
    state[PREDICTION] = source.log_start()
    for lo, hi in (0, 1), (1, 7), (7, 12):
        final = found[max(0, lo - lag) : max(0, hi - lag)]
        steps = source.log_matrices(lo, hi), *evidence.logs(lo, hi)
        assert kernels.take_steps(*steps, lo, state, final) == -1
    kernels.smooth_window(3, state, n_steps - 1, lag, found[n_steps - lag :])
    for t in range(n_steps):
        seen = slice(t + lag + 1)
        score, _, exact, _ = textbook(source.start[:3], source.whole()[seen], logs[seen])
        assert_allclose(found[t], exact[t], 0, 1e-12)
    assert_allclose(state[SCORE, 0] + np.log(state[SCORE, 1]), score, 1e-13)
