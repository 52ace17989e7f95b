"""One subclass source, run on hmmlearn's base class and on ours."""

import functools

import hmmlearn.base
import hmmlearn.hmm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator

import fasthmm
from fasthmm.storage.archive import ModelFileError
from tests.models import FAMILIES, VARIANTS, assert_same_parameters, blank, build, draw

LENGTHS = [50, 1, 99, 50]


def autoregressive(base):
    class Autoregressive(base):
        """x[t] is slopes_[state] * x[t - 1] plus unit noise, so sequence boundaries matter."""

        def _init(self, X, lengths=None):
            super()._init(X, lengths)
            self.slopes_ = np.linspace(-0.5, 0.5, self.n_components)

        def _check(self):
            super()._check()
            if len(self.slopes_) != self.n_components:
                raise ValueError("one slope a state")

        def _get_n_fit_scalars_per_param(self):
            k = self.n_components
            return {"s": k - 1, "t": k * (k - 1), "a": k}

        def _compute_log_likelihood(self, X):
            return -0.5 * (X - np.vstack([[0], X[:-1]]) * self.slopes_) ** 2

        def _initialize_sufficient_statistics(self):
            return super()._initialize_sufficient_statistics() | {"xy": 0, "xx": 0, "shown": []}

        def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, fwd, bwd):
            super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, fwd, bwd)
            stats["xy"] += (X[1:] * X[:-1])[:, 0] @ posteriors[1:]
            stats["xx"] += X[:-1, 0] ** 2 @ posteriors[1:]
            stats["shown"].append(np.hstack([lattice, fwd, bwd]))

        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self.slopes_, self.shown = stats["xy"] / stats["xx"], np.vstack(stats["shown"])

        def _generate_sample_from_state(self, state, random_state):
            return [random_state.normal(self.slopes_[state])]

    return Autoregressive


@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_a_custom_family_runs_unchanged(implementation):
    X = np.random.default_rng(0).normal(size=(200, 1)).cumsum(axis=0) / 5
    options = {"random_state": 1, "n_iter": 4, "params": "sta", "implementation": implementation}
    ours, theirs = (
        autoregressive(library.base.BaseHMM)(2, **options).fit(X, LENGTHS)
        for library in (fasthmm, hmmlearn)
    )
    for name in "startprob_", "transmat_", "slopes_", "shown":
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-10, 1e-12, err_msg=name)
    assert ours.aic(X, LENGTHS) == pytest.approx(theirs.aic(X, LENGTHS), rel=1e-12)
    assert_array_equal(ours.predict(X, LENGTHS), theirs.predict(X, LENGTHS))
    assert_allclose(ours.sample(20, 0)[0], theirs.sample(20, 0)[0], 1e-10)
    ours.slopes_ = ours.slopes_[:1]
    with pytest.raises(ValueError, match="one slope"):
        ours.score(X)


class Coin(fasthmm.base.BaseHMM):
    def _compute_likelihood(self, X):
        return np.where(X == 1, self.heads_, 1 - self.heads_)


def test_plain_likelihoods_missing_steps_and_files(tmp_path):
    coin, table = Coin(3), build("categorical", n_features=2)
    coin.startprob_, coin.transmat_ = table.startprob_, table.transmat_
    coin.heads_ = table.emissionprob_[:, 1]
    X = np.ma.masked_equal([[1], [9], [0], [1]], 9)
    assert coin.score(X) == pytest.approx(table.score(X), rel=1e-14)
    coin.save(tmp_path / "coin")
    assert Coin.load(tmp_path / "coin").score(X) == coin.score(X)
    with pytest.raises(ModelFileError, match=r"'Coin'.* own load method"):
        fasthmm.load(tmp_path / "coin")


@pytest.mark.parametrize("variant", VARIANTS)
def test_hooks_that_only_call_super_change_nothing(variant):
    class Relaying(type(blank(variant))):
        def _compute_log_likelihood(self, X):
            return super()._compute_log_likelihood(X)

        def _accumulate_sufficient_statistics(self, *arguments):
            super()._accumulate_sufficient_statistics(*arguments)

        def _init(self, X, lengths=None):
            super()._init(X, lengths)

    X, plain = draw(build(variant), 200)[0], blank(variant, random_state=0, n_iter=3)
    relaying = Relaying(**plain.get_params()).fit(X, LENGTHS)
    assert_same_parameters(relaying, plain.fit(X, LENGTHS), 1e-10, 1e-15)


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_a_subclass_may_edit_the_gaussian_statistics(kind):
    def fitted(library):
        class Shrunk(library.hmm.GaussianHMM):
            def _do_mstep(self, stats):
                stats["post"] += 5
                super()._do_mstep(stats)

        return Shrunk(3, kind, random_state=0, n_iter=3).fit(draw(build("gaussian-full"), 200)[0])

    assert_same_parameters(fitted(fasthmm), fitted(hmmlearn), 1e-9, 1e-15)


def test_a_hook_that_fails_half_way_is_undone():
    class Failing(fasthmm.hmm.PoissonHMM):
        def _do_mstep(self, stats):
            self.lambdas_[:] = np.nan
            raise RuntimeError

    model, original = Failing(3), build("poisson")
    vars(model).update(vars(build("poisson")))
    with pytest.raises(RuntimeError):
        model.fit(draw(original, 30)[0])
    assert_same_parameters(model, original, 0)


def in_both(subclass_of, variant, **options):
    X = draw(build(variant), 200)[0]
    for library in fasthmm, hmmlearn:
        plain = blank(variant, 3, library.hmm, random_state=0, n_iter=3, **options)
        yield subclass_of(type(plain))(**plain.get_params()).fit(X, LENGTHS)


@pytest.mark.parametrize("variant", ["poisson", "gmm-diag", "categorical"])
def test_pseudo_counts_are_added_to_the_real_ones(variant):
    def smoothed(base):
        class Smoothed(base):
            def _initialize_sufficient_statistics(self):
                stats = super()._initialize_sufficient_statistics()
                for name in {"start", "trans", "post", "obs", "post_mix_sum"} & stats.keys():
                    stats[name] += 0.5
                if "post_sum" in stats:
                    stats["post_sum"] += 0.5 * self.n_mix
                return stats

        return Smoothed

    assert_same_parameters(*in_both(smoothed, variant), 1e-9)


def test_a_subclass_may_floor_a_collapsed_covariance():
    class Floored(fasthmm.hmm.GMMHMM):
        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self.covars_ = np.maximum(self.covars_, 0.1)

    X = np.column_stack([np.random.default_rng(0).normal(size=100), np.ones(100)])
    assert (Floored(2, random_state=0).fit(X).covars_[..., 1] == 0.1).all()


def test_labels_keep_the_structure_that_a_subclass_starts_from():
    class LeftToRight(fasthmm.hmm.PoissonHMM):
        def _init(self, X, lengths=None):
            super()._init(X, lengths)
            self.transmat_ = np.array([[0.5, 0.5], [0, 1]])

    model = LeftToRight(2, random_state=0).fit([1, 1, 9, 9, 1], states=[0, -1, -1, -1, -1])
    assert model.transmat_[1, 0] == 0


@pytest.mark.parametrize("in_mixin", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_private_method_of_hmmlearn_is_called_or_refused(family, in_mixin):
    theirs, plain = type(blank(family, 3, hmmlearn.hmm)), blank(family, n_iter=1, random_state=0)
    X = draw(build(family), 60)[0]
    names = [n for n in dir(theirs) if n.startswith("_") and not hasattr(BaseEstimator, n)]
    for name in (name for name in names if callable(getattr(theirs, name))):

        def override(self, *arguments, name=name, **options):
            raise RuntimeError(f"{name} was called")

        body = {name: functools.wraps(getattr(type(plain), name, override))(override)}
        bases = (type("Mixin", (), body), type(plain)) if in_mixin else (type(plain),)
        with pytest.raises((RuntimeError, TypeError), match=name):
            type("Own", bases, {} if in_mixin else body)(**plain.get_params()).fit(X).sample()


def test_sampling_without_the_hook_says_so():
    coin = Coin(1)
    coin.startprob_, coin.transmat_ = [1.0], [[1.0]]
    with pytest.warns(UserWarning, match="_generate_sample_from_state"):
        coin.sample(3)


def test_hmmlearn_s_own_monitor_works(tmp_path):
    model = build("poisson", n_iter=2, n_init=2)
    model.monitor_ = monitor = hmmlearn.base.ConvergenceMonitor(-np.inf, 2, False)
    model.fit(draw(model, 50)[0]).save(tmp_path / "model")
    assert model.monitor_ is monitor
    assert (monitor.iter, monitor.stop_reason) == (2, "n_iter")


def test_a_subclass_with_its_own_constructor_is_saved_whole(tmp_path):
    class Biased(Coin):
        def __init__(self, bias=0.0, **options):
            super().__init__(**options)
            self.bias = bias

        heads_ = property(lambda self: self._odds_ + self.bias)

    coin = Biased(0.1, n_components=2)
    coin.startprob_, coin.transmat_, coin._odds_ = [0.5, 0.5], np.eye(2), np.array([0.1, 0.8])
    coin.save(tmp_path / "coin")
    assert Biased.load(tmp_path / "coin").score([1, 0]) == coin.score([1, 0])


def test_hooks_read_numbers_for_the_default_priors():
    class Floored(fasthmm.hmm.GaussianHMM):
        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self._covars_ = self._covars_ + 1000 * self.min_covar + 100 * self.covars_prior

    model = Floored(1, n_iter=1).fit(np.tile([-1.0, 1.0], 50))
    assert model.covars_.item() == pytest.approx(3.0001)
    assert model.min_covar == model.covars_prior == "auto"
