"""Published fits of models with lags, mixed columns and covariates."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.regime_switching.tests import test_markov_regression as series

import fasthmm
from fasthmm import HMM
from fasthmm import emissions as em
from fasthmm import transitions as tr


@pytest.fixture(scope="module")
def speed():
    path = Path(os.environ.get("FASTHMM_DATA", "absent"), "series", "speed.csv")
    if not path.exists():
        pytest.skip("the speed data are not under FASTHMM_DATA")
    trials = pd.read_csv(path)[["rt", "corr", "Pacc"]]
    trials["run"] = np.repeat([0, 1, 2], [168, 134, 137])
    trials["earlier"] = trials.groupby("run")["Pacc"].shift()
    return trials


@pytest.mark.parametrize("seed", range(3))
def test_the_funds_rate_with_a_lag(seed):
    fit = fasthmm.fit(
        series.fedfunds, 2, em.Regression(lags=1, covariance_type="tied"), random_state=seed
    )
    assert fit.log_likelihood == pytest.approx(-264.71069, abs=1e-4)
    assert np.sort(fit.model.emissions.coefficients.ravel()) == pytest.approx(
        [0.7631, 1.0612], abs=1e-3
    )
    assert fit.n_parameters == 7
    assert fit.bic == pytest.approx(7 * np.log(len(series.fedfunds) - 1) - 2 * fit.log_likelihood)


@pytest.mark.parametrize("seed", range(3))
def test_absolute_returns_with_a_lag(seed):
    fit = fasthmm.fit(series.areturns, 2, em.Regression(lags=1), random_state=seed)
    found = fit.model.emissions
    order = np.argsort(found.covariances.ravel())
    assert fit.log_likelihood == pytest.approx(-745.79770, abs=1e-4)
    assert found.coefficients.ravel()[order] == pytest.approx([0.0791, 0.5280], abs=1e-3)
    assert found.covariances.ravel()[order] == pytest.approx([0.3476, 2.5771], abs=1e-3)
    errors = fit.standard_errors.emissions.coefficients.ravel()[order]
    assert errors == pytest.approx([0.0302, 0.0858], rel=0.01)


def test_the_fixed_model_of_speed(speed):
    families = {
        "rt": em.Gaussian([5.52, 6.39], [0.202**2, 0.24**2]),
        "corr": em.Categorical([[0.528, 0.472], [0.902, 0.098]], symbols=["cor", "inc"]),
    }
    model = HMM([0, 1], [[0.899, 0.101], [0.084, 0.916]], families)
    assert model.score(speed, groups="run") == pytest.approx(-296.115107102, abs=1e-8)


@pytest.mark.parametrize(("covariate", "expected"), [("earlier", -248.9722), ("Pacc", -247.8915)])
def test_speed_with_a_logit(speed, covariate, expected):
    families = {"rt": em.Gaussian(), "corr": em.Categorical()}
    fit = fasthmm.fit(speed, 2, families, groups="run", transitions=tr.Logit(on=[covariate]))
    assert fit.log_likelihood == pytest.approx(expected, abs=2e-4)
    assert fit.n_parameters == 11
