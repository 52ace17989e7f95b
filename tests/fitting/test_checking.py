"""Standard errors, residuals and forecasts are what they claim to be."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fasthmm
from fasthmm import HMM
from fasthmm import emissions as em
from tests.models import VARIANTS, build

STICKY = [[0.9, 0.1], [0.2, 0.8]]


def model_of(variant):
    return HMM("stationary", STICKY, HMM.from_estimator(build(variant, 2)).emissions)


@pytest.mark.parametrize("family", [em.Gaussian([0, 2.5], [1, 2]), em.Poisson([3, 9])])
def test_intervals_cover_the_truth(family):
    truth, generator = HMM("stationary", STICKY, family), np.random.default_rng(0)
    fits = fasthmm.fit_many(
        [truth.sample(800, generator)[0] for _ in range(200)], 2, type(family)()
    )
    hits = [
        abs(found.model.emissions.arrays()[name] - values)
        < 1.96 * getattr(found.standard_errors.emissions, name)
        for found in fits
        for name, values in family.arrays().items()
    ]
    assert 0.92 <= np.mean(hits) <= 0.98


@pytest.mark.parametrize("variant", [*VARIANTS, "mixture"])
def test_each_gradient_agrees_with_differences_of_the_score(variant, monkeypatch):
    parts = [em.Poisson([1, 20]), em.Poisson([8, 40])]
    truth = (
        HMM("stationary", STICKY, em.Mixture(parts, STICKY))
        if variant == "mixture"
        else model_of(variant)
    )
    X = truth.sample(1500, np.random.default_rng(0))[0]
    exact = fasthmm.fit(X, truth)._errors.values
    monkeypatch.setattr(type(truth.emissions), "gradient", lambda *_: None)
    for name, errors in fasthmm.fit(X, truth)._errors.values.items():
        assert np.isfinite(errors).any()
        assert_allclose(errors, exact[name], 2e-3, err_msg=name)


def test_one_state_has_the_textbook_errors():
    X = np.random.default_rng(0).normal(size=(400, 2)) @ [[1, 0.5], [0, 2]]
    found, c = fasthmm.fit(X, 1, em.Gaussian(covariance_type="full")), np.cov(X.T, ddof=0)
    errors, variances = found.standard_errors.emissions, c.diagonal()
    assert_allclose(errors.means[0], np.sqrt(variances / 400), 1e-5)
    assert_allclose(
        errors.covariances[0], np.sqrt((c**2 + np.outer(variances, variances)) / 400), 1e-5
    )


def test_an_estimate_on_its_boundary_has_no_error():
    found = fasthmm.fit([0] * 50 + [7, 9, 8, 12] * 15, 2, em.Poisson(), start="free")
    errors = found.standard_errors
    assert np.isnan([*errors.start, errors.emissions.rates[0, 0], *errors.transitions[1]]).all()
    assert errors.emissions.rates[1, 0] == pytest.approx(np.sqrt(9 / 60), 1e-2)
    assert "(boundary) is at the end of its range" in str(found.summary())


def test_what_the_data_leave_open_has_no_error():
    twins = HMM([0.5, 0.5], STICKY, em.Poisson([4, 4]))
    found = fasthmm.fit([3, 4, 5] * 20, twins, fixed="emissions")
    assert np.isnan(found.standard_errors.transitions).all()
    assert "(unidentified)" in str(found.summary())


@pytest.mark.parametrize("variant", VARIANTS)
def test_residuals_of_the_true_model_are_standard_normal(variant):
    truth = model_of(variant)
    for column in truth.residuals(truth.sample(4000, np.random.default_rng(0))[0]).T:
        assert stats.kstest(column, "norm").pvalue > 1e-3
        assert abs(np.corrcoef(column[1:], column[:-1])[0, 1]) < 0.06


def test_residuals_begin_anew_with_each_sequence_and_reach_far():
    model = HMM([1, 0], STICKY, em.Gaussian([0, 50], [1, 1]))
    assert_allclose(
        model.residuals([20, 50, -20, np.nan], [2, 2]), [20, stats.norm.ppf(0.95), -20, np.nan]
    )


@pytest.mark.parametrize("variant", ["poisson", "gaussian-full", "gmm-diag", "multinomial"])
def test_a_forecast_agrees_with_its_own_draws(variant):
    model = model_of(variant)
    X = model.sample(30, 0)[0]
    forecast = model.forecast(X, 3)
    ahead = [model.filter_proba(X)[-1] @ np.linalg.matrix_power(STICKY, h) for h in (1, 2, 3)]
    assert_allclose(forecast.states, ahead, 1e-13)
    futures = forecast.sample(4000)
    assert_allclose(futures.mean(axis=0), forecast.mean, atol=0.15)
    for level, quantile in zip([0.1, 0.5, 0.95], forecast.quantile([0.1, 0.5, 0.95]), strict=True):
        assert ((futures < quantile).mean(axis=0) < level + 0.03).all()
        assert ((futures <= quantile).mean(axis=0) > level - 0.03).all()


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_quantiles_are_exact(scale):
    forecast = HMM([1], [[1]], em.Gaussian([0], [scale**2])).forecast([0.0], 1)
    levels = [1e-9, 0.3, 1 - 1e-9]
    assert_allclose(forecast.quantile(levels)[:, 0], stats.norm.ppf(levels) * scale, 1e-9)


def test_residuals_do_not_share_the_stream_that_drew_the_data():
    tosses = (np.random.default_rng(0).random(3000) < 0.5) * 1
    assert (
        stats.kstest(HMM([1], [[1]], em.Categorical([[0.5, 0.5]])).residuals(tosses), "norm").pvalue
        > 1e-3
    )
