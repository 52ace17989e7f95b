"""Each kind of fault, and each habit of scikit-learn, in all the families."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fasthmm import hmm
from fasthmm.errors import FitWarning
from tests.models import (
    FAMILIES,
    TYPES,
    VARIANTS,
    assert_same_parameters,
    blank,
    build,
    draw,
    parameters,
)

NORMAL = [variant for variant in VARIANTS if "-" in variant]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_bad_value_in_any_parameter_is_named(variant):
    X = draw(build(variant), 5)[0]
    for name, value in parameters(build(variant)).items():
        for bad in (np.nan, np.inf) if name == "means_" else (np.nan, np.inf, -1.0):
            model, broken = build(variant), value.copy()
            model.score(X)
            broken.flat[0] = bad
            with pytest.raises(ValueError, match=name):  # noqa: PT012
                setattr(model, name, broken)
                model.score(X)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_edit_in_place_is_seen_by_the_next_call(family):
    model, fresh = build(family), build(family)
    X = draw(model, 9)[0]
    before = model.score(X)
    for name in model._letters.values():
        getattr(model, name)[:] = getattr(model, name)[::-1].copy()
        setattr(fresh, name, getattr(fresh, name)[::-1].copy())
        assert model.score(X) == fresh.score(X) != before
        before = model.score(X)


@pytest.mark.parametrize("family", FAMILIES)
def test_bad_observations(family):
    model = build(family)
    X = draw(model, 5)[0].astype(float)
    for value, message in (np.nan, "masked_invalid"), (np.inf, r"X\[3, 0\] is inf"):
        X[3, 0] = value
        with pytest.raises(ValueError, match=message):
            model.score(X)
    with pytest.raises(ValueError, match=r"feature|one column"):
        model.score(np.ones((4, 2), int))
    with pytest.raises(ValueError, match="lengths"):
        model.score(np.ones((2, 4, 3), int))


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
@pytest.mark.parametrize("value", [-1, 0.5])
def test_counts_must_be_whole_and_not_negative(family, value):
    with pytest.raises(ValueError, match=rf"X\[0, 1\] is {value}"):
        build(family).score([[1, value, 2]])


def test_a_rate_of_zero_allows_only_zero():
    model = build("poisson", 1, n_features=2)
    model.lambdas_ = [[0.0, 2.0]]
    assert model.score_sequences([[0, 1], [1, 1]], [1, 1]) == pytest.approx(
        [np.log(2) - 2, -np.inf]
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_unreachable_state_keeps_everything(variant):
    model = build(variant, n_iter=3)
    model.startprob_ = np.array([0.5, 0.5, 0])
    model.transmat_[:2] = [0.4, 0.6, 0]
    before = parameters(model)
    for name, value in parameters(model.fit(draw(model, 300)[0])).items():
        if (variant, name) != ("gaussian-tied", "covars_"):
            assert_array_equal(value[2], before[name][2], err_msg=name)


@pytest.mark.parametrize("variant", NORMAL)
def test_an_offset_changes_only_the_means(variant):
    near, far = build(variant, n_iter=1), build(variant, n_iter=1)
    X = draw(near, 400)[0] + 2.0**30 - 2.0**30
    far.means_ = near.means_ + 2.0**30
    near.means_ = far.means_ - 2.0**30
    assert_allclose(far.fit(X + 2.0**30).covars_, near.fit(X).covars_, 1e-11)


def test_variances_are_right_even_from_a_distant_start():
    model = build("gaussian-full", 1, n_iter=1, covars_prior=0.0)
    X = draw(model, 1000)[0] + 1e8
    assert_allclose(model.fit(X).covars_[0], np.cov(X.T, ddof=0), 1e-7)


@pytest.mark.parametrize("variant", NORMAL)
def test_default_fits_follow_the_scale_of_small_data(variant):
    X = draw(build(variant), 600)[0]
    small, smaller = (blank(variant, random_state=0).fit(X * 2.0**-n) for n in (8, 20))
    assert_allclose(smaller.covars_ * 2.0**24, small.covars_, 1e-6)


@pytest.mark.parametrize("kind", TYPES)
def test_a_collapse_names_the_state_and_leaves_a_usable_model(kind):
    X, message = np.full((30, 3), 0.1), r"covariance of (every state|state \d).* covars_"
    model = build(f"gaussian-{kind}", n_iter=50, tol=-np.inf, covars_prior=0.0)
    with pytest.raises(ValueError, match=message):
        model.fit(X)
    assert model.monitor_.stop_reason == "error"
    assert np.isfinite(model.score(X))
    with pytest.warns(FitWarning, match=message):
        model = build(f"gmm-{kind}", n_iter=50, tol=-np.inf).fit(X)
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize("kind", TYPES)
def test_an_edit_of_covars_takes_effect_or_raises(kind):
    model, X = build(f"gaussian-{kind}"), np.ones((2, 3))
    before = model.score(X)
    if kind == "full":
        model.covars_[0] *= 4
    else:
        with pytest.raises(ValueError, match="read-only"):
            model.covars_[0] *= 4
        model.covars_ = model.covars_ * 4
    assert model.score(X) != before


def test_a_singular_matrix_under_a_prior_gets_a_ridge():
    X = np.repeat(np.random.default_rng(0).normal(size=(50, 1)), 2, axis=1)
    with pytest.warns(FitWarning, match="state 0 collapsed"):
        model = hmm.GaussianHMM(1, "full").fit(X)
    assert np.linalg.eigvalsh(model.covars_[0])[0] == pytest.approx(1e-7, rel=1e-3)


@pytest.mark.parametrize("kind", TYPES)
def test_covars_round_trip(kind):
    model = build(f"gaussian-{kind}", 2, n_features=2)
    before = model.covars_.copy()
    model.covars_ = model.covars_
    assert before.shape == (2, 2, 2)
    assert_array_equal(model.covars_, before)


@pytest.mark.parametrize("kind", ["diag", "spherical", "tied"])
def test_matrices_that_do_not_fit_the_type_are_refused(kind):
    with pytest.raises(ValueError, match="does not fit"):
        build(f"gaussian-{kind}").covars_ = build("gaussian-full").covars_


@pytest.mark.parametrize("family", FAMILIES)
def test_refits_clones_and_pickles_repeat(family):
    X = draw(build(family), 300)[0]
    model = blank(family, random_state=0, n_iter=2).fit(X)
    model.score(X)
    first = pickle.loads(pickle.dumps(model))
    assert first.score(X) == model.score(X)
    assert model.random_state == 0
    assert_same_parameters(model.fit(X), first, 0)
    assert_same_parameters(clone(model).fit(X), first, 0)


@pytest.mark.parametrize("family", FAMILIES)
def test_not_fitted(family):
    model = blank(family)
    calls = check_is_fitted, lambda m: m.score([[1]]), lambda m: m.sample(), lambda m: m.chain
    for call in calls:
        with pytest.raises(NotFittedError):
            call(model)


@pytest.mark.parametrize("family", FAMILIES)
def test_pandas_input(family):
    model = build(family, n_features=3 if family in ("categorical", "multinomial") else 1)
    X = draw(model, 20)[0]
    frame = pd.DataFrame(X, index=pd.date_range("2020", periods=20))
    inputs = [frame, frame.convert_dtypes()] + [frame[0]] * (X.shape[1] == 1)
    for given in inputs:
        assert model.score(given, pd.Series([5, 15])) == model.score(X, [5, 15])


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_fast_sampler_draws_from_the_model(variant):
    model = build(variant)
    X, states = draw(model, 60_000)
    refitted = build(variant, n_iter=1).fit(X, states=states)
    refitted.startprob_ = model.startprob_
    assert_same_parameters(refitted, model, rtol=0.08, atol=0.08)
    assert_array_equal(draw(model, 60_000)[0], X)
    assert model.sample(3, np.random.default_rng(0), currstate=2)[1][0] == 2


def test_verbose_shows_a_bar_and_a_line_for_each_iteration(capsys):
    model = build("poisson", n_iter=3, tol=-np.inf).set_params(verbose=True)
    model.fit(draw(model, 50)[0])
    out, err = capsys.readouterr()
    assert not out
    assert [line.split()[0] for line in err.splitlines()] == ["1", "2", "3", "EM"]
    assert "3/3" in err


def test_a_stray_huge_symbol_is_refused_before_any_allocation():
    with pytest.raises(ValueError, match="largest symbol in X is 1000000000000"):
        hmm.CategoricalHMM(2).fit([0, 1, 10**12])


@pytest.mark.filterwarnings("ignore:the covariance")
@pytest.mark.parametrize("seed", range(5))
def test_a_duplicated_feature_is_ridged_in_every_state(seed):
    X = np.random.default_rng(seed).normal(size=(300, 2))[:, [0, 1, 0]]
    assert np.isfinite(hmm.GaussianHMM(3, "full", random_state=seed).fit(X).score(X))


@pytest.mark.parametrize("kind", TYPES)
def test_a_refit_follows_new_settings(kind):
    X = draw(build("gaussian-full"), 200)[0]
    for other in TYPES:
        model = blank(f"gaussian-{kind}", random_state=0, n_iter=1).fit(X)
        model.set_params(n_components=4, covariance_type=other).fit(X)
        assert_same_parameters(model, clone(model).fit(X), 0)


def test_the_default_prior_holds_beside_a_wild_outlier():
    X = np.r_[np.random.default_rng(0).normal(size=99), 1e20]
    assert hmm.GaussianHMM(2, random_state=0).fit(X).covars_.min() == pytest.approx(0.01)


def test_a_missing_value_of_pandas_is_named():
    frame = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [0.5, 1.5]})
    with pytest.raises(ValueError, match=r"X\[1, 0\] is <NA>.* masked"):
        build("gaussian-diag", n_features=2).score(frame)
