"""The public side of the families, and one of a user's own."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import fasthmm
from fasthmm import HMM
from fasthmm import emissions as em
from fasthmm.storage import values
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.em import run_em
from tests.models import VARIANTS, build, draw, reference_logs, with_gaps

STICKY = [[0.9, 0.1], [0.2, 0.8]]


class Poisson(em.Family):
    """A user's own, under a name that the library has too."""

    def __init__(self, means):
        super().__init__(means=means)

    def log_density(self, X):
        return stats.poisson.logpmf(X, self.means)

    def statistics(self, X, posteriors):
        return {"n": posteriors.sum(axis=0), "total": X[:, 0] @ posteriors}

    def updated(self, statistics, prior=None):
        return Poisson(statistics["total"] / statistics["n"])

    def sample(self, states, generator):
        return generator.poisson(self.means[states])


def after(n_iter, model, *data, **options):
    return run_em(model, LocalCorpus(model._reader(*data, **options)), n_iter, -np.inf, 1)[0].model


@pytest.mark.parametrize("variant", VARIANTS)
def test_log_densities_are_scipy_s(variant):
    estimator = build(variant)
    X = with_gaps(estimator, draw(estimator, 30)[0], np.random.default_rng(0))
    logs = HMM.from_estimator(estimator).emissions.log_density(X)
    assert_allclose(logs, reference_logs(estimator, X), 1e-12, 1e-14)


@pytest.mark.parametrize("mixed", [False, True])
def test_a_user_s_family_does_what_ours_does(mixed, tiny_pieces, tmp_path):
    def model(cls):
        family = cls([2.0, 9.0])
        family = em.Mixture([family, cls([4.0, 14.0])], STICKY) if mixed else family
        return HMM([0.5, 0.5], STICKY, family)

    X, states = model(Poisson).sample(200, np.random.default_rng(0))
    assert_array_equal(X, model(em.Poisson).sample(200, np.random.default_rng(0))[0])
    assert model(Poisson).sample(5, 0)[0].shape == (5, 1)
    X = np.ma.array(X, mask=np.arange(200) % 7 == 0)
    options = {"states": np.where(np.arange(200) % 9, -1, states), "sample_weight": [1, 2, 0.5]}
    own, ours = (after(4, model(cls), X, [90, 10, 100], **options) for cls in (Poisson, em.Poisson))
    own.save(tmp_path / "own")
    for same in own, fasthmm.load(tmp_path / "own"), pickle.loads(pickle.dumps(own)):
        assert_allclose(same.predict_proba(X), ours.predict_proba(X), 0, 1e-12)
        assert same.bic(X) == pytest.approx(ours.bic(X), rel=1e-12)


def test_a_file_names_the_class_that_it_needs(tmp_path, monkeypatch):
    HMM([1], [[1]], Poisson([2.0])).save(tmp_path / "own")
    monkeypatch.delitem(values.CLASSES, "own Poisson")
    with pytest.raises(ValueError, match="needs the class 'Poisson'"):
        fasthmm.load(tmp_path / "own")


@pytest.mark.parametrize(
    "wrong", [lambda X: X * [np.nan, 0], lambda X: X, lambda X: np.zeros((1, 2))]
)
def test_a_wrong_density_is_named(wrong):
    class Wrong(Poisson):
        log_density = staticmethod(wrong)

    with pytest.raises(ValueError, match=r"Wrong.log_density"):
        HMM([1, 0], STICKY, Wrong([1.0, 2.0])).score([1, 2, 3])


@pytest.mark.parametrize(("kind", "covariances"), [("diag", [1, 2]), ("full", [1, 2]), ("tied", 2)])
def test_a_mixture_of_gaussians(kind, covariances):
    parts = [em.Gaussian(means, covariances, kind) for means in ([0, 5], [2, 9])]
    model = HMM([0.5, 0.5], STICKY, em.Mixture(parts, [[0.3, 0.7], [0.5, 0.5]]))
    X = model.sample(300, 0)[0]
    logs = np.stack([part.log_density(X) for part in parts], axis=2)
    expected = special.logsumexp(logs, 2, model.emissions.weights)
    assert_allclose(model.emissions.log_density(X), expected, 1e-13)
    assert model.to_estimator().score(X) == pytest.approx(model.score(X), rel=1e-14)
    scores = [model.score(X), *(after(n, model, X).score(X) for n in range(1, 5))]
    assert (np.diff(scores) > 0).all()
