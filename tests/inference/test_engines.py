"""Each engine is really reached, and all of them agree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasthmm
from fasthmm.inference import engines, transitions
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import GivenLogs, LogMatrix
from fasthmm.inference.expectation import expectation
from tests.oracles import log, random_distributions

# The states, the share of zeros and the lengths that should lead to each.
PROBLEMS = {
    "Lanes": (5, 0.0, [20, 17, 0, 19, 20, 18, 1, 20, 20, 16]),
    "Short": (5, 0.3, [90, 3]),
    "LaneStretches": (5, 0.0, [1700]),
    "Registers": (5, 0.3, [900, 200]),
    "TileStretches": (70, 0.0, [1000]),
    "Tiles": (29, 0.0, [20, 17, 0, 19, 20, 18]),
    "Sparse": (150, 0.98, [20, 17]),
}


def problem(name):
    (n_states, zeros, lengths), rng = PROBLEMS[name], np.random.default_rng(0)
    start, moves = (
        random_distributions(rng, (n_states,)),
        random_distributions(rng, (n_states,) * 2, zeros),
    )
    return start, moves, 3 * rng.normal(size=(sum(lengths), n_states)), lengths


def watched(monkeypatch, operation):
    """The names of the engines that run an operation from now on."""
    names = []
    for engine in (*engines.ENGINES, engines.LOGS):

        def run(*arguments, engine=engine):
            names.append(type(engine).__name__)
            return getattr(type(engine), operation)(engine, *arguments)

        monkeypatch.setitem(vars(engine), operation, run)
    return names


def test_every_engine_has_a_problem():
    assert [type(engine).__name__ for engine in engines.ENGINES] == list(PROBLEMS)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize(
    ("operation", "function"),
    [("forward", "log_likelihood"), ("smooth", "expected_counts"), ("decode", "viterbi")],
)
def test_an_engine_is_reached_and_agrees_with_logs(name, operation, function, monkeypatch):
    names = watched(monkeypatch, operation)
    found = getattr(fasthmm, function)(*problem(name))
    monkeypatch.setattr(engines, "ENGINES", ())
    expected = getattr(fasthmm, function)(*problem(name))
    assert names == [name, "Logs"]
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, 1e-12, 1e-13)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("forbidden", [-np.inf, -1e4])
def test_log_scores_run_on_the_same_engines(name, forbidden, monkeypatch):
    start, moves, logs, lengths = problem(name)
    # Potentials that cancel along a path leave every answer as it was.
    gauge, names = 3 * np.sin(np.arange(len(start))), watched(monkeypatch, "smooth")
    scores = np.where(moves > 0, log(moves), forbidden) + gauge - gauge[:, None] + 1000
    given = log(start) + gauge, scores, logs, lengths
    found = fasthmm.expected_counts(*given, log_scores=True, end=-gauge)
    assert names[0] == (name if name != "Sparse" or forbidden == -np.inf else "Tiles")
    expected = fasthmm.expected_counts(start, moves, logs, lengths)
    added = 1000 * np.maximum(np.subtract(lengths, 1), 0)
    assert_allclose(found.log_likelihood, expected.log_likelihood + added, 1e-13)
    for ours, theirs in zip(found[1:], expected[1:], strict=True):
        assert_allclose(ours, theirs, 1e-11, 1e-12)
    path = fasthmm.viterbi(*given, log_scores=True, end=-gauge)[1]
    assert_array_equal(path, fasthmm.viterbi(start, moves, logs, lengths)[1])


def test_only_the_sequence_at_risk_is_redone_in_logs(monkeypatch):
    names = watched(monkeypatch, "smooth")
    logs = np.array([[0, -800.0], [-2000, 0], [0, 0], [0, 0]])
    posteriors = fasthmm.posteriors([0.5, 0.5], np.eye(2), logs, [2, 2])
    assert names == ["Short", "Logs"]
    assert_array_equal(posteriors, [[0, 1], [0, 1], [0.5, 0.5], [0.5, 0.5]])


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("way", ["planned", "logs", "cut"])
def test_weights_may_be_negative(name, way, monkeypatch, request):
    start, moves, logs, lengths = problem(name)
    weights = np.resize([-2.0, 0.5, 1.0, 0.0], len(lengths))
    parts = np.split(logs, np.cumsum(lengths)[:-1])
    each = [
        (w, fasthmm.expected_counts(start, moves, x))
        for w, x in zip(weights, parts, strict=True)
        if len(x)
    ]
    if way == "logs":
        monkeypatch.setattr(engines, "ENGINES", ())
    elif way == "cut":
        request.getfixturevalue("tiny_pieces")
    chain = transitions.Transitions(*(fasthmm.arrays.frozen(a, float) for a in (start, moves)))
    batch = Batch(chain, LogMatrix(GivenLogs(logs, 0.0)), np.cumsum([0, *lengths]), 1)
    posteriors = np.zeros(logs.shape)
    found = expectation(batch, weights, posteriors)
    assert_allclose(found.start, sum(w * counts.start for w, counts in each), 0, 1e-12)
    assert_allclose(found.moves, sum(w * counts.transitions for w, counts in each), 0, 1e-12)
    assert_allclose(posteriors, np.vstack([w * counts.emissions for w, counts in each]), 0, 1e-12)


@pytest.mark.parametrize("returns", [False, True])
def test_a_faded_state_costs_logs_only_if_it_could_matter(returns, monkeypatch):
    names, moves = watched(monkeypatch, "smooth"), [[0.5, 0.5], [0, 1]]
    logs = np.repeat([[0, -40.0], [-40, 0], [0, -40.0 * returns]], [5, 30, 60], axis=0)
    found = fasthmm.expected_counts([1, 0], moves, logs)
    assert names == ["Short", "Logs"][: 1 + returns]
    monkeypatch.setattr(engines, "ENGINES", ())
    for ours, exact in zip(found, fasthmm.expected_counts([1, 0], moves, logs), strict=True):
        assert_allclose(ours, exact, 1e-13, 1e-30)
