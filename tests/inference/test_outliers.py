"""Huge log-likelihoods change nothing but the score."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasthmm
from fasthmm.backend import hmmc
from tests.inference.test_underflow import structured
from tests.models import build, draw

OFFSETS = [[-1e18], [-1e11, -5e300], [1e18, -1e18], [1e308, -1e308]]


def with_offsets(logs, offsets, steps):
    """Plain logs that are 0 at `steps`, and the same with `offsets` there."""
    plain = logs.copy()
    plain[steps[: len(offsets)]] = 0.0
    offset = plain.copy()
    offset[steps[: len(offsets)]] = np.array(offsets)[:, None]
    return plain, offset


@pytest.mark.parametrize("cut", [False, True], ids=["whole", "cut"])
@pytest.mark.parametrize("offsets", OFFSETS)
@pytest.mark.parametrize(
    ("n_states", "shape"), [(2, "dense"), (7, "blocks"), (20, "dense"), (90, "left-to-right")]
)
def test_an_offset_common_to_a_row(n_states, shape, offsets, cut, request):
    if cut:
        request.getfixturevalue("tiny_pieces")
    rng = np.random.default_rng(n_states)
    chain = np.full(n_states, 1 / n_states), structured(shape, n_states, rng)
    logs = rng.normal(size=(80, n_states))
    logs[8] *= 2000  # calls for log space
    plain, offset = with_offsets(logs, offsets, [2, 5])
    for lengths in [80], [10] * 8:
        (expected, best), (scores, path) = (
            fasthmm.viterbi(*chain, given, lengths) for given in (plain, offset)
        )
        assert_array_equal(path, best)
        assert_array_equal(scores[1:], expected[1:])
        assert scores[0] == pytest.approx(
            expected[0] + sum(offsets), abs=1e-15 * max(np.abs(offsets))
        )
        expected = fasthmm.posteriors(*chain, plain, lengths)
        assert_allclose(fasthmm.posteriors(*chain, offset, lengths), expected, atol=1e-12)
    assert_array_equal(hmmc.viterbi(*chain, offset)[1], fasthmm.viterbi(*chain, plain)[1])


def test_an_outlier_leaves_the_rest_of_every_answer_alone():
    model = build("gaussian-diag", n_features=2)
    model.covars_, model.means_[:, 1] = np.ones((3, 2)), 0.0
    X = draw(model, 40)[0]
    wild, gap = X.copy(), np.ma.array(X)
    wild[9, 1], gap[9] = 9.97e36, np.ma.masked
    assert_array_equal(model.predict(wild), model.predict(gap))
    assert_array_equal(model.decode_nbest(wild, 4)[1], model.decode_nbest(gap, 4)[1])
    assert_allclose(model.online(2).update(wild), model.online(2).update(gap), atol=1e-13)
    assert_array_equal(model.sample_paths(wild, 50, 0), model.sample_paths(gap, 50, 0))


@pytest.mark.parametrize("lengths", [None, [5, 15], [5] * 4])
def test_a_score_beyond_float64_is_named(lengths, tiny_pieces):
    model, X = build("gaussian-diag", n_features=1), [1.3e154] * 20
    assert model.score(X, lengths) == -np.inf
    for method in model.decode, model.predict_proba, model.filter_proba:
        with pytest.raises(ValueError, match="sequence 0 overflows"):
            method(X, lengths)
    with pytest.raises(ValueError, match="overflows"):
        model.decode_nbest(X, 2)
