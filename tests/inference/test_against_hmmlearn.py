import numpy as np
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal

import fasthmm
from tests.oracles import draw_symbols, log, random_model, split

STATE_COUNTS = [1, 2, 3, 4, 5, 11, 16, 17, 32, 33, 45, 64, 100, 300]


def reference(model, **options):
    estimator = hmm.CategoricalHMM(len(model[0]), implementation="scaling", **options)
    estimator.startprob_, estimator.transmat_, estimator.emissionprob_ = model
    return estimator


@pytest.mark.parametrize("zeros", [0.0, 0.5, 0.97])
@pytest.mark.parametrize("shape", ["ragged", "long"])
@pytest.mark.parametrize("n_states", STATE_COUNTS)
def test_every_function_agrees(n_states, shape, zeros):
    rng = np.random.default_rng(n_states)
    model = start, transmat, emissionprob = random_model(rng, n_states, 7, zeros)
    long = 10_000 if n_states in (2, 16) else 1100 if n_states == 300 else 300
    lengths = rng.integers(1, 14, size=55) if shape == "ragged" else [long]
    symbols = draw_symbols(rng, model, lengths)
    X, theirs = symbols[:, None], reference(model)
    arguments = start, transmat, log(emissionprob.T), lengths

    scores = [theirs.score(part) for part in split(X, lengths)]
    assert_allclose(fasthmm.log_likelihood(*arguments, symbols=symbols), scores, 1e-13, 1e-15)
    posteriors = fasthmm.posteriors(*arguments, symbols=symbols)
    assert_allclose(posteriors, theirs.predict_proba(X, lengths), rtol=0, atol=1e-13)

    log_prob, path = fasthmm.viterbi(*arguments, symbols=symbols)
    decoded = [theirs.decode(part) for part in split(X, lengths)]
    assert_array_equal(log_prob, [score for score, _ in decoded])
    assert_array_equal(path, np.concatenate([states for _, states in decoded]))

    counts = fasthmm.expected_counts(*arguments, symbols=symbols)
    statistics, _ = theirs._do_estep(X, lengths)
    assert_allclose(counts.start, statistics["start"], rtol=1e-11)
    assert_allclose(counts.transitions, statistics["trans"], rtol=1e-11)
    assert_allclose(counts.emissions.T, statistics["obs"], rtol=1e-11)


@pytest.mark.parametrize("n_states", [2, 3, 4, 5, 16, 45])
@pytest.mark.parametrize("lengths", [[60], [12] * 5], ids=["one", "batch"])
def test_viterbi_breaks_ties_alike(n_states, lengths):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        shapes = (n_states,), (n_states, n_states), (n_states, 2)
        counts = [rng.integers(1, 3, shape) for shape in shapes]
        model = [count / count.sum(axis=-1, keepdims=True) for count in counts]
        symbols = rng.integers(2, size=60)
        _, path = fasthmm.viterbi(*model[:2], log(model[2].T), lengths, symbols=symbols)
        assert_array_equal(path, reference(model).predict(symbols[:, None], lengths))
