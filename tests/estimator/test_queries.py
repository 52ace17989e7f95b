"""The features beyond hmmlearn, alone and together, against enumeration of every path."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fasthmm import ImpossibleSequenceError
from tests.models import FAMILIES, VARIANTS, build, draw, reference_logs, with_gaps
from tests.oracles import enumerate_paths


@st.composite
def problems(choose, labels=True):
    """A model, one sequence, labels and the enumeration; perhaps sparse, perhaps with gaps."""
    seed = choose(st.integers(0, 2**32))
    rng = np.random.default_rng(seed)
    variant, n_states = choose(st.sampled_from(VARIANTS)), choose(st.integers(2, 3))
    model = build(variant, n_states, seed=seed, zeros=choose(st.sampled_from([0.0, 0.4])))
    X, states = draw(model, choose(st.integers(1, 5)), seed)
    X = with_gaps(model, X, rng) if choose(st.booleans()) else X
    known = labels and choose(st.booleans())
    states = np.where(rng.random(len(X)) < 0.4, states, -1) if known else None
    chain, logs = (model.startprob_, model.transmat_), reference_logs(model, X, states)
    if choose(st.booleans()):
        model.transmat_ = sparse.csr_array(model.transmat_)
    return model, X, states, lambda end=None: enumerate_paths(*chain, logs[:end])


@settings(max_examples=150)
@given(problems())
def test_scores_posteriors_and_filter(problem):
    model, X, states, enumerated = problem
    assert_allclose(model.score(X, states=states), enumerated().score, 1e-12, 1e-13)
    assert_allclose(model.predict_proba(X, states=states), enumerated().posteriors, atol=1e-12)
    so_far = [enumerated(t + 1).posteriors[-1] for t in range(len(X))]
    assert_allclose(model.filter_proba(X, states=states), so_far, atol=1e-12)


@settings(max_examples=150)
@given(problems(), st.sampled_from([1, 4, 500]))
def test_n_best(problem, n):
    model, X, states, enumerated = problem
    exact, (scores, paths) = enumerated(), model.decode_nbest(X, n, states=states)
    assert_allclose(scores, np.sort(exact.joint[exact.joint > -np.inf])[::-1][:n], 1e-12, 1e-12)
    indices = np.ravel_multi_index(paths.T, [model.n_components] * len(X))
    assert len(set(indices)) == len(indices)
    assert_allclose(exact.joint[indices], scores, 1e-12, 1e-12)
    assert_array_equal(paths[0], model.predict(X, states=states))


@given(problems())
def test_sampled_paths(problem):
    model, X, states, enumerated = problem
    weights, n = enumerated().weights, 20_000
    paths = model.sample_paths(X, n, 0, states=states)
    counts = np.bincount(
        np.ravel_multi_index(paths.T, [model.n_components] * len(X)), None, len(weights)
    )
    assert (abs(counts - n * weights) <= 5 * np.sqrt(n * weights) + 3 * (weights > 0)).all()


@given(problems(labels=False), st.integers(0, 6))
def test_online(problem, lag):
    model, X, _, enumerated = problem
    stream = model.online(lag)
    answers = np.vstack([stream.update(X), stream.pending()])
    expected = [enumerated(t + lag + 1).posteriors[t] for t in range(len(X))]
    assert_allclose(answers, expected, atol=1e-12)
    assert_allclose(stream.log_likelihood, enumerated().score, 1e-12, 1e-13)
    assert_allclose(stream.forecast, enumerated().posteriors[-1] @ model.transmat_, atol=1e-12)


def test_n_best_and_samples_on_the_sparse_layout_across_pieces(tiny_pieces):
    model = build("gaussian-diag", 90)
    model.startprob_ = np.eye(90)[0]
    model.transmat_ = (np.eye(90) + np.roll(np.eye(90), 1, axis=1)) / 2
    X = draw(model, 40)[0]
    scores, paths = model.decode_nbest(X, 30)
    assert (np.diff(scores) <= 0).all()
    assert len(np.unique(paths, axis=0)) == 30
    assert_allclose(scores, [model.score(X, states=path) for path in paths], 1e-13)
    drawn = model.sample_paths(X, 4000, 1)
    shares = (drawn[:, :, None] == np.arange(90)).mean(axis=0)
    assert_allclose(shares, model.predict_proba(X), atol=0.04)
    assert set(np.diff(drawn).ravel()) == {0, 1}


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_cutting_and_pickling_a_stream_change_nothing(family, lag):
    model = build(family)
    X = draw(model, 70)[0]
    whole, cut, answers = model.online(lag), model.online(lag), []
    model.transmat_[:] = 1 / 3
    for chunk in X[0], X[1:1], X[1:3], X[3:40], X[40:]:
        answers.append(cut.update(chunk))
        cut = pickle.loads(pickle.dumps(cut))
    assert_array_equal(np.vstack(answers), whole.update(X))
    assert cut.log_likelihood == whole.log_likelihood == pytest.approx(build(family).score(X))
    size = len(pickle.dumps(cut))
    cut.update(np.tile(X, (3, 1)))
    assert len(pickle.dumps(cut)) <= size + 2


def test_a_bad_chunk_leaves_the_stream_as_it_was():
    model = build("categorical")
    model.emissionprob_ = np.array([[0.5, 0.5, 0], [0.1, 0.9, 0], [0.7, 0.3, 0]])
    stream, undisturbed = model.online(2), model.online(2)
    stream.update([0, 1, 1])
    with pytest.raises(ImpossibleSequenceError, match=r"step 4 .* row 1 of this chunk"):
        stream.update([0, 2])
    with pytest.raises(ValueError, match=r"X\[1\] is 3"):
        stream.update([0, 3])
    assert_array_equal(stream.update([1, 0]), undisturbed.update([0, 1, 1, 1, 0])[1:])


@pytest.mark.parametrize("variant", ["multinomial", "gaussian-full", "gaussian-tied", "gmm-full"])
def test_fit_refuses_a_partly_missing_row_where_features_depend_on_each_other(variant):
    X = np.ma.array(draw(build(variant), 4)[0])
    X[2, 1] = np.ma.masked
    with pytest.raises(ValueError, match="row 2 of X is partly masked"):
        build(variant).fit(X)


def test_symbols_with_nan_can_be_masked_as_the_error_advises():
    model = build("categorical")
    expected = model.score(np.ma.array([0, 99, 2], mask=[0, 1, 0]))
    assert model.score(np.ma.masked_invalid([0, np.nan, 2])) == expected
