"""Small inputs on which HMM libraries commonly go wrong, with exact answers."""

import hmmlearn.hmm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasthmm
from fasthmm import ImpossibleSequenceError, hmm

HALVES, STICKY = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]]
LOW = [176, 40, 98, 224, 187, -98, 95, -15, -10, 41, 14, 145, 76, 12, 44, 33, 149, -21, 31, -85]
HIGH = [45, 365, 386, 226, 527, 155, 305, 281, 453, 447, 315, 338, 211, 102, 265, 316, 423, 420]
TWO_REGIMES = np.r_[LOW, np.add(HIGH, 200), 461, 470] / 100


def categorical(emissions=((0.7, 0.3), (0.4, 0.6)), start=HALVES, moves=STICKY, **options):
    model = hmm.CategoricalHMM(len(start), init_params="", **{"n_iter": 1} | options)
    model.startprob_, model.transmat_, model.emissionprob_ = start, moves, emissions
    return model


def gaussian(means, variances=1.0, start=HALVES, moves=STICKY, **options):
    model = hmm.GaussianHMM(2, init_params="", **{"n_iter": 1} | options)
    model.startprob_, model.transmat_, model.means_ = start, moves, np.reshape(means, (2, -1))
    model.covars_ = np.broadcast_to(variances, model.means_.shape)
    return model


NO_TWOS = [[0.5, 0.5, 0], [0.25, 0.75, 0]]


@pytest.mark.parametrize(
    ("model", "X", "lengths", "place"),
    [
        (categorical(NO_TWOS), [0, 2, 1, 0], None, (0, 1)),
        (categorical(np.eye(2), [1, 0], [[0.5, 0.5], [0, 1]]), [0, 1, 0], None, (0, 2)),
        (categorical(NO_TWOS), [0, 1, 1, 0, 2], [3, 2], (1, 1)),
    ],
)
def test_impossible_sequences(model, X, lengths, place):
    assert model.score(X, lengths) == -np.inf
    for method in model.decode, model.predict_proba, model.filter_proba, model.fit:
        with pytest.raises(ImpossibleSequenceError, match="sequence {} .* step {}".format(*place)):
            method(X, lengths)


def test_one_impossible_sequence_leaves_the_others_their_scores():
    scores = categorical(NO_TWOS).score_sequences([0, 1, 1, 0, 2], [3, 2])
    assert_allclose(scores, [-2.030651377510404, -np.inf], 1e-14)


@pytest.mark.parametrize(
    ("make", "X", "lengths", "message"),
    [
        (lambda: categorical(moves=[[np.nan, 0.1], [0.2, 0.8]]), [0], None, r"transmat_\[0, 0\]"),
        (lambda: categorical(moves=[[1.2, -0.2], [0.2, 0.8]]), [0], None, r"transmat_\[0, 1\]"),
        (lambda: categorical(moves=[[0.90002, 0.1], [0.2, 0.8]]), [0], None, "row 0 of transmat_"),
        (lambda: categorical([[1.1, -0.1], [0.4, 0.6]]), [0], None, r"emissionprob_\[0, 1\]"),
        (lambda: gaussian([np.nan, 1]), [0, 1, 1], None, r"means_\[0, 0\] is nan"),
        (lambda: gaussian([0, 1], [[0], [1]]), [0, 1, 1], None, r"covars_\[0, 0\] is 0"),
        (categorical, [0, -1, 1], None, r"X\[1\] is -1"),
        (categorical, [0, 2, 1], None, r"X\[1\] is 2"),
        (categorical, [0.0, 1.0, 1.0], None, r"X\[0\] is the float"),
        (categorical, [[0, 1, 1], [1, 0, 0]], None, "lengths"),
        (categorical, [], None, "X is empty"),
        (categorical, [0, 1, 1], [2], "lengths sums to 2"),
        (categorical, [0, 1, 1], [2, 2], "lengths sums to 4"),
        (categorical, [0, 1, 1], [], "lengths sums to 0"),
        (categorical, [0, 1, 1], [1.0, 2.0], "lengths must hold integers"),
        (categorical, [0, 1, 1, 0], [-1, 5], r"lengths\[0\] is -1"),
        (lambda: gaussian([[0] * 3, [1] * 3]), [[0.5], [1.0]], None, "1 feature.* has 3"),
        (lambda: gaussian([0, 3]), [0.0, np.nan, 3.0], None, r"X\[1, 0\] is nan.*masked_invalid"),
    ],
)
@pytest.mark.parametrize("method", ["score", "decode", "fit"])
def test_refusals(make, X, lengths, message, method):
    with pytest.raises(ValueError, match=message):
        getattr(make(), method)(X, lengths)


def test_rows_slightly_off_are_used_as_given():
    model = categorical([[1.0], [1.0]], [1, 0], [[0.9 + 9e-6, 0.1], [0.2, 0.8]])
    assert model.score([0, 0]) == pytest.approx(np.log1p(9e-6), rel=1e-9)


def test_the_largest_uint8_symbol():
    assert hmm.CategoricalHMM(2).fit(np.array([0, 255, 3], np.uint8)).n_features == 256


def test_a_vector_and_an_empty_sequence():
    model = categorical()
    assert model.score([0, 1, 1]) == pytest.approx(-2.319476960664264, rel=1e-14)
    assert model.score([0, 1, 1], [2, 0, 1]) == pytest.approx(-2.296851561146285, rel=1e-14)
    log_prob, path = model.decode([0, 1, 1], [2, 0, 1])
    assert (log_prob, path.tolist()) == (pytest.approx(-3.5473798918402366, rel=1e-14), [1, 1, 1])


def test_a_masked_nan_is_missing():
    score = gaussian([0, 3]).score(np.ma.masked_invalid([0.0, np.nan, 3.0]))
    assert score == pytest.approx(-4.209842440698633, rel=1e-14)


def test_an_unreachable_state_keeps_its_rows():
    moves = [[0.6, 0.4, 0], [0.3, 0.7, 0], [0.2, 0.3, 0.5]]
    model = categorical([[0.7, 0.3], [0.4, 0.6], [0.5, 0.5]], [0.5, 0.5, 0], moves)
    model.fit([0, 1, 1, 0, 0, 1, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0, 0, 1])
    assert_allclose(model.startprob_, [0.5819879358173141, 0.4180120641826859, 0], 1e-13)
    assert_allclose(model.transmat_[:, 0], [0.5504873918815055, 0.2990919796093833, 0.2], 1e-13)
    assert_allclose(
        model.emissionprob_[:, 0], [0.6424103996106665, 0.39910854247756405, 0.5], 1e-13
    )
    assert model.transmat_[2].tolist() == moves[2]


def test_a_state_that_is_never_left_keeps_its_row():
    model = categorical(np.eye(2), [1, 0]).fit([0] * 7 + [1])
    assert_allclose(model.transmat_, [[6 / 7, 1 / 7], [0.2, 0.8]], 1e-14)
    assert_array_equal(model.emissionprob_, np.eye(2))


def test_a_gaussian_far_from_the_data_stays_there():
    model = gaussian([0, 1000]).fit([0.1, -0.3, 0.5, 0.2, -0.7, 0.4, 0.0, -0.1])
    assert_array_equal(model.transmat_, [[1, 0], [0.2, 0.8]])
    assert_allclose(model.means_.ravel(), [0.0125, 1000], 1e-14)
    assert_allclose(model.covars_.ravel(), [0.13234375, 1], 1e-14)


SPIKE = 4.104314520541396e-197
UNDERFLOWS = {
    "outlier": (
        gaussian([0, 3]),
        [0.0, 45.0, 3.0],
        -887.8877757521963,
        [[0.9183816145825376, 0.08161838541746233], [0.0027695573837135425, 0.9972304426162865]],
        [[2.610947468231181e-57, 0.9183816145825376], [0.0027695573837135425, 1.0788488280337487]],
    ),
    "block-diagonal": (
        categorical([[0.9, 0.1], [0.1, 0.9]], moves=np.eye(2)),
        [0] * 400 + [1] * 800,
        -1006.0155969044392,
        [[0, 1], [0, 1]],
        [[0, 0], [0, 1199]],
    ),
    "left-to-right": (
        gaussian([0, 30], start=[1, 0], moves=[[0.9, 0.1], [0, 1]]),
        [0.0, 30.0, 30.0, 0.0, 0.0, 0.0, 0.0],
        -907.0647328263797,
        [[1, 0], [1, SPIKE]],
        [[6, SPIKE], [0, 0]],
    ),
    "unreachable-beta": (
        categorical([[0.1, 0.9], [0.9, 0.1]], [1, 0], np.eye(2)),
        [0] * 400,
        -921.0340371976182,
        [[1, 0], [1, 0]],
        [[399, 0], [0, 0]],
    ),
    "tiny-emission": (
        categorical([[1, 1e-301], [1, 2e-301]]),
        [0, 1, 0],
        -692.7065494347753,
        [[0.3793103448275862, 0.6206896551724138], [0.46551724137931033, 0.5344827586206896]],
        [[0.6517241379310345, 0.10689655172413794], [0.19310344827586207, 1.0482758620689656]],
    ),
    "tiny-transition": (
        categorical([[1, 0], [0.5, 0.5]], [1, 0], [[1, 1e-300], [0, 1]]),
        [0, 1, 1],
        -692.1618222593336,
        [[1, 0], [0, 1]],
        [[0, 1], [0, 1]],
    ),
}


@pytest.mark.parametrize("copies", [1, 8])
@pytest.mark.parametrize("implementation", ["log", "scaling"])
@pytest.mark.parametrize("name", UNDERFLOWS)
def test_underflow(name, implementation, copies):
    model, X, score, ends, moves = UNDERFLOWS[name]
    model.set_params(implementation=implementation)
    batch = X * copies, [len(X)] * copies
    assert_allclose(model.score_sequences(*batch), score, 1e-14)
    assert_allclose(model.predict_proba(*batch)[[0, -1]], ends, 1e-12)
    logs = model._compute_log_likelihood(np.array(batch[0]))
    counts = fasthmm.expected_counts(model.startprob_, model.transmat_, logs, batch[1])
    assert_allclose(counts.transitions / copies, moves, 1e-12)


def test_densities_beyond_the_range_of_a_float():
    many = gaussian([[0] * 600, [0.1] * 600]).score(np.ones((2, 600)))
    assert many == pytest.approx(-1589.6425305774815, rel=1e-14)
    sharp = gaussian([[0] * 200, [0.001] * 200], 1e-6).score(np.zeros((2, 200)))
    assert sharp == pytest.approx(2394.7281906147678, rel=1e-14)


@pytest.mark.parametrize("n_states", [2, 3])
def test_ties(n_states):
    uniform = np.full((n_states, n_states), 1 / n_states)
    model = categorical([HALVES] * n_states, uniform[0], uniform)
    assert model.predict([0] * 4).tolist() == [n_states - 1] * 3 + [0]


def test_map_returns_its_own_path_score():
    log_prob, path = categorical().decode([0, 1, 1], algorithm="map")
    assert (log_prob, path.tolist()) == (pytest.approx(-3.0773762625945014, rel=1e-14), [1, 1, 1])
    model = categorical([[1]] * 3, [0.4, 0.3, 0.3], [[1, 0, 0], [0, 0, 1], [0, 0, 1]])
    log_prob, path = model.decode([0, 0], algorithm="map")
    assert (log_prob, path.tolist(), model.predict([0, 0]).tolist()) == (-np.inf, [0, 2], [0, 0])


def test_a_large_offset():
    model = gaussian([1e9, 1e9 + 5]).fit(1e9 + TWO_REGIMES)
    assert_allclose(model.startprob_, [0.9945357742641306, 0.005464225735869354], 1e-12)
    assert_allclose(model.transmat_[:, 0], [0.9508830169804598, 0.0008830533205505392], 1e-12)
    assert_allclose(model.means_.ravel(), [1000000000.6213686, 1000000005.132829], 3e-16)
    assert_allclose(model.covars_.ravel(), [0.8004804570019256, 1.244711715598271], 1e-12)


@pytest.mark.parametrize(
    ("offset", "X", "variances"),
    [
        (1e4, (1e4 + TWO_REGIMES).astype(np.float32), [0.800570462697944, 1.2448662292421024]),
        (
            200,
            np.round(200 + TWO_REGIMES).astype(np.int16),
            [0.8161239099547463, 1.052120761345571],
        ),
    ],
)
def test_narrow_dtypes(offset, X, variances):
    assert_allclose(gaussian([offset, offset + 5]).fit(X).covars_.ravel(), variances, 1e-12)


def test_set_params_takes_effect():
    model = gaussian([1, 2], 4, n_iter=2, tol=-np.inf).set_params(n_iter=20)
    assert (model.fit(TWO_REGIMES).monitor_.iter, model.monitor_.stop_reason) == (20, "n_iter")
    assert model.monitor_.converged
    model = gaussian([1, 2], 4, n_iter=100).set_params(tol=1e9)
    assert (model.fit(TWO_REGIMES).monitor_.iter, model.monitor_.stop_reason) == (2, "tol")


def test_the_default_prior_does_not_swamp_small_data():
    model = gaussian([0, 0.005], 1e-6, n_iter=50).fit(TWO_REGIMES / 1000)
    ratios = model.covars_.ravel() / [8.2e-07, 1.18e-06]
    assert (abs(np.log2(ratios)) < 1).all()
    explicit = gaussian([0, 0.005], 1e-6, covars_prior=0.01).fit(TWO_REGIMES / 1000)
    assert explicit.covars_.min() > 4e-4


@pytest.mark.parametrize("copies", [1, 8, 40])
def test_a_state_that_only_a_faded_path_reaches_is_still_fitted(copies):
    generator = np.random.default_rng(0)
    X = np.tile(np.r_[generator.normal(0, 1, 300), generator.normal(3, 1, 100)], copies)[
        :, np.newaxis
    ]
    scores = []
    for library in hmm, hmmlearn.hmm:
        model = library.GaussianHMM(3, init_params="", params="tm", n_iter=5, tol=-np.inf)
        model.startprob_, model.transmat_ = (
            np.eye(3)[0],
            np.array([[0.99, 0.01, 0], [0, 0.9, 0.1], [0, 0, 1]]),
        )
        model.means_, model.covars_ = np.array([[0.0], [44], [3]]), np.ones((3, 1))
        scores.append(model.fit(X, [400] * copies).score(X[:400]))
    assert scores[0] == pytest.approx(scores[1], rel=1e-9)
