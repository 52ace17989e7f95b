"""A long sequence that is cut into stretches and legs gets the answers of one that is not."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasthmm
from fasthmm.arrays import frozen
from fasthmm.inference import algorithms, batch, driver, engines, legs
from fasthmm.inference.engines import drafts, rows, stretches
from fasthmm.inference.evidence import GivenLogs, Labelled, LogMatrix
from fasthmm.inference.expectation import expectation
from fasthmm.inference.transitions import Transitions
from fasthmm.kernels.stretches.seams import rows_agree
from tests.oracles import log, random_distributions

pytestmark = pytest.mark.usefixtures("many_cores")
N_STEPS = 20_011
KINDS = (
    *("mixing", "sticky", "zeros", "far apart", "ties", "gap", "outlier", "late news", "tiny"),
    *("identity", "cycle", "left to right", "nearly reducible", "uninformative"),
)


@pytest.fixture(autouse=True)
def _short_legs(monkeypatch):
    monkeypatch.setattr(batch, "PIECE_STEPS", 2**12)
    monkeypatch.setattr(driver, "_FILTER_PIECES", 1)
    monkeypatch.setattr(driver, "_SMOOTH_PIECES", 1)
    monkeypatch.setattr(drafts, "LEAST_CELLS", 2**10)


def draft_whatever_it_costs(monkeypatch):
    monkeypatch.setattr(drafts, "_promising", lambda *_: True)
    monkeypatch.setattr(drafts, "_DOUBT_SHARE", 1)


def problem(kind, n_states, n_steps=N_STEPS):
    rng, eye = np.random.default_rng(n_states), np.eye(n_states)
    start, mixing = (random_distributions(rng, (n_states,) * n) for n in (1, 2))
    states = np.repeat(rng.integers(n_states, size=n_steps // 20 + 1), 20)[:n_steps]
    noise = rng.normal(size=(n_steps, n_states))
    moves, logs = 0.9 * eye + 0.1 * mixing, noise + 4 * eye[states] - 6
    if kind == "mixing":
        moves = mixing
    elif kind == "zeros":
        moves = 0.5 * random_distributions(rng, eye.shape, 0.4) + 0.25 * (eye + np.roll(eye, 1, 1))
    elif kind == "far apart":
        logs = 150 * (logs - logs.max(axis=1, keepdims=True))
    elif kind == "tiny":
        moves, logs = eye + 1e-300 * mixing, noise + 100 * eye[states] - 102
    elif kind == "ties":
        moves = 0.6 * eye + 0.4 / n_states
        logs = log(np.where(eye, 0.7, 0.3 / 7))[np.where(noise[:, 0] > 0.5, states[::-1], states)]
    elif kind == "gap":
        moves, logs[n_steps // 4 : n_steps // 2 + 50] = 0.999 * eye + 0.001 * mixing, 0.0
    elif kind == "outlier":
        logs[n_steps // 2 - 3], logs[777, 0] = -1e7 * np.arange(1, n_states + 1), -1e300
    elif kind == "late news":
        # No guess suspects the last state, which is cut off, until it alone explains the end.
        moves[-1], moves[:-1, -1], logs[:, -1] = eye[-1], 0.0, -20.0
        moves, logs[-5, :-1] = moves / moves.sum(axis=1, keepdims=True), -np.inf
    elif kind in ("identity", "cycle"):
        moves, logs = np.roll(eye, kind == "cycle", 1), 0.01 * noise - 1
    elif kind == "left to right":
        moves = np.triu(moves) / np.triu(moves).sum(axis=1, keepdims=True)
    elif kind == "nearly reducible":
        moves, logs = (1 - 1e-9) * eye + 1e-9 * mixing, 0.01 * noise - 1
    elif kind == "uninformative":
        moves, logs = np.full_like(eye, 1 / n_states), np.full_like(logs, -1.1)
    return start, moves, logs


def answers(start, moves, logs, lengths=None, weights=(), labels=None, n_jobs=2):
    evidence = LogMatrix(GivenLogs(logs, 0.0))
    work = batch.Batch(
        Transitions(frozen(start, float), frozen(moves, float)),
        evidence if labels is None else Labelled(evidence, labels),
        np.cumsum([0, *(lengths or [len(logs)])]),
        n_jobs,
    )
    filtered, posteriors = np.zeros((2, *logs.shape))
    counts = expectation(work, np.array(weights, float), posteriors)
    best, path = algorithms.viterbi_paths(work)
    scores = algorithms.log_likelihoods(work), algorithms.fill_filter(work, filtered), counts.scores
    return SimpleNamespace(
        scores=scores,
        rows=(filtered, posteriors),
        start=counts.start,
        moves=counts.moves,
        best=best,
        path=path,
    )


def assert_as_uncut(monkeypatch, *arguments, **options):
    found, alone = (answers(*arguments, **options, n_jobs=n) for n in (3, 1))
    for name, value in vars(found).items():
        assert_array_equal(value, getattr(alone, name))
    monkeypatch.setattr(engines, "ENGINES", (rows.Registers(), rows.Tiles(), rows.Sparse()))
    monkeypatch.setattr(driver, "run_in_legs", lambda *_: False)
    expected = answers(*arguments, **options)
    assert_allclose(found.scores, expected.scores, 1e-14)
    assert_allclose(found.rows, expected.rows, 0, 1e-13)
    assert_allclose(found.rows, expected.rows, 1e-11, 1e-250)
    assert_allclose(found.start, expected.start, 1e-12, 1e-250)
    assert_allclose(found.moves, expected.moves, 1e-12, 1e-250)
    assert_array_equal(found.path, expected.path)
    assert_array_equal(found.best, expected.best)


@pytest.mark.parametrize("n_states", [2, 5, 70])
@pytest.mark.parametrize("kind", KINDS)
def test_a_draft_that_no_trial_would_allow_is_still_exact(kind, n_states, monkeypatch):
    model = problem(kind, n_states, 9001)
    draft_whatever_it_costs(monkeypatch)
    found = fasthmm.viterbi(*model, n_jobs=3)
    monkeypatch.setattr(drafts, "LEAST_CELLS", np.inf)
    for ours, expected in zip(found, fasthmm.viterbi(*model), strict=True):
        assert_array_equal(ours, expected)


@pytest.mark.parametrize("n_states", [2, 5, 70])
@pytest.mark.parametrize("kind", KINDS)
def test_cutting_changes_no_answer(kind, n_states, monkeypatch):
    assert_as_uncut(monkeypatch, *problem(kind, n_states, N_STEPS if n_states < 70 else 9001))


@pytest.mark.parametrize("n_states", [5, 70])
@pytest.mark.parametrize("lengths", [[2500, 3, 0, 1500], [9000, 1, 70, 3900], [1024], [4097]])
def test_a_few_sequences_with_weights_and_labels(lengths, n_states, monkeypatch):
    labels = np.full(sum(lengths), -1)
    labels[::97] = 1
    weights = [-2.0, -0.5, -1.0, 0.0][: len(lengths)]  # Of one sign, so that no count cancels.
    model = problem("sticky", n_states, len(labels))
    assert_as_uncut(monkeypatch, *model, lengths, weights=weights, labels=labels)


@pytest.mark.parametrize("n_states", [5, 70])
def test_margins_that_are_too_short_are_caught(n_states, monkeypatch):
    for module in legs, stretches:
        monkeypatch.setattr(module, "steps_to_forget", lambda *_: 1)
    monkeypatch.setattr(legs, "_FIRST_MARGIN", 2)
    monkeypatch.setattr(stretches, "_backward_margin", lambda _: 1)
    assert_as_uncut(monkeypatch, *problem("sticky", n_states, 9001))


@pytest.mark.parametrize(
    ("kind", "n_states"), [("sticky", 2), ("sticky", 5), ("sticky", 70), ("tiny", 5)]
)
def test_a_chain_that_forgets_is_really_cut(kind, n_states, monkeypatch):
    model, plain, kept = problem(kind, n_states), [], []

    def watch(owner, name, note):
        original = getattr(owner, name)

        def watched(*arguments):
            note(arguments, result := original(*arguments))
            return result

        monkeypatch.setattr(owner, name, watched)

    watch(driver, "run_in_legs", lambda _, held: kept.append(held))
    for owner, name in (
        (rows.Tiles, "forward_over"),
        (rows.Registers, "forward_over"),
        (rows.Tiles, "deltas"),
    ):
        watch(owner, name, lambda given, _: plain.append(given[2].hi - given[2].lo))
    answers(*model)
    assert kept == [True] * 3
    assert max(plain) < 1000


@pytest.mark.parametrize("n_states", [2, 70])
@pytest.mark.parametrize("step", [0, 5000, 9000])
def test_an_impossible_sequence_adds_nothing(step, n_states):
    start, moves, logs = problem("sticky", n_states, 9001)
    logs[step] = -np.inf
    found = answers(start, moves, logs)
    assert_array_equal([*found.scores, found.best], -np.inf)
    assert not any(sums.any() for sums in (found.start, found.moves, found.rows[1]))
    with pytest.raises(fasthmm.ImpossibleSequenceError, match=f"step {step}"):
        fasthmm.viterbi(start, moves, logs)


@pytest.mark.parametrize("n_states", [2, 3, 5])
@pytest.mark.parametrize("stay", [0.3, 0.6, 0.9])
def test_rounding_settles_ties_as_in_hmmlearn(stay, n_states, monkeypatch):
    draft_whatever_it_costs(monkeypatch)
    hmm, rng = pytest.importorskip("hmmlearn.hmm"), np.random.default_rng(0)
    model = hmm.CategoricalHMM(n_states)
    model.startprob_ = np.full(n_states, 1 / n_states)
    model.transmat_ = stay * np.eye(n_states) + (1 - stay) / n_states
    model.emissionprob_ = 0.6 * np.eye(n_states) + 0.4 / n_states
    X = np.repeat(rng.integers(n_states, size=10_000), rng.integers(1, 12, size=10_000))
    logs = log(model.emissionprob_.T)
    scores, path = fasthmm.viterbi(model.startprob_, model.transmat_, logs, symbols=X, n_jobs=2)
    expected = model.decode(X[:, np.newaxis])
    assert scores[0] == expected[0]
    assert_array_equal(path, expected[1])


def test_the_rounding_of_a_long_sum_does_not_break_a_seam():
    row = np.r_[0.95, np.full(999, 0.05 / 999)][np.newaxis]
    assert all(rows_agree(row, row * factor) for factor in np.linspace(1, 2, 50))


@pytest.mark.parametrize(
    ("other", "agrees"),
    [
        ([3.0, 3e-200, 0.0], True),
        ([1.0, 1.000001e-200, 0.0], False),
        ([1.0, 1e-200, 5e-324], False),
        ([1.0, 0.0, 0.0], False),
        ([0.0, 0.0, 0.0], False),
    ],
)
def test_tiny_components_and_zeros_count_at_a_seam(other, agrees):
    assert rows_agree(np.array([[1.0, 1e-200, 0.0]]), np.array([other])) == agrees
