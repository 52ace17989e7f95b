"""The plots of a model against its data draw the right numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import dates
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fasthmm
from fasthmm import HMM, plot
from fasthmm import emissions as em
from tests.models import VARIANTS, build, draw

STICKY = [[0.9, 0.1], [0.2, 0.8]]
ODD = r"$\broken$"
MODEL = HMM("stationary", STICKY, em.Gaussian([[0, 9], [3, 5]], [[1, 4], [1, 1]]), ["a", ODD])
COIN = HMM("stationary", STICKY, em.Categorical([[0.9, 0.1], [0.2, 0.8]], ["_heads", ODD]))
COUNTS = HMM("stationary", STICKY, em.Poisson([3, 12]))
X = MODEL.sample(200, 0)[0]
X[7, 1] = np.nan
COLUMNS = {ODD: X[:, 1], "who": np.resize(["x", "y"], 200), "a": X[:, 0]}


@pytest.fixture
def ax():
    ax = Figure().add_subplot()
    yield ax
    ax.figure.draw_without_rendering()  # raises if a label is read as mathematics


def texts(artists):
    return [artist.get_text() for artist in artists]


@pytest.mark.parametrize("library", [pd, pl])
def test_densities_are_weighted_by_the_shares_of_the_values_shown(library, ax):
    frame = library.DataFrame(COLUMNS)
    assert plot.densities(MODEL, frame, ax, column=ODD, groups="who") is ax
    shares = np.delete(MODEL.predict_proba(frame, groups="who").to_numpy(), 7, 0).mean(axis=0)
    grid, (first, second, total) = ax.lines[0].get_xdata(), [x.get_ydata() for x in ax.lines]
    assert_allclose(first, shares[0] * stats.norm(9, 2).pdf(grid))
    assert_allclose(second, shares[1] * stats.norm(5, 1).pdf(grid))
    assert_allclose(total, first + second)
    assert ax.get_xlabel() == ODD


def test_counts_get_their_probabilities_and_a_fit_is_a_model(ax):
    counts = COUNTS.sample(300, 0)[0][:, 0]
    found = fasthmm.fit(counts, COUNTS)
    plot.densities(found, counts, ax)
    grid, rate = np.arange(counts.min(), counts.max() + 1), found.model.emissions.rates[1, 0]
    assert_array_equal(ax.lines[1].get_xdata(), grid)
    assert_allclose(ax.lines[1].get_ydata(), found.shares[1] * stats.poisson(rate).pmf(grid), 1e-4)
    assert_allclose(ax.patches[0].get_data().values, np.bincount(counts)[grid] / 300)


@pytest.mark.parametrize(
    "variant", [v for v in VARIANTS if v != "categorical"] + ["wide", "totals"]
)
def test_the_true_model_follows_the_histogram(variant, ax):
    rng = np.random.default_rng(0)
    if variant == "wide":
        model = HMM("stationary", STICKY, em.Poisson([1000, 1400]))
        data = model.sample(20_000, rng)[0]
    elif variant == "totals":
        model = HMM([1], [[1]], em.Multinomial([[0.3, 0.7]]))
        data = rng.multinomial(rng.integers(1, 400, 20_000), [0.3, 0.7])
    else:
        data = draw(model := build(variant), 20_000)[0]
    plot.densities(model, data, ax)
    heights, edges, _ = ax.patches[0].get_data()
    curve = np.interp((edges[1:] + edges[:-1]) / 2, *ax.lines[-1].get_data())
    assert abs(curve - heights) @ np.diff(edges) < 0.07


def test_symbols_get_bars(ax):
    tosses = ["_heads", None, ODD, ODD, ODD]
    plot.densities(COIN, tosses, ax)
    shares = COIN.predict_proba(tosses)[[0, 2, 3, 4]].mean(axis=0)
    expected = [0.25, 0.75, *(shares[:, None] * COIN.emissions.probabilities).ravel()]
    assert_allclose([bar.get_height() for bar in ax.patches], expected)
    assert texts(ax.get_xticklabels()) == ["_heads", ODD]


def test_residuals_against_normal_quantiles(ax):
    frame = pd.DataFrame(COLUMNS)
    plot.residuals(MODEL, frame, ax, column=ODD, groups="who")
    expected = np.sort(MODEL.residuals(frame, groups="who")[ODD].dropna())
    assert_allclose(ax.lines[0].get_ydata(), expected)
    assert_allclose(ax.lines[0].get_xdata(), stats.norm.ppf((np.arange(199) + 0.5) / 199))


def test_many_residuals_are_thinned_but_keep_their_extremes(ax):
    data = np.random.default_rng(0).normal(size=50_000)
    drawn = plot.residuals(HMM([1], [[1]], em.Gaussian([0], [1])), data, ax).lines[0].get_ydata()
    assert len(drawn) <= 2000
    assert_allclose(drawn[[0, 1, -2, -1]], np.sort(data)[[0, 1, -2, -1]])


def test_autocorrelation_stays_within_sequences(ax):
    plot.residuals(
        HMM([1], [[1]], em.Gaussian([0], [1])), [1, 1, -1, -1], ax, kind="acf", lengths=[2, 2]
    )
    assert_allclose([bar.get_height() for bar in ax.patches], [1])


def test_residuals_over_time(ax):
    tosses = pd.Series([ODD, None, "_heads"], pd.date_range("2024", periods=3))
    line = plot.residuals(COIN, tosses, ax, kind="time").lines[0]
    assert_allclose(line.get_xydata().T, [dates.date2num(tosses.index), COIN.residuals(tosses)])


def test_a_fan_goes_on_from_its_history(ax):
    frame = pd.DataFrame(COLUMNS, pd.date_range("2020", periods=200, freq="7D"))
    forecast = MODEL.forecast(frame, 3)
    plot.forecast(forecast, frame, ax, column=ODD, levels=[0.5, 0.9])
    assert_allclose(ax.lines[-1].get_xdata() - dates.date2num(frame.index[-1]), [7, 14, 21])
    assert_allclose(ax.lines[-1].get_ydata(), forecast.mean[:, 1])
    for band, q in zip(ax.collections, [[0.05, 0.95], [0.25, 0.75]], strict=True):
        drawn = np.unique(band.get_paths()[0].vertices[:, 1])
        assert_allclose(drawn, np.unique(forecast.quantile(q)[..., 1]))
    assert texts(ax.get_legend().get_texts()) == ["mean", "50%", "90%"]


def test_a_forecast_of_symbols_shows_their_probabilities(ax):
    plot.forecast(forecast := COIN.forecast([ODD], 1), ax=ax)
    assert ax.collections[0].get_paths()[0].get_extents().ymax == forecast.mean[0, 0]
    assert texts(ax.get_legend().get_texts()) == ["_heads", ODD]


def test_selection_rings_the_lowest_bic(ax):
    found = fasthmm.select(COUNTS.sample(200, 0)[0], [3, 1, 2], em.Poisson())
    bic, _, ring = plot.selection(found, ax).lines
    assert_allclose(bic.get_xydata(), [[k + 1, found.fits[i].bic] for k, i in enumerate([1, 2, 0])])
    assert_allclose(ring.get_xydata(), [[2, found.best.bic]])


@pytest.mark.parametrize("library", [pd, pl])
def test_states_and_posteriors_take_a_model_s_answers(library):
    frame, parts = library.DataFrame(COLUMNS), [X[0::2], X[1::2]]
    grouped, listed = Figure().subplots(2, 2)
    plot.states(frame, MODEL.predict(frame, groups="who"), grouped[0], groups="who")
    plot.posteriors(MODEL.predict_proba(frame, groups="who"), grouped[1], groups=frame["who"])
    plot.states(parts, MODEL.predict(parts), listed[0])
    plot.posteriors(MODEL.predict_proba(parts), listed[1])
    assert_array_equal(grouped[0].lines[-1].get_ydata(), np.concatenate(parts)[:, 0])
    for one, other in zip(grouped, listed, strict=True):
        assert one.lines[0].get_xdata()[0] == other.lines[0].get_xdata()[0] == 99.5
        corners = [
            np.vstack([p.vertices for p in a.collections[0].get_paths()]) for a in (one, other)
        ]
        assert_allclose(*corners)


def test_states_take_symbols(ax):
    tosses = pd.Series([ODD, None, "_heads"])
    plot.states(tosses, COIN.predict(tosses), ax)
    assert_array_equal(ax.lines[0].get_xydata()[:, 1], [0, np.nan, 1])
    assert texts(ax.get_yticklabels()) == [ODD, "_heads"]


def test_a_list_of_rows_is_still_one_sequence(ax):
    plot.states(list(X), MODEL.predict(X), ax)
    assert_array_equal([line.get_xydata()[:, 1] for line in ax.lines], X.T)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ax: plot.densities(MODEL, X, ax, column="c"), "one of 'a', .* not 'c'"),
        (lambda ax: plot.densities(MODEL, X * [1, np.nan], ax, column=1), "has no values"),
        (lambda ax: plot.densities(X, MODEL, ax), "model must be a Fit"),
        (lambda ax: plot.residuals(MODEL, X, ax, kind="hist"), "kind must be"),
        (lambda ax: plot.residuals(COIN, ["edge"], ax), "never saw"),
        (lambda ax: plot.forecast(MODEL.forecast([X, X], 2), ax=ax), "one sequence's"),
        (lambda ax: plot.forecast(MODEL.forecast(X, 2), [X, X], ax), "the one sequence"),
        (lambda ax: plot.forecast(MODEL.forecast(X, 2), ax=ax, levels=[95]), "between 0 and 1"),
        (lambda ax: plot.states([1, 2], [0, 0], ax, groups=[0, 1], times=[5, 3]), "overlap"),
        (lambda ax: plot.selection(MODEL, ax), "fasthmm.select"),
        (lambda ax: plot.convergence(MODEL, ax), "an estimator's"),
    ],
)
def test_refusals(call, message, ax):
    with pytest.raises((ValueError, TypeError), match=message):
        call(ax)
