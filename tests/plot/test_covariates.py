import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.special import expit

import fasthmm
from fasthmm import HMM, plot
from fasthmm import emissions as em
from fasthmm import transitions as tr

NAME = "$x_{"


@pytest.fixture(scope="module")
def fitted():
    slopes = [[[0, 0], [1, 0.5]], [[-1, 0], [0, 0]]]
    moves = tr.Logit([NAME, "w"], intercepts=[[0, -1], [-1, 0]], coefficients=slopes)
    line = em.Regression("w", intercepts=[0, 5], coefficients=[1, -1], covariances=[1, 1])
    kinds = em.Categorical([[0.8, 0.2], [0.3, 0.7]], ["a", "b"])
    truth = HMM([0.5, 0.5], moves, {"y": line, "kind": kinds})
    covariates = pd.DataFrame(np.random.default_rng(1).normal(size=(500, 2)), columns=[NAME, "w"])
    data = truth.sample(500, 0, covariates=covariates)[0]
    yield fasthmm.fit(data, truth), data
    pyplot.close("all")


def test_a_band_is_the_interval_of_the_log_odds(fitted):
    fit = fitted[0]
    ax = plot.transition_probabilities(fit, NAME, values=[0, 1], at={"w": 0}, moves=[(0, 1)])
    odds, error = (part.transitions.intercepts[0, 1] for part in (fit.model, fit.standard_errors))
    corners = ax.collections[0].get_paths()[0].vertices
    assert ax.lines[0].get_ydata()[0] == pytest.approx(expit(odds))
    band = np.unique(corners[corners[:, 0] == 0, 1])
    assert band == pytest.approx(expit(odds + np.array([-1.96, 1.96]) * error), rel=1e-3)
    ax.figure.canvas.draw()
    assert ax.get_xlabel() == NAME


def test_stationary_curves_are_those_of_each_matrix(fitted):
    fit, data = fitted
    ax = plot.stationary_probabilities(fit, "w", at={NAME: 0.5})
    matrix = fit.model.transitions.matrices({NAME: [0.5], "w": [data.w.max()]})[0]
    shares = [line.get_ydata()[-1] for line in ax.lines]
    assert shares == pytest.approx(fasthmm.MarkovChain(matrix).stationary_distribution())
    assert len(ax.collections) == 2


def test_a_model_alone_needs_values_and_has_no_bands(fitted):
    model = fitted[0].model
    with pytest.raises(ValueError, match="give values= and at="):
        plot.transition_probabilities(model)
    assert not plot.transition_probabilities(model, values=[0, 1], at={"w": 0}).collections


def test_mixed_columns_are_drawn_one_at_a_time(fitted):
    fit, data = fitted
    total = plot.densities(fit, data, column="y").lines[-1]
    assert np.trapezoid(total.get_ydata(), total.get_xdata()) == pytest.approx(1, abs=0.02)
    ahead = fit.model.forecast(data, 3, covariates=data[:3])
    assert plot.forecast(ahead, data, column="y").lines[-1].get_ydata() == pytest.approx(
        ahead["y"].mean
    )
    assert plot.forecast(ahead, data, column="kind").get_ylabel() == "probability"
    assert plot.residuals(fit, data, column="kind").get_ylabel() == "residual of kind"
