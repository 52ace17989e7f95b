"""`fit` finds the best model, and the same one every time."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from statsmodels.tsa.regime_switching.tests.test_markov_regression import fedfunds

import fasthmm
from fasthmm import HMM
from fasthmm import emissions as em
from fasthmm.fitting import runners
from fasthmm.fitting.runners import Course, Runners
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.steps import Priors
from tests.models import TYPES, VARIANTS, build

QUAKES = np.loadtxt(
    Path(__file__).parents[2] / "examples/earthquakes.csv", int, delimiter=",", skiprows=1
)[:, 1]
LENGTHS = [300] * 5


def sticky(n_states, stay=0.95):
    return np.where(np.eye(n_states), stay, (1 - stay) / (n_states - 1))


def cycle(stay):
    return stay * np.eye(4) + (1 - stay) * np.roll(np.eye(4), 1, axis=1)


def drawn(moves, family, seed=0, start="stationary", lengths=LENGTHS):
    model, generator = HMM(start, moves, family), np.random.default_rng(seed)
    return model, np.vstack([model.sample(n, generator)[0] for n in lengths])


def blank(family):
    if isinstance(family, em.Mixture):
        return em.Mixture(blank(family.components[0]), family.n_mix)
    return type(family)(**{k: v for k, v in family.parameters.items() if isinstance(v, str)})


@pytest.mark.parametrize(
    ("n_states", "stationary", "free"),
    [(2, 342.3183, 341.8787), (3, 329.4603, 328.5275), (4, 327.8316, 326.6749)],
)
def test_the_earthquakes_with_each_seed(n_states, stationary, free):
    for seed in range(20):
        for start, published in ("auto", stationary), ("free", free):
            loss = -fasthmm.fit(
                QUAKES, n_states, em.Poisson(), start=start, random_state=seed
            ).log_likelihood
            assert loss < published + 1e-4
            assert loss > published - 1e-4 or n_states == 4


def test_the_earthquakes_are_best_with_three_states():
    selection = fasthmm.select(QUAKES, range(1, 6), em.Poisson())
    best = selection.best
    assert [found.n_parameters for found in selection.fits] == [1, 4, 9, 16, 25]
    assert_allclose(best.model.emissions.rates[:, 0], [13.146, 19.721, 29.714], atol=1e-3)
    assert best.aic == pytest.approx(676.92, abs=0.005)
    assert (best.bic, best.log_likelihood) == (best.model.bic(QUAKES), best.model.score(QUAKES))
    assert_allclose(best.model.forecast(QUAKES, 3).mean, [13.68, 14.13, 14.52], atol=0.005)
    assert "700.98  best" in str(selection.summary())


def test_the_federal_funds_rate_with_each_seed():
    for seed in range(20):
        found = fasthmm.fit(fedfunds, 2, em.Gaussian(covariance_type="tied"), random_state=seed)
        assert found.log_likelihood == pytest.approx(-508.63592, abs=1e-5)
    family, errors = found.model.emissions, found.standard_errors.emissions
    assert_allclose(
        [*family.means.flat, *family.covariances.flat], [3.7088, 9.5568, 4.4418], atol=1e-4
    )
    assert_allclose([*errors.means.flat, *errors.covariances.flat], [0.1767, 0.3, 0.4252], 1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("moves", "family"),
    [
        (sticky(3), em.Gaussian([0, 0, 0], [0.3, 1.2, 6])),
        (sticky(5), em.Gaussian(1.2 * np.arange(5), np.ones(5))),
        (sticky(4), em.Poisson([0.5, 2.5, 6, 12])),
        (sticky(3), em.Categorical(np.random.default_rng(0).dirichlet(np.ones(20), 3))),
        (sticky(2, 0.1), em.Gaussian([0, 1], [1, 1])),
        (cycle(0.1), em.Gaussian([0, 1.5, 3, 1.5], np.full(4, 0.64))),
        (cycle(0.9), em.Gaussian([0, 1.5, 3, 1.5], np.full(4, 0.64))),
        (
            [[0.97, 0.025, 0.005], [0.025, 0.97, 0.005], [0.15, 0.15, 0.7]],
            em.Gaussian([0, 2, 6], [1, 1, 1]),
        ),
    ],
    ids=[
        "volatility",
        "overlap",
        "counts",
        "symbols",
        "alternating",
        "cycle",
        "slow cycle",
        "rare",
    ],
)
def test_it_is_as_good_as_a_run_from_the_truth(moves, family, seed):
    truth, X = drawn(moves, family, seed)
    found = fasthmm.fit(X, truth.n_states, blank(family), lengths=LENGTHS)
    assert found.converged
    assert found.log_likelihood > fasthmm.fit(X, truth, lengths=LENGTHS).log_likelihood - 0.5


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_family_is_found(variant):
    family = HMM.from_estimator(build(variant, 2)).emissions
    truth, X = drawn(sticky(2), family, lengths=[600])
    found = fasthmm.fit(X, 2, blank(family))
    assert found.log_likelihood > truth.score(X)
    assert found.log_likelihood > fasthmm.fit(X, truth).log_likelihood - 0.5
    assert found.model.stationary
    assert "share of steps" in str(found.summary())


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_a_mask_keeps_its_zeros_and_its_order(order):
    moves = 0.97 * np.eye(4) + 0.03 * np.eye(4, k=1)
    moves[3, 3], lengths = 1, [120] * 12
    truth, X = drawn(moves, em.Gaussian([3, 0, 4, 1.5], np.ones(4)), 0, np.eye(4)[0], lengths)
    truth = truth.permuted(order)
    found = fasthmm.fit(X, 4, lengths=lengths, transitions=truth.transitions > 0, start=truth.start)
    assert_array_equal(found.model.transitions > 0, truth.transitions > 0)
    assert_allclose(found.model.emissions.means, truth.emissions.means, atol=0.3)
    assert found.n_parameters == 3 + 8


def test_labels_decide_which_state_is_which():
    truth = HMM("stationary", sticky(3), em.Gaussian([6, 0, 3], [1, 1, 1]))
    X, path = truth.sample(900, np.random.default_rng(0))
    found = fasthmm.fit(X, 3, states=np.where(np.arange(900) % 60, np.nan, path))
    assert np.mean(found.model.predict(X) == path) > 0.97


def test_a_weight_counts_a_sequence_that_many_times():
    parts = np.split(drawn(sticky(2), em.Gaussian([0, 3], [1, 2]))[1], 3)
    weighted, repeated = (
        fasthmm.fit(parts, 2, sample_weight=[2, 0, 1]),
        fasthmm.fit([parts[0], parts[0], parts[2]], 2),
    )
    assert weighted.bic == pytest.approx(repeated.bic, rel=1e-10)
    assert_allclose(
        weighted.standard_errors.emissions.means, repeated.standard_errors.emissions.means, 1e-4
    )


@pytest.mark.parametrize("fixed", ["start", "transitions", "emissions", "means", "covariances"])
def test_what_is_fixed_stays(fixed):
    truth, X = drawn(sticky(2), em.Gaussian([3, 0], [1, 2]), start=[0.3, 0.7])
    found = fasthmm.fit(X, truth, lengths=LENGTHS, fixed=[fixed])
    before, after = (m.parameters | m.emissions.parameters for m in (truth, found.model))
    names = ["means", "covariances"] if fixed == "emissions" else [fixed]
    for name in "start", "transitions", "means", "covariances":
        assert np.array_equal(before[name], after[name]) == (name in names)
    assert found.n_parameters == 7 - {"start": 1, "emissions": 4}.get(fixed, 2)
    assert "(fixed)" in str(found.summary())


def test_a_sparse_model_stays_sparse():
    truth, X = drawn(cycle(0.8), em.Poisson([1, 5, 12, 25]))
    thin = HMM(truth.start, sparse.csr_array(truth.transitions), truth.emissions)
    found, dense = (fasthmm.fit(X, model, lengths=LENGTHS) for model in (thin, truth))
    assert found.model.transitions.nnz == 8
    assert found.log_likelihood == pytest.approx(dense.log_likelihood, abs=1e-6)
    assert_allclose(found.standard_errors.transitions, dense.standard_errors.transitions, 1e-3)


def test_the_stationary_start_is_a_true_maximum():
    X = drawn(sticky(2, 0.98), em.Poisson([2, 9]), 3, lengths=[20] * 6)[1]
    found = fasthmm.fit(X, 2, em.Poisson(), lengths=[20] * 6, start="stationary")

    def loss(logs):
        a, b, *rates = np.exp(logs)
        return -HMM("stationary", [[1 - a, a], [b, 1 - b]], em.Poisson(rates)).score(X, [20] * 6)

    direct = optimize.minimize(
        loss, np.log([0.02, 0.02, 2, 9]), bounds=[(-30, -0.1)] * 2 + [(-3, 3)] * 2, tol=1e-13
    )
    assert found.log_likelihood == pytest.approx(-direct.fun, abs=1e-6)


@pytest.mark.parametrize("kind", [kind for kind in TYPES if kind != "spherical"])
def test_neither_seed_units_nor_threads_matter(kind, many_cores):
    X = drawn(sticky(3), em.Gaussian([[2, 0], [0, 1], [4, -1]], np.ones((3, 2))))[1]
    family, units = em.Gaussian(covariance_type=kind), np.array([1e-9, 1e7])
    first, threaded = (fasthmm.fit(X, 3, family, n_jobs=n) for n in (1, 4))
    assert_array_equal(first.model.emissions.flat(), threaded.model.emissions.flat())
    other = fasthmm.fit(X * units + [0, 1e10], 3, family, random_state=5)
    assert (np.diff(first.model.emissions.means[:, 0]) > 0).all()
    assert_allclose(other.model.transitions, first.model.transitions, atol=1e-6)
    assert_allclose(
        other.standard_errors.emissions.means / units, first.standard_errors.emissions.means, 1e-4
    )


@pytest.mark.parametrize("small", [True, False])
def test_the_likelihood_never_falls(small, monkeypatch):
    monkeypatch.setattr(runners, "_SMALL_CELLS", 2**17 * small)
    X = drawn(sticky(3), em.Gaussian([0, 1, 2], [1, 1, 1]), lengths=[600])[1]
    model = HMM("stationary", sticky(3, 0.4), em.Gaussian([0.8, 1, 1.3], [2, 2, 2]))
    course = Course(model, LocalCorpus(model._reader(X)), Priors(stationary=True), 1)
    assert bool(course.small) == small
    scores = []
    for n_iter in range(1, 40):
        field = Runners.alone(course)
        field.advance(np.array([0]), runners.Pace(n_iter, 0.0))
        scores.append(course.model(field.thetas[0]).score(X))
    assert np.diff(scores).min() > -1e-9
    assert scores[-1] > scores[0] + 50


def test_a_spike_never_wins():
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=60).round(1)
        with warnings.catch_warnings(action="error"):
            assert fasthmm.fit(X, 3, random_state=seed).model.emissions.covariances.min() > 1e-3


def test_many_fits_are_each_one_fit(many_cores):
    datasets = [
        drawn(sticky(2), em.Gaussian([0, 3], [1, 1]), seed, lengths=[200])[1] for seed in range(9)
    ]
    datasets[4] = np.ones(200)
    with pytest.warns(fasthmm.errors.FitWarning, match="1 of 9 .* 4: X is constant"):
        fits = fasthmm.fit_many(datasets, 2, n_jobs=3)
    assert isinstance(fits.pop(4), ValueError)
    for found, X in zip(fits, datasets[:4] + datasets[5:], strict=True):
        assert_array_equal(found.model.transitions, fasthmm.fit(X, 2).model.transitions)
    assert list(fasthmm.fit_many({"a": datasets[0]}, 2)) == ["a"]


def test_select_passes_over_too_many_states():
    selection = fasthmm.select(QUAKES[:20], [2, 30], em.Poisson())
    assert (len(selection.fits), list(selection.refused)) == (1, [30])


def test_progress_shows_only_when_asked_or_in_a_terminal(capsys):
    fasthmm.fit(QUAKES, 2, em.Poisson())
    assert not capsys.readouterr().err
    fasthmm.fit_many([QUAKES] * 3, 2, em.Poisson(), progress=True)
    assert "3/3" in capsys.readouterr().err


def test_states_that_never_came_apart_are_no_fit():
    for seed in range(10):
        generator = np.random.default_rng(seed)
        rain = generator.gamma(2, 2, 500) * np.repeat(generator.random(25) < 0.5, 20)
        with pytest.raises(ValueError, match="X is 0 in"):
            fasthmm.fit(rain, 2)


def test_a_given_start_keeps_its_zeros_and_tiny_weights_change_nothing():
    truth, X = drawn(sticky(2), em.Gaussian([0, 3], [1, 1]), start=[1, 0], lengths=[300])
    assert fasthmm.fit(X, truth).model.start[1] == 0
    tiny = fasthmm.fit(X, 2, sample_weight=[1e-9]).model
    assert_allclose(tiny.emissions.flat(), fasthmm.fit(X, 2).model.emissions.flat(), 1e-6)
