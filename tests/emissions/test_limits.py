"""The families at the ends of their ranges, and what they say of bad input."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import fasthmm
from fasthmm import HMM
from fasthmm import emissions as em
from tests.emissions.own import Normal, Weibull

STATES = np.repeat([0, 1] * 10, 25)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("family", "value", "advice"),
    [
        (em.Gamma(), 0, r"ZeroInflated\(Gamma\(\)\)"),
        (em.Mixture(em.LogNormal(), 2), 0, r"ZeroInflated\(LogNormal\(\)\)"),
        (em.ZeroInflated(em.Gamma()), -2, "Gaussian"),
        (em.VonMises(), 170, "numpy.radians"),
        (em.Beta(), 1, "1 - x"),
        (em.Beta(), 35, "percentages"),
        (em.Bernoulli(), 2, "Poisson"),
        (em.Bernoulli(), 0.5, "Beta"),
        (em.NegativeBinomial(), 2.5, "Gamma"),
        (em.Poisson(), -1, "Gaussian"),
    ],
)
def test_a_value_outside_the_support_is_placed(family, value, advice, rng):
    X = rng.integers(0, 2, (50, 2)) if family.discrete else rng.uniform(0.1, 0.9, (50, 2))
    frame = pd.DataFrame(X, columns=["first", "step"], dtype=float)
    frame.loc[[3, 17], "step"] = np.nan, value
    with pytest.raises(ValueError, match=f"column 'step' in row 17 is {value}.*{advice}"):
        fasthmm.fit(frame, 2, family)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: em.Gamma([1, 2]), "give shapes and scales"),
        (lambda: em.Gamma([1, 2], [1, 0]), r"scales\[1\] is 0.0; it must be positive"),
        (lambda: em.Beta([1, 2], [1, 2, 3]), "betas must have the shape"),
        (lambda: em.VonMises([0, 180], 1), "radians"),
        (lambda: em.ZeroInflated(em.Poisson([1, 2])), "give both"),
        (lambda: em.ZeroInflated(em.Bernoulli()), "already"),
        (lambda: em.ZeroInflated(em.Gamma), "takes a family"),
        (lambda: em.Mixture({"step": em.Gamma()}, 2), "no dictionary"),
        (lambda: fasthmm.fit([0, 1] * 9, 2, em.Mixture(em.Bernoulli(), 2)), "no richer"),
        (
            lambda: fasthmm.fit(np.eye(9), 2, em.ZeroInflated(em.Mixture(em.Poisson(), 2))),
            "independent",
        ),
        (lambda: fasthmm.fit([2.0] * 20, 2, em.Gamma()), "X is constant"),
        (lambda: fasthmm.fit([0.0] * 20, 2, em.ZeroInflated(em.Gamma())), "X is always 0"),
    ],
)
def test_what_makes_no_sense_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("size", [1e-60, 0.3, 7.9, 1e4, 1e12])
def test_a_negative_binomial_keeps_its_digits(size):
    counts, mean, r = [0, 1, 7, 8, 300], Decimal(40), Decimal(size)
    exact = [
        sum(((r + j) * mean / (r + mean) / (j + 1)).ln() for j in range(x))
        - r * (1 + mean / r).ln()
        for x in counts
    ]
    logs = em.NegativeBinomial([40], size).log_density(counts)[:, 0]
    assert_allclose(logs, np.array(exact, float), 1e-13, 1e-13)


def test_densities_at_the_ends():
    assert em.NegativeBinomial([0], 2).log_density([0, 3]).tolist() == [[0], [-np.inf]]
    assert em.Bernoulli([0, 1]).log_density([True]).tolist() == [[-np.inf, 0]]
    tiny = np.array([5e-324, 1e-310, 1e-20])
    assert_allclose(em.Beta([0.5], 3).log_density(tiny)[:, 0], stats.beta.logpdf(tiny, 0.5, 3))
    angles = np.linspace(-2 * np.pi, 2 * np.pi, 99)
    expected = 50 * (np.cos(angles - 1) - 1) - np.log(2 * np.pi * special.i0e(50))
    assert_allclose(em.VonMises([1], 50).log_density(angles)[:, 0], expected, 0, 2e-13)
    x = np.array([0.0, 0.3, -4.0])
    assert_allclose(em.StudentT([0], 1, 1e14).log_density(x)[:, 0], stats.norm.logpdf(x), 1e-12)
    assert_allclose(em.StudentT([0], 1, 51).log_density(x)[:, 0], stats.t.logpdf(x, 51), 1e-13)


def test_the_formulas_solve_the_likelihood_equations():
    grid = np.geomspace(0.01, 1e5, 15)
    a, b = np.meshgrid(grid, grid)
    found = em.Beta().solved(special.digamma([a, b]) - special.digamma(a + b))
    assert_allclose([found["alphas"], found["betas"]], [a, b], 1e-6)
    found = em.Gamma().solved(np.array([a * b, special.digamma(a) + np.log(b)]))
    assert_allclose([found["shapes"], found["scales"]], [a, b], 1e-8)
    kappas = np.geomspace(1e-4, 1e6, 200)
    found = em.VonMises().solved(np.array([special.i1e(kappas) / special.i0e(kappas), 0 * kappas]))
    assert_allclose(found["concentrations"], kappas, 1e-8)


@pytest.mark.parametrize(
    ("family", "limit", "name"),
    [
        (em.StudentT(), em.Gaussian(), "degrees_of_freedom"),
        (em.NegativeBinomial(), em.Poisson(), "sizes"),
    ],
)
def test_a_parameter_that_runs_off_ends_at_its_cap(family, limit, name, rng):
    X = rng.binomial(8, 0.5, len(STATES)) + 20 * STATES + 1
    fit = fasthmm.fit(X, 2, family)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(fasthmm.fit(X, 2, limit).log_likelihood, abs=1e-3)
    assert fit.model.emissions.at_limit()[name].all()
    assert fit.model.emissions.arrays()[name].max() < 1e8
    assert np.isnan(getattr(fit.standard_errors.emissions, name)).all()


def test_a_parameter_comes_back_from_its_cap(rng):
    X = rng.standard_t(4, 1000)
    fit = fasthmm.fit(X, HMM([1], [[1]], em.StudentT([30], 0.01, 1e6)))
    assert fit.log_likelihood >= stats.t.logpdf(X, *stats.t.fit(X)).sum() - 1e-8


@pytest.mark.parametrize(
    "family",
    [
        em.Gamma([3, 500], [0.1, 0.001]),
        em.LogNormal([-1, -0.7], [0.5, 0.05]),
        em.Beta([2, 200], [3, 200]),
        em.StudentT([0.4, 0.5], [0.2, 0.02], 5),
        em.VonMises([0.4, 0.5], [25, 2000]),
        Weibull([2, 30], [0.4, 0.5]),
    ],
)
def test_a_collapse_onto_one_value_is_noticed(family, rng):
    with pytest.raises(ValueError, match=f"the {family.title} of state 1 collapsed"):
        fasthmm.fit(np.where(STATES, 0.5, rng.beta(2, 3, len(STATES))), 2, family)


def test_small_counts_are_looked_up_to_the_bit(rng):
    family = em.NegativeBinomial([[2, 9], [6, 1], [3, 3]], 4)
    X = np.ma.array(rng.poisson(4, (2000, 2)), mask=rng.random((2000, 2)) < 0.1)
    assert (family.log_density(X)[:50] == family.log_density(X[:50])).all()


@pytest.mark.parametrize("family", [em.Gamma(), em.LogNormal(), em.Gaussian()])
def test_a_state_may_have_nothing_but_zeros(family, rng):
    rain = rng.gamma(2, 3, len(STATES)) * STATES * (rng.random(len(STATES)) > 0.1)
    weights = fasthmm.fit(rain, 2, em.ZeroInflated(family)).model.emissions.zero_weights
    assert_allclose(weights[:, 0], [1, 0.1], 0, 0.04)


def test_a_softened_family_rules_nothing_out():
    choices = em.Bernoulli([0, 1]).softened(9)
    assert_allclose(choices.probabilities[:, 0], [0.05, 0.95])
    rain = em.ZeroInflated(em.Gamma([2, 2], 1), [0, 1]).softened(9)
    assert np.isfinite(rain.log_density([0, 3])).all()


def test_angles_may_run_to_a_whole_turn(rng):
    angles = rng.vonmises(np.pi * STATES, 4)
    turned = angles % (2 * np.pi)
    model, given = fasthmm.fit(turned, 2, em.VonMises()).model, turned.copy()
    assert_allclose(model.residuals(turned), model.residuals(angles), 1e-8)
    assert (turned == given).all()


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-9), (1e6, 0.01), (0, 1e9)])
def test_a_density_alone_is_fitted_in_any_unit(offset, unit, rng):
    X = offset + unit * rng.normal(3 * STATES, 1 + STATES)
    expected = fasthmm.fit(X, 2).log_likelihood
    assert fasthmm.fit(X, 2, Normal()).log_likelihood == pytest.approx(expected, abs=1e-6)


def test_a_full_gaussian_takes_any_pattern_of_gaps(rng):
    roots = rng.normal(size=(2, 5, 5))
    family = em.Gaussian(
        rng.normal(size=(2, 5)), roots @ roots.transpose(0, 2, 1) + np.eye(5), "full"
    )
    X = np.ma.array(family.sample(STATES, rng), mask=rng.random((len(STATES), 5)) < 0.3)
    normal, seen = stats.multivariate_normal.logpdf, ~X.mask[:40]
    expected = [
        normal(x[s], family.means[1, s], family.covariances[1][s][:, s]) if s.any() else 0
        for x, s in zip(X.data, seen, strict=False)
    ]
    assert_allclose(family.log_density(X)[:40, 1], expected, 1e-12)
    fit = fasthmm.fit(X, 2, em.Gaussian(covariance_type="full"))
    model = fit.model
    for factor in 0.999, 1.001:
        moved = model.emissions.with_arrays({"covariances": model.emissions.covariances * factor})
        assert model.unchecked(emissions=moved).score(X) < fit.log_likelihood
