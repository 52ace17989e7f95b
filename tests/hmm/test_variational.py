import pickle

import hmmlearn.base
import numpy as np
import pytest
from hmmlearn import vhmm as theirs
from numpy.testing import assert_allclose, assert_equal
from scipy import special, stats
from sklearn.base import clone

import fasthmm
from fasthmm import base, vhmm
from fasthmm.errors import FitWarning

RNG = np.random.default_rng(0)
STATES = np.repeat(RNG.integers(3, size=30), 10)
POINTS = 3 * RNG.normal(size=(3, 3))[STATES] + RNG.normal(size=(300, 3))
SYMBOLS = (2 * STATES + RNG.integers(3, size=300))[:, np.newaxis] % 6
LENGTHS = [100, 1, 199]
TYPES = "full", "diag", "spherical", "tied"


def build(kind, module=vhmm, **options):
    """An estimator, and data for it."""
    options = {"n_components": 3, "random_state": 0, "n_iter": 8} | options
    if kind == "categorical":
        return module.VariationalCategoricalHMM(**options), SYMBOLS
    return module.VariationalGaussianHMM(covariance_type=kind, **options), POINTS


def learned(model):
    names = [name for name in sorted(vars(model)) if name.endswith(("_prior_", "_posterior_"))]
    found = {name: getattr(model, name) for name in (*names, "startprob_", "transmat_")}
    return found | {"bounds": list(model.monitor_.history)}


def assert_same(model, other, tolerance=1e-8):
    found, expected = learned(model), learned(other)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert np.shape(found[name]) == np.shape(value)
        assert_allclose(found[name], value, tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("kind", ["categorical", *TYPES])
@pytest.mark.parametrize("seed", [0, 1, np.random.RandomState])
def test_a_seeded_fit_equals_hmmlearns(kind, seed):
    models = []
    for module in vhmm, theirs:
        model, X = build(kind, module, random_state=seed(5) if callable(seed) else seed, n_iter=30)
        models.append(model.fit(X, LENGTHS))
    assert_same(*models)
    assert models[0].score(X) == pytest.approx(models[1].score(X), rel=1e-9)
    assert_equal(models[0].sample(9, 1)[1], models[1].sample(9, 1)[1])
    for model in models:
        assert fasthmm.HMM.from_estimator(model).score(X) == pytest.approx(model.score(X))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("categorical", {"emissionprob_prior": 2, "transmat_prior": 1 + 5 * np.eye(3)}),
        ("categorical", {"startprob_prior": [1, 2, 3], "n_features": 8, "params": "st"}),
        ("full", {"means_prior": np.eye(3), "beta_prior": np.arange(1.0, 4), "params": "stm"}),
        ("tied", {"dof_prior": 7, "scale_prior": 1 + np.eye(3)}),
    ],
)
def test_priors_and_fixed_parameters_act_as_in_hmmlearn(kind, options):
    (ours, X), (other, _) = build(kind, **options), build(kind, theirs, **options)
    assert_same(ours.fit(X, LENGTHS), other.fit(X, LENGTHS))


def test_with_one_state_the_bound_is_the_evidence():
    model = build("categorical", n_components=1)[0].fit(SYMBOLS)
    counts = np.bincount(SYMBOLS[:, 0])
    seen = np.tril(SYMBOLS == SYMBOLS.T, -1).sum(axis=1)
    assert_allclose(model.emissionprob_posterior_, [counts + 1 / 6])
    evidence = np.log((seen + 1 / 6) / (np.arange(300) + 1)).sum()
    assert model.monitor_.history[-1] == pytest.approx(evidence, rel=1e-12)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("params", ["stmc", "c", "m"])
def test_no_iteration_lowers_the_bound(kind, params):
    model, X = build(kind, params=params, n_components=4, tol=-np.inf)
    assert np.diff(model.fit(X).monitor_.history).min() > -1e-9


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e8), (1e-6, 0)])
def test_units_and_offsets_do_not_decide_the_fit(scale, offset):
    model = build("full", n_init=5)[0].fit(scale * POINTS + offset)
    assert len(set(zip(model.predict(scale * POINTS + offset), STATES, strict=True))) == 3
    assert_allclose(model.covars_ / scale**2, np.tile(np.eye(3), (3, 1, 1)), atol=0.4)


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
def test_starts_that_hmmlearn_cannot_leave():
    rare = np.random.default_rng(0).integers(2000, size=(3000, 1))
    assert np.isfinite(build("categorical")[0].fit(rare).score(rare))
    for few in POINTS[:4], np.r_[POINTS, [[1e3, 0, 0]]], np.ones((9, 3)):
        assert np.isfinite(build("full")[0].fit(few).monitor_.history[-1])


@pytest.mark.parametrize("kind", ["categorical", "diag", "tied"])
def test_copies_and_files_go_on_fitting_alike(kind, tmp_path):
    model, X = build(kind)
    model.fit(X, LENGTHS).save(tmp_path / "model.npz")
    assert_same(clone(model).fit(np.split(X, [100, 101])), model, 0)
    copies = fasthmm.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))
    model.set_params(init_params="").fit(X)
    for other in copies:
        assert type(other) is type(model)
        assert_same(other.set_params(init_params="").fit(X), model, 0)


@pytest.mark.parametrize("kind", ["categorical", "diag", "full"])
def test_weights_gaps_and_labels(kind):
    def continued(*arguments, **options):
        model = build(kind)[0].fit(X).set_params(init_params="", params="semc")
        return model.fit(*arguments, **options)

    X = build(kind)[1]
    assert_same(continued(X, sample_weight=[2]), continued([X, X]))
    gappy = np.ma.array(np.r_[X, X[:1]], mask=np.indices((301, X.shape[1]))[0] == 300)
    emitted = "emissionprob_" if kind == "categorical" else "covars_"
    assert_allclose(getattr(continued(gappy), emitted), getattr(continued(X), emitted), 1e-2)
    some = np.where(np.arange(300) % 5, -1, STATES)
    assert (build(kind)[0].fit(X, states=some).predict(X) == STATES).mean() > 0.9
    model = build(kind)[0].fit(X, states=STATES)
    moves = np.histogram2d(STATES[:-1], STATES[1:], 3)[0]
    assert_allclose(model.transmat_posterior_, moves + 1 / 3)


def test_the_best_bound_of_several_starts_is_kept():
    model, X = build("categorical", n_init=4)
    assert model.fit(X).monitor_.history[-1] == model.init_scores_.max()
    assert len(set(model.init_scores_)) == 4


@pytest.mark.filterwarnings("error")
def test_only_an_unfinished_fit_warns():
    assert build("full", n_components=6, n_iter=500)[0].fit(POINTS).monitor_.stop_reason == "tol"
    with pytest.warns(FitWarning, match="n_iter=2"):
        build("full", n_iter=2)[0].fit(POINTS)


def test_a_move_with_no_count_in_prior_or_posterior_stays_impossible():
    model, X = build("full", init_params="smc")
    model.transmat_prior_ = model.transmat_posterior_ = 1 - np.eye(3, k=2)
    assert model.fit(X).transmat_[0, 2] == 0
    assert np.isfinite(model.monitor_.history).all()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("categorical", {"emissionprob_prior": -1}, "emissionprob_prior is -1"),
        ("categorical", {"transmat_prior": [1, 1]}, r"transmat_prior has the shape \(2,\)"),
        ("full", {"dof_prior": 2}, r"dof_prior_\[0\] is 2.0; it must be above 2"),
        ("tied", {"dof_prior": 1}, "dof_prior_ is 1.0; it must be above 2"),
        ("diag", {"beta_prior": 0}, r"beta_prior_\[0\] is 0"),
        ("full", {"scale_prior": np.ones((3, 3))}, r"scale_prior_\[0\] must be .* definite"),
        ("full", {"means_prior": np.nan}, "means_prior is nan"),
    ],
)
def test_bad_priors_are_named(kind, options, message):
    model, X = build(kind, **options)
    with pytest.raises(ValueError, match=message):
        model.fit(X)


class GammaPoisson:
    """Counts with a gamma prior of shape and rate 1, on the hooks that both libraries call."""

    def _init(self, X, lengths=None):
        super()._init(X, lengths)
        self.shape_, self.rate_ = np.array([10.0, 40.0]), np.full(2, 10.0)

    def _get_n_fit_scalars_per_param(self):
        return {"s": 1, "t": 2, "e": 4}

    def _compute_log_likelihood(self, X):
        return stats.poisson.logpmf(X, self.shape_ / self.rate_)

    def _compute_subnorm_log_likelihood(self, X):
        logs = special.digamma(self.shape_) - np.log(self.rate_)
        return X * logs - self.shape_ / self.rate_ - special.gammaln(X + 1)

    def _initialize_sufficient_statistics(self):
        return super()._initialize_sufficient_statistics() | {"sums": np.zeros((2, 2))}

    def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, *lattices):
        super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, *lattices)
        stats["sums"] += np.c_[X, np.ones(len(X))].T @ posteriors

    def _do_mstep(self, stats):
        super()._do_mstep(stats)
        self.shape_, self.rate_ = 1 + stats["sums"]

    def _compute_lower_bound(self, curr_logprob):
        posterior = stats.gamma(self.shape_, scale=1 / self.rate_)
        divergence = (posterior.mean() - posterior.entropy()).sum()
        return super()._compute_lower_bound(curr_logprob) - divergence


def test_emissions_of_ones_own():
    ours, other = (
        type("Counts", (GammaPoisson, module.VariationalBaseHMM), {})(2, random_state=0, n_iter=9)
        for module in (base, hmmlearn.base)
    )
    assert_same(ours.fit(SYMBOLS, LENGTHS), other.fit(SYMBOLS, LENGTHS))
    assert ours.score(SYMBOLS) == pytest.approx(other.score(SYMBOLS))


@pytest.mark.parametrize("kind", ["categorical", "full"])
@pytest.mark.parametrize("hook", ["_estep_begin", "_init", "_compute_subnorm_likelihood"])
def test_a_hook_that_changes_nothing(kind, hook):
    (plain, X), calls = build(kind), []

    def method(self, *arguments):
        calls.append(hook)
        return getattr(type(plain), hook)(self, *arguments)

    hooked = type("Hooked", (type(plain),), {hook: method})(**plain.get_params())
    assert_same(hooked.fit(X, LENGTHS), plain.fit(X, LENGTHS))
    assert calls


@pytest.mark.parametrize("kind", ["categorical", "full"])
def test_shards_give_the_same_fit(kind):
    model, X = build(kind)
    sent = model.fit(X, [100, 200])._beliefs().model()
    assert_equal(
        pickle.loads(pickle.dumps(sent)).emissions.log_density(X), sent.emissions.log_density(X)
    )
    assert_same(fasthmm.distributed.fit(clone(model), [X[:100], X[100:]]), model)
