"""Each family against SciPy and its own samples, and with all that a model does."""

import functools
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import fasthmm
from fasthmm import HMM, distributed
from fasthmm import emissions as em
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.steps import Priors, e_step, em_step
from fasthmm.transitions import Logit
from tests.emissions.own import Binomial, Weibull

STICKY = [[0.9, 0.1], [0.15, 0.85]]
ZEROS, SHARES = [[0.3, 0.1], [0.05, 0.2]], [[0.4, 0.6], [0.7, 0.3]]
GAMMA = em.Gamma([[0.8, 2], [5, 9]], [[1, 30], [3, 1]])
COUNTS = em.NegativeBinomial([[4, 900], [40, 6]], [[3, 1.5], [6, 2]])
LOW = em.Gamma([[9, 20], [30, 9]], [[0.1, 1], [0.3, 0.1]])
HIGH = em.Gamma([[30, 20], [50, 30]], [[0.1, 3], [0.5, 0.2]])

# Two states in the order of a fit's, and two columns.
FAMILIES = {
    "Bernoulli": em.Bernoulli([[0.1, 0.8], [0.85, 0.3]]),
    "Poisson": em.Poisson([[1, 9], [6, 2]]),
    "NegativeBinomial": COUNTS,
    "Gamma": GAMMA,
    "LogNormal": em.LogNormal([[0, -3], [2, -4]], [[0.7, 1.5], [0.4, 0.3]]),
    "Beta": em.Beta([[0.7, 30], [8, 0.5]], [[3, 20], [2, 0.6]]),
    "StudentT": em.StudentT([[0, 100], [5, 90]], [[1, 8], [2, 3]], [[3, 4], [5, 2.5]]),
    "VonMises": em.VonMises([[-1, 3.1], [1.5, 0]], [[6, 1], [2, 40]]),
    "full Gaussian": em.Gaussian(
        [[0, 1], [3, -1]], [[[1, 0.8], [0.8, 2]], [[2, -1], [-1, 1]]], "full"
    ),
    "tied Gaussian": em.Gaussian([[0, 1], [3, -1]], [[1, 0.8], [0.8, 2]], "tied"),
    "zero-inflated Gamma": em.ZeroInflated(GAMMA, ZEROS),
    "zero-inflated Poisson": em.ZeroInflated(em.Poisson([[2, 9], [12, 3]]), ZEROS),
    "zero-inflated NegativeBinomial": em.ZeroInflated(COUNTS, ZEROS),
    "Gamma mixture": em.Mixture([LOW, HIGH], SHARES),
    "zero-inflated mixture": em.Mixture([em.ZeroInflated(f, ZEROS) for f in (LOW, HIGH)], SHARES),
    "own Weibull": Weibull([[1, 4], [3, 0.7]], [[2e4, 1], [9e4, 5]]),
    "own Binomial": Binomial([[0.2, 0.5], [0.7, 0.3]]),
}
SCIPY = {
    em.Bernoulli: stats.bernoulli.logpmf,
    em.Poisson: stats.poisson.logpmf,
    em.NegativeBinomial: lambda x, mean, size: stats.nbinom.logpmf(x, size, size / (size + mean)),
    em.Gamma: lambda x, shape, scale: stats.gamma.logpdf(x, shape, scale=scale),
    em.LogNormal: lambda x, mu, sigma: stats.lognorm.logpdf(x, sigma, scale=np.exp(mu)),
    em.Beta: stats.beta.logpdf,
    em.StudentT: lambda x, location, scale, degrees: stats.t.logpdf(x, degrees, location, scale),
    em.VonMises: lambda x, mean, kappa: stats.vonmises.logpdf(x, kappa, mean),
    Weibull: lambda x, shape, scale: stats.weibull_min.logpdf(x, shape, scale=scale),
    Binomial: lambda x, chance: stats.binom.logpmf(x, 12, chance),
}


def value_logs(family, x):
    if not isinstance(family, em.ZeroInflated):
        return SCIPY[type(family)](x, *family.arrays().values())
    weights, inner = family.zero_weights, value_logs(family.family, x)
    zero = weights + (1 - weights) * np.exp(inner) if family.discrete else weights
    return np.where(x == 0, np.log(zero), np.log1p(-weights) + inner)


def scipy_logs(family, X):
    if isinstance(family, em.Mixture):
        logs = np.stack([scipy_logs(part, X) for part in family.components], axis=2)
        return special.logsumexp(logs, 2, family.weights)
    if isinstance(family, em.Gaussian):
        states = list(
            zip(family.means, np.broadcast_to(family.covariances, (2, 2, 2)), strict=True)
        )
        normal = stats.multivariate_normal.logpdf
        return [
            [normal(x[s], m[s], c[s][:, s]) if (s := x == x).any() else 0 for m, c in states]
            for x in X
        ]
    x = X[:, np.newaxis]
    return np.where(x == x, value_logs(family, x), 0).sum(axis=2)


def blank(family):
    if isinstance(family, em.Mixture):
        return em.Mixture(blank(family.components[0]), family.n_mix)
    if isinstance(family, em.ZeroInflated):
        return em.ZeroInflated(blank(family.family))
    return type(family)(**family.parameters | dict.fromkeys(family.arrays()))


def found_at(errors, path):
    def step(holder, name):
        return holder[int(name)] if name.isdigit() else getattr(holder, name)

    return functools.reduce(step, path.split("."), errors)


def slopes(model, score):
    """Those of `score` along each value, times the value, by differences."""
    family, found = model.emissions, {}
    for path, values in family.arrays().items():
        for index in np.ndindex(values.shape):
            move = np.zeros(values.shape)
            move[index] = 1e-5 * values[index]
            if path == "covariances":
                move += move.swapaxes(-1, -2)
            if path == "weights":
                move[index[0], 1 - index[1]] = -move[index]
            up, down = (
                score(model.unchecked(emissions=family.with_arrays({path: values + sign * move})))
                for sign in (1, -1)
            )
            found[path, index] = (up - down) / 2e-5, move / 1e-5
    return found


@pytest.fixture(scope="module", params=FAMILIES)
def case(request):
    model, generator = HMM("stationary", STICKY, FAMILIES[request.param]), np.random.default_rng(1)
    X, states = model.sample(1200, generator)
    X = np.where(generator.random(X.shape) < 0.1, np.nan, X)
    return SimpleNamespace(model=model, family=model.emissions, X=X, states=states)


def test_the_density_is_scipy_s(case):
    X = case.X[:101]
    logs = case.family.log_density(np.ma.masked_invalid(X))
    assert_allclose(logs, scipy_logs(case.family, X), 1e-12, 1e-12)


def test_a_fit_at_its_defaults_is_the_maximum_and_recovers_the_parameters(case):
    frame = pd.DataFrame(case.X, columns=["first", "second"])
    fit = fasthmm.fit(frame, 2, blank(case.family))
    assert fit.converged
    assert fit.log_likelihood > case.model.score(case.X)
    assert max(abs(s) for s, _ in slopes(fit.model, lambda m: m.score(case.X)).values()) < 0.01
    estimates, truths = fit.model.emissions.arrays(), case.family.arrays()
    for path, errors in ((p, found_at(fit.standard_errors.emissions, p)) for p in truths):
        misses = estimates[path] - truths[path]
        if isinstance(case.family, em.VonMises) and path == "means":
            misses = np.angle(np.exp(1j * misses))
        assert (abs(misses) < 4 * errors).all(), path
        assert (errors < 0.5 * abs(truths[path]) + 0.1).all(), path
    assert " of second" in str(fit.summary())


def test_the_gradient_is_the_likelihood_s(case):
    X = case.X[:200]
    statistics = e_step(case.model._taken(X, None, None, None)[1], case.model, 1).emissions
    gradient = case.family.gradient(statistics)
    for (path, _), (slope, move) in slopes(case.model, lambda m: m.score(X)).items():
        assert (gradient[path] * move).sum() == pytest.approx(slope, rel=1e-5, abs=1e-5), path


def test_the_likelihood_never_falls_from_a_poor_start_with_labels_and_weights(case, tiny_pieces):
    X, labels = case.X[:150], np.where(np.arange(150) % 6, -1, case.states[:150])
    model = case.model.unchecked(emissions=case.family.permuted(np.array([1, 0])))
    corpus = LocalCorpus(model._taken(X, [60, 10, 80], None, labels, [1, 2, 0.5])[1])
    scores = []
    for _ in range(10):
        model, (score,), *_ = em_step(model, corpus, Priors(), 1)
        scores.append(score)
    assert np.diff(scores).min() > -1e-10
    assert scores[-1] > scores[0] + 20


def test_a_weight_counts_a_sequence_so_many_times(case):
    first, second = case.X[:300], case.X[300:500]
    labels = [np.where(np.arange(300) % 6, -1, case.states[:300]), np.full(200, -1)]
    weighted = fasthmm.fit([first, second], case.model, states=labels, sample_weight=[2, 1])
    repeated = fasthmm.fit([first, second, first], case.model, states=[*labels, labels[0]])
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood, abs=1e-6)


def test_each_parameter_can_be_fixed(case):
    X, truths = case.X[:600], case.family.arrays()
    n_parameters = sum(case.model.free_values().values())
    for path in [*truths][-3:]:
        fit = fasthmm.fit(X, case.model, fixed=[path])
        assert_array_equal(fit.model.emissions.arrays()[path], truths[path])
        assert fit.n_parameters == n_parameters - case.family.free_values()[path]
        found = slopes(fit.model, lambda m: m.score(X))
        assert all(abs(slope) < 0.01 for (other, _), (slope, _) in found.items() if other != path)


def test_residuals_are_normal(case):
    residuals = case.model.residuals(case.X)
    assert_array_equal(np.isnan(residuals), np.isnan(case.X))
    for column in residuals.T:
        assert stats.kstest(column[column == column], "norm").pvalue > 1e-3


def test_a_forecast_agrees_with_draws(case):
    forecast, generator = case.model.forecast(case.X, 2), np.random.default_rng(0)
    draws = case.family.sample(generator.choice(2, 40_000, p=forecast.states[1]), generator)
    if isinstance(case.family, em.VonMises):
        assert_allclose(
            np.exp(1j * forecast.mean[1]), np.exp(1j * stats.circmean(draws, axis=0)), 0.1
        )
    else:
        assert (abs(forecast.mean[1] - draws.mean(axis=0)) < 4 * stats.sem(draws)).all()
    for level in 0.1, 0.8:
        quantile = forecast.quantile(level)[1]
        assert ((draws < quantile).mean(axis=0) < level + 0.01).all()
        assert ((draws <= quantile).mean(axis=0) > level - 0.01).all()
    assert np.isfinite(case.model.score(forecast.sample(1)[0]))


def test_streams_files_and_pickles(case, tmp_path):
    X, stream = case.X[:70], case.model.online()
    answers = np.vstack([stream.update(X[0]), stream.update(X[1:40]), stream.update(X[40:])])
    assert_allclose(answers, case.model.filter_proba(X), 0, 1e-12)
    case.model.save(tmp_path / "model")
    for same in fasthmm.load(tmp_path / "model"), pickle.loads(pickle.dumps(case.model)):
        assert same.score(X) == case.model.score(X)
    for same in blank(case.family), pickle.loads(pickle.dumps(blank(case.family))):
        assert same.is_blank


def test_shards_give_the_local_fit(case):
    shards = [case.X[:350], case.X[350:600]]
    found = distributed.fit(case.model, shards)
    local = fasthmm.fit(shards, case.model)
    assert found.score(shards) == pytest.approx(local.log_likelihood, abs=1e-6)


def test_beside_another_family_and_under_a_logit(case):
    generator = np.random.default_rng(2)
    frame = pd.DataFrame(case.X[:500], columns=["first", "second"])
    frame["count"] = generator.poisson(3 + 9 * case.states[:500])
    frame["heat"] = generator.normal(size=500)
    counts, both = em.Poisson([3, 12]), ("first", "second")
    model = HMM([0.5, 0.5], STICKY, {"count": counts, both: case.family})
    logs = counts.log_density(frame[["count"]].to_numpy()) + scipy_logs(case.family, case.X[:500])
    expected = fasthmm.log_likelihood([0.5, 0.5], STICKY, logs)
    assert model.score(frame) == pytest.approx(expected, rel=1e-12)

    families = {"count": em.Poisson(), both: blank(case.family)}
    fit = fasthmm.fit(frame, 2, families, transitions=Logit(on=["heat"]))
    assert fit.converged
    assert fit.log_likelihood > expected
    assert np.mean(fit.model.predict(frame) == case.states[:500]) > 0.95
    errors = fit.standard_errors.transitions.coefficients
    assert (abs(fit.model.transitions.coefficients) < 4 * errors)[[0, 1], [1, 0]].all()
    assert_array_equal(fit.model.residuals(frame).isna(), frame[["count", *both]].isna())
