import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fasthmm import ImpossibleSequenceError, hmm
from fasthmm.base import ConvergenceMonitor
from fasthmm.errors import FitWarning
from fasthmm.estimator.trainer import Trainer
from fasthmm.training.corpus import LocalCorpus
from tests.models import (
    FAMILIES,
    VARIANTS,
    assert_same_parameters,
    blank,
    build,
    draw,
    parameters,
    reference_logs,
    with_gaps,
)
from tests.oracles import enumerate_paths, split


def normalised(counts):
    return counts / counts.sum(axis=-1, keepdims=True)


@given(st.sampled_from(["categorical", "poisson", "gaussian-diag"]), st.integers(0, 2**32))
def test_one_step_with_gaps_labels_and_weights_against_enumeration(variant, seed):
    rng, lengths = np.random.default_rng(seed), [4, 5, 3, 4, 5, 4, 5, 5]
    model = build(variant, 2, seed=seed, n_iter=1)
    X = with_gaps(model, draw(model, sum(lengths), seed)[0], rng, 0.2)
    states, weights = rng.choice([-1, -1, 0, 1], len(X)), rng.uniform(0.1, 3, len(lengths))
    parts = split(reference_logs(model, X, states), lengths)
    exact = [enumerate_paths(model.startprob_, model.transmat_, logs) for logs in parts]
    posteriors = np.vstack([e.posteriors * w for e, w in zip(exact, weights, strict=True)])
    model.fit(X, lengths, states, weights)

    assert_allclose(model.monitor_.history, [weights @ [e.score for e in exact]], 1e-12)
    assert_allclose(model.startprob_, normalised(weights @ [e.posteriors[0] for e in exact]), 1e-11)
    moves = np.tensordot(weights, [e.moves for e in exact], 1)
    assert_allclose(model.transmat_, normalised(moves), 1e-11)
    if variant == "categorical":
        counts = posteriors.T @ (np.arange(3) == X).filled(False)
        assert_allclose(model.emissionprob_, normalised(counts), 1e-11)
        return
    seen = posteriors.T @ ~X.mask
    means = posteriors.T @ X.filled(0) / seen
    assert_allclose(model.lambdas_ if variant == "poisson" else model.means_, means, 1e-11, 1e-13)
    if variant == "gaussian-diag":
        scatter = [posteriors[:, k] @ ((X - means[k]) ** 2).filled(0) for k in range(2)]
        assert_allclose(model._covars_, (0.01 + np.array(scatter)) / seen, 1e-11)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_likelihood_never_falls_with_gaps_and_labels(variant):
    rng = np.random.default_rng(0)
    X, states = draw(build(variant), 900)
    X, states = with_gaps(build(variant), X, rng), np.where(rng.random(900) < 0.1, states, -1)
    options = {"covars_prior": 0.0} if variant.startswith("gaussian") else {}
    model = blank(variant, random_state=0, n_iter=15, tol=-np.inf, **options)
    assert np.diff(model.fit(X, [30] * 30, states).monitor_.history).min() > -1e-9
    assert (
        model.score(X, [30] * 30, states=states)
        > build(variant).score(X, [30] * 30, states=states) - 15
    )


@pytest.mark.parametrize("cut", [False, True], ids=["whole", "cut"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_weight_counts_a_sequence_that_many_times(family, cut, request):
    if cut:
        request.getfixturevalue("tiny_pieces")
    lengths, weights = [90, 5, 40, 7, 6, 52], [2, 1, 0, 3, 0, 1]
    X = draw(build(family), 200)[0]
    repeated = [part for part, n in zip(split(X, lengths), weights, strict=True) for _ in range(n)]
    expected = build(family, n_iter=2).fit(np.vstack(repeated), [len(part) for part in repeated])
    weighted = build(family, n_iter=2).fit(X, lengths, sample_weight=weights)
    assert_same_parameters(weighted, expected, 1e-10)


def test_full_labels_are_plain_counting(tiny_pieces):
    X, states = draw(build("categorical"), 500)
    model = hmm.CategoricalHMM(3).fit(X, [100] * 5, states)
    moves, emitted = np.zeros((3, 3)), np.zeros((3, 3))
    runs = states.reshape(5, 100)
    np.add.at(moves, (runs[:, :-1], runs[:, 1:]), 1)
    np.add.at(emitted, (states, X[:, 0]), 1)
    assert_array_equal(model.startprob_, np.bincount(runs[:, 0], minlength=3) / 5)
    assert_array_equal(model.transmat_, normalised(moves))
    assert_array_equal(model.emissionprob_, normalised(emitted))


@pytest.mark.parametrize("seed", range(4))
def test_a_few_labels_decide_which_state_is_which(seed):
    truth = np.repeat([2, 0, 1, 2], 50)
    X = 10.0 * truth + np.random.default_rng(seed).normal(size=200)
    states = np.where(np.isin(np.arange(200), [10, 60]), truth, -1)
    assert_array_equal(
        hmm.GaussianHMM(3, random_state=seed).fit(X, states=states).predict(X), truth
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"states": [0, 3, 0, 0]}, r"states\[1\] is 3"),
        ({"states": [0, -2, 0, 0]}, r"states\[1\] is -2"),
        ({"states": [0, 0]}, "2 labels, but there are 4 steps"),
        ({"sample_weight": [1, -1]}, r"sample_weight\[1\] is -1"),
        ({"sample_weight": [np.nan, 1]}, r"sample_weight\[0\] is nan"),
        ({"sample_weight": [1, 1, 1, 1]}, "one weight for each of the 2 sequences"),
        ({"sample_weight": [0, 0]}, "nothing to fit"),
        ({"sample_weight": [1e-300, 0]}, "scale them up"),
    ],
)
def test_bad_labels_and_weights(arguments, message):
    with pytest.raises(ValueError, match=message):
        build("categorical").fit([0, 1, 2, 1], [2, 2], **arguments)


@pytest.mark.parametrize("states", [[0, 0, 0, 1], [-1, -1, 0, 1]])
def test_labels_that_the_model_rules_out(states):
    model = build("categorical")
    model.transmat_ = np.eye(3)
    with pytest.raises(ImpossibleSequenceError, match=r"sequence 1 .* step 1, which is labelled 1"):
        model.fit([0, 1, 2, 1], [2, 2], states)


@pytest.mark.parametrize("n_states", [5, 90])
def test_a_sparse_model_stays_sparse_and_learns_the_same(n_states):
    dense, thin = (build("poisson", n_states, n_iter=3, transmat_prior=1.5) for _ in range(2))
    dense.transmat_ = (np.eye(n_states) + np.roll(np.eye(n_states), 1, axis=1)) / 2
    thin.transmat_ = sparse.coo_matrix(dense.transmat_)
    X = draw(dense, 400)[0]
    assert_array_equal(thin.sample(50, 0)[0], dense.sample(50, 0)[0])
    assert_same_parameters(thin.fit(X), dense.fit(X), 1e-11)
    assert thin.transmat_.nnz == 2 * n_states


@pytest.mark.parametrize("family", FAMILIES)
def test_restarts_keep_the_best_and_record_all(family):
    X = draw(build(family), 400)[0]
    single = blank(family, random_state=3, n_iter=3).fit(X)
    model = blank(family, random_state=3, n_iter=3, n_init=4).fit(X)
    assert len(set(model.init_scores_)) == 4
    assert model.init_scores_[0] == single.score(X)
    assert model.score(X) == model.init_scores_.max()
    assert model.random_state == 3
    assert_array_equal(model.init_scores_.copy(), model.fit(X).init_scores_)


@pytest.mark.parametrize(("gain", "first_wins"), [(1e-13, True), (1e-9, False)])
def test_rounding_does_not_choose_among_starts(gain, first_wins, monkeypatch):
    X, scores = draw(build("poisson"), 100)[0], iter([-100, -100 + gain])
    monkeypatch.setattr(Trainer, "final_score", lambda _: next(scores))
    first, best = (blank("poisson", random_state=0, n_iter=1, n_init=n).fit(X) for n in (1, 2))
    assert np.array_equal(best.lambdas_, first.lambdas_) == first_wins
    assert best.init_scores_.argmax() == (0 if first_wins else 1)


class Interrupting(ConvergenceMonitor):
    def report(self, log_prob):
        super().report(log_prob)
        if self.iter == 2:
            raise KeyboardInterrupt


@pytest.mark.parametrize("family", FAMILIES)
def test_an_interrupted_fit_keeps_its_last_iteration(family):
    X, model = draw(build(family), 300)[0], build(family)
    model.monitor_ = Interrupting(-np.inf, 10, False)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X)
    assert model.monitor_.stop_reason == "interrupted"
    assert_same_parameters(model, build(family, n_iter=2).fit(X), 0)


def test_a_fit_that_cannot_start_leaves_the_old_model():
    model = build("gaussian-diag", init_params="stmc")
    with pytest.raises(ValueError, match="3 means cannot be initialised from 2"):
        model.fit(np.eye(2, 3))
    assert_same_parameters(model, build("gaussian-diag"), 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_identical_states_are_reported(family):
    model = build(family, n_iter=2)
    X = draw(model, 200)[0]
    with warnings.catch_warnings(action="error"):
        build(family, n_iter=1).fit(X, [20] * 10)
    for name, value in parameters(model).items():
        value[2] = value[0]
        setattr(model, name, value)
    model.startprob_, model.transmat_ = np.full(3, 1 / 3), np.full((3, 3), 1 / 3)
    with pytest.warns(FitWarning, match=r"states 0 and 2 identical.* n_init"):
        model.fit(X, [20] * 10)


def test_a_collapsed_start_is_reported_at_the_caller():
    X = draw(build("gaussian-diag"), 200)[0]
    with pytest.warns(FitWarning, match=r"one sequence.* startprob_prior") as caught:
        build("gaussian-diag").fit(X)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        build("gaussian-diag", startprob_prior=2.0).fit(X)


@pytest.mark.parametrize("variant", ["poisson", "gaussian-full", "gmm-diag"])
def test_a_sequence_of_no_weight_does_not_move_the_start(variant):
    X = draw(build(variant), 300)[0]
    padded = blank(variant, random_state=0, n_iter=2)
    padded.fit(np.vstack([X, X[:50] + 999]), [300, 50], sample_weight=[1, 0])
    assert_same_parameters(padded, blank(variant, random_state=0, n_iter=2).fit(X), 1e-9)


def test_masked_labels_are_unknown():
    model, labels = build("categorical"), np.ma.masked_invalid([np.nan, 2, np.nan])
    assert model.score([0, 1, 2], states=labels) == model.score([0, 1, 2], states=[-1, 2, -1])


@pytest.mark.parametrize("variant", VARIANTS)
def test_small_weights_fit_as_weights_of_one(variant):
    X = draw(build(variant), 400)[0]
    plain, small = (
        blank(variant, random_state=0, n_iter=15).fit(X, [100] * 4, sample_weight=weights)
        for weights in (np.array([1, 0.5, 1, 1]), np.array([1, 0.5, 1, 1]) * 2.0**-70)
    )
    assert (small.monitor_.iter, small.monitor_.tol) == (plain.monitor_.iter, 0.01)
    assert_same_parameters(small, plain, 1e-9)


def findings(model, *data):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.fit(*data)
    assert all(warning.category is FitWarning for warning in caught)
    return [str(warning.message) for warning in caught]


def test_a_fit_says_one_thing_at_most():
    X = np.random.default_rng(0).normal(np.tile(np.repeat([0.0, 1.0, 2.0], 50), 20))
    (finding,) = findings(hmm.GaussianHMM(3, random_state=2, n_init=2, n_iter=3), X)
    assert "n_iter=3 while still gaining" in finding
    assert not findings(hmm.GaussianHMM(3, random_state=2, n_iter=500), X, [150] * 20)
    model = hmm.GaussianHMM(3, init_params="stc", random_state=0)
    model.means_ = [[0.0], [1000.0], [2.0]]
    (finding,) = findings(model, X)
    assert "state 1 unused" in finding


@pytest.mark.parametrize("kind", ["diag", "spherical", "full"])
def test_a_mixture_fits_heavy_tails(kind):
    said = []
    for seed in range(20):
        X = np.random.default_rng(seed).standard_t(2, (300, 2))
        model = hmm.GMMHMM(2, n_mix=2, covariance_type=kind, random_state=seed)
        said += findings(model, X)
        assert np.isfinite(model.score(X))
    assert any("collapsed and was held" in finding for finding in said)


@pytest.mark.parametrize("period", [2, 4, 6])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_sample_of_periodic_data_has_every_phase(period, labelled, monkeypatch):
    monkeypatch.setattr(LocalCorpus, "sample_rows", lambda *_: 100)
    phases = np.arange(1200) % period
    X = np.random.default_rng(0).normal(100.0 * phases)
    model = hmm.GaussianHMM(period, n_iter=0, random_state=0)
    means = model.fit(X, states=phases if labelled else None).means_.ravel()
    assert_allclose(means if labelled else np.sort(means), 100 * np.arange(period), atol=2)


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_a_mixture_starts_beside_a_huge_outlier(kind):
    X = np.random.default_rng(0).normal(size=(300, 2))
    X[100] = 1e9
    model = hmm.GMMHMM(2, n_mix=2, covariance_type=kind, random_state=0)
    findings(model, X)
    assert np.isfinite(model.score(X))


def test_a_narrow_component_of_many_steps_is_not_held():
    X = np.random.default_rng(0).normal(np.repeat([0, 9], 200), np.repeat([5e-7, 1], 200))
    model = hmm.GMMHMM(2, random_state=0, n_iter=30)
    assert not any("held" in finding for finding in findings(model, X))
    assert model.covars_.min() == pytest.approx(X[:200].var(), rel=1e-6, abs=0)


def test_a_warning_names_the_line_that_fits():
    with pytest.warns(FitWarning) as caught:
        hmm.GaussianHMM(2, n_iter=2, random_state=0).fit(np.arange(200.0) % 17)
    assert caught[0].filename == __file__
