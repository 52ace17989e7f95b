"""Every algorithm against the sum or maximum over all paths."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

import fasthmm
from tests.oracles import enumerate_paths, log, random_distributions, split


@st.composite
def problems(draw):
    n_states = draw(st.sampled_from([1, 2, 3, 4, 5]))
    lengths = draw(st.lists(st.integers(0, 5), min_size=1, max_size=11))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    zeros = draw(st.sampled_from([0.0, 0.4]))
    start = random_distributions(rng, (n_states,), zeros)
    transmat = random_distributions(rng, (n_states, n_states), zeros)
    # The wide scale makes states underflow against each other.
    logs = rng.normal(scale=draw(st.sampled_from([1.0, 500.0])), size=(sum(lengths), n_states))
    logs[rng.random(logs.shape) < zeros / 2] = -np.inf
    return start, transmat, logs, lengths


def references(start, transmat, logs, lengths):
    steps = split(np.arange(len(logs)), lengths)
    return [
        (s, t, enumerate_paths(start, transmat, logs[t])) for s, t in enumerate(steps) if len(t)
    ]


@given(problems())
def test_likelihood_posteriors_and_counts(problem):
    scores = fasthmm.log_likelihood(*problem)
    posteriors = fasthmm.posteriors(*problem, on_impossible="mask")
    counts = fasthmm.expected_counts(*problem, on_impossible="mask")
    start, moves = np.zeros_like(problem[0]), np.zeros_like(problem[1])
    assert (scores[np.equal(problem[3], 0)] == 0).all()
    assert_allclose(counts.log_likelihood, scores, rtol=1e-14, atol=1e-14)
    for s, steps, exact in references(*problem):
        assert_allclose(scores[s], exact.score, rtol=1e-13, atol=1e-13)
        if exact.score == -np.inf:
            assert np.isnan(posteriors[steps]).all()
            assert not counts.emissions[steps].any()
            continue
        assert_allclose(posteriors[steps], exact.posteriors, atol=1e-12)
        assert_allclose(counts.emissions[steps], exact.posteriors, atol=1e-12)
        start, moves = start + exact.posteriors[0], moves + exact.moves
    assert_allclose(counts.start, start, atol=1e-11)
    assert_allclose(counts.transitions, moves, atol=1e-11)


@given(problems())
def test_both_decoders(problem):
    best, path = fasthmm.viterbi(*problem, on_impossible="mask")
    map_scores, map_path = fasthmm.posterior_decode(*problem, on_impossible="mask")
    for s, steps, exact in references(*problem):
        assert_allclose(best[s], exact.joint.max(), rtol=1e-13, atol=1e-13)
        if exact.score == -np.inf:
            assert (path[steps] == -1).all()
            assert (map_path[steps] == -1).all()
            continue
        for states, score in (path[steps], best[s]), (map_path[steps], map_scores[s]):
            assert_allclose(exact.joint[(exact.paths == states).all(axis=1)], score, 1e-13, 1e-13)
        chosen = exact.posteriors[np.arange(len(steps)), map_path[steps]]
        assert_allclose(chosen, exact.posteriors.max(axis=1), atol=1e-12)


@given(problems())
def test_lattices(problem):
    start, transmat, logs, lengths = problem
    alpha, beta = fasthmm.forward(*problem), fasthmm.backward(transmat, logs, lengths)
    for _, steps, _ in references(*problem):
        for t, step in enumerate(steps):
            prefix = enumerate_paths(start, transmat, logs[steps[: t + 1]])
            for k in range(len(start)):
                exact = logsumexp(prefix.joint[prefix.paths[:, -1] == k])
                assert_allclose(alpha[step, k], exact, rtol=1e-13, atol=1e-12)
                rest = logs[steps[t + 1 :]]
                exact = enumerate_paths(transmat[k], transmat, rest).score if len(rest) else 0
                assert_allclose(beta[step, k], exact, rtol=1e-13, atol=1e-12)


@given(problems())
def test_a_table_with_symbols_equals_its_rows(problem):
    start, transmat, table, lengths = problem
    symbols = np.random.default_rng(0).integers(max(1, len(table)), size=len(table))
    arguments = start, transmat, table, lengths
    by_rows = start, transmat, table[symbols], lengths
    assert_array_equal(
        fasthmm.log_likelihood(*arguments, symbols=symbols), fasthmm.log_likelihood(*by_rows)
    )
    expected = np.zeros_like(table)
    np.add.at(expected, symbols, fasthmm.expected_counts(*by_rows, on_impossible="mask").emissions)
    counts = fasthmm.expected_counts(*arguments, symbols=symbols, on_impossible="mask")
    assert_allclose(counts.emissions, expected, atol=1e-13)


WEATHER = [0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], np.log([[0.1, 0.6], [0.4, 0.3], [0.5, 0.1]])


def test_weather():
    assert np.exp(fasthmm.log_likelihood(*WEATHER)) == pytest.approx([0.033612], rel=1e-14)
    log_prob, path = fasthmm.viterbi(*WEATHER)
    assert np.exp(log_prob) == pytest.approx([0.01344], rel=1e-14)
    assert path.tolist() == [1, 0, 0]
    rainy = fasthmm.posteriors(*WEATHER)[:, 1]
    assert_allclose(rainy, [0.76829704, 0.37593717, 0.13602285], atol=5e-9)
    products = np.exp(fasthmm.forward(*WEATHER) + fasthmm.backward(*WEATHER[1:]))
    assert_allclose(products.sum(axis=1), 0.033612, rtol=1e-14)


def test_the_decoders_disagree():
    problem = [0.4, 0.3, 0.3], [[1, 0, 0], [0, 0, 1], [0, 0, 1]], np.zeros((2, 3))
    log_prob, path = fasthmm.posterior_decode(*problem)
    assert (log_prob.tolist(), path.tolist()) == ([-np.inf], [0, 2])
    log_prob, path = fasthmm.viterbi(*problem)
    assert (log_prob.tolist(), path.tolist()) == ([log(0.4)], [0, 0])
