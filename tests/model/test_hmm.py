"""`HMM` answers as the estimators do, never changes, and is stored whole."""

import copy
import pickle
import pickletools
import subprocess
import sys

import hmmlearn.hmm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse

import fasthmm
from fasthmm import HMM
from fasthmm import emissions as em
from fasthmm.storage import migrations
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.em import run_em
from tests.models import VARIANTS, assert_same_parameters, blank, build, draw, with_gaps

LENGTHS = [30, 0, 50, 20]
STICKY = [[0.9, 0.1], [0.2, 0.8]]


def answers(model, X):
    queries = "score", "score_sequences", "score_samples", "decode", "predict_proba", "filter_proba"
    return [
        *(getattr(model, query)(X, LENGTHS) for query in (*queries, "predict", "aic", "bic")),
        model.decode(X, LENGTHS, "map"),
        model.decode_nbest(X, 3),
        model.sample_paths(X, 2, 0),
        model.sample(9, 0),
        model.sample(9, np.random.default_rng(0)),
        model.online(2).update(X),
        model.get_stationary_distribution(),
    ]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_model_answers_as_its_estimator_however_it_travels(variant, tmp_path):
    estimator = build(variant)
    X = with_gaps(estimator, draw(estimator, 100)[0], np.random.default_rng(0))
    model = HMM.from_estimator(estimator)
    model.save(tmp_path / "model")
    rebuilt = HMM(
        model.start, model.transitions, type(model.emissions)(**model.emissions.parameters)
    )
    copies = fasthmm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.copy(model)
    for same in model, rebuilt, *copies, model.to_estimator():
        assert_equal(answers(same, X), answers(estimator, X))


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_model_fitted_by_hmmlearn_converts(variant):
    X = draw(build(variant), 200)[0]
    theirs = blank(variant, 3, hmmlearn.hmm, random_state=0, n_iter=2).fit(X)
    model = HMM.from_estimator(theirs)
    assert model.score(X) == pytest.approx(theirs.score(X), rel=1e-12)
    assert_same_parameters(model.to_estimator(), theirs, 0)


@pytest.mark.parametrize("variant", VARIANTS)
def test_em_on_a_model_is_the_estimator_s(variant):
    options = {"covars_prior": 0.0} if variant.startswith("gaussian") else {}
    options = {"covars_prior": -2.5} if variant == "gmm-spherical" else options
    estimator = build(variant, n_iter=3, tol=-np.inf, **options)
    X, model = draw(build(variant, seed=1), 400)[0], HMM.from_estimator(estimator)
    better = run_em(model, LocalCorpus(model._reader(X, [100] * 4)), 3, -np.inf, 1)[0].model
    assert_same_parameters(model.to_estimator(), estimator, 0)
    assert_same_parameters(better.to_estimator(), estimator.fit(X, [100] * 4), 1e-13)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_model_cannot_change(form):
    moves, rates = form(STICKY), np.array([15.0, 26.0])
    model = HMM("stationary", moves, em.Poisson(rates))
    assert_allclose(model.start, [2 / 3, 1 / 3])
    score = model.score([13, 30])
    rates[0], moves[0, 0] = 1, 0.5
    for array in model.transitions, model.emissions.rates:
        with pytest.raises(ValueError, match="read-only"):
            array[0, 0] = 0.5
    for value, name in (model, "start"), (model.emissions, "rates"), (model, "other"):
        with pytest.raises(AttributeError, match="immutable"):
            setattr(value, name, 0)
    assert copy.deepcopy(model).score([13, 30]) == score


def test_a_model_and_its_estimator_share_nothing():
    estimator = build("poisson")
    X, model = draw(estimator, 20)[0], HMM.from_estimator(estimator)
    score = estimator.score(X)
    estimator.lambdas_[:] = model.to_estimator().lambdas_[:] = 1.0
    assert model.score(X) == score != estimator.score(X)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HMM([1, 0], np.eye(3), em.Poisson([1, 2])), r"transitions must have .*\(2, 2\)"),
        (lambda: HMM([1, 1], STICKY, em.Poisson([1, 2])), "start must sum to 1"),
        (lambda: HMM("uniform", STICKY, em.Poisson([1, 2])), "'stationary'"),
        (lambda: HMM("stationary", np.eye(2), em.Poisson([1, 2])), "stationary"),
        (lambda: HMM([1, 0], STICKY, [[0.5, 0.5]] * 2), "must be a family"),
        (lambda: HMM([1, 0], STICKY, em.Poisson([1, 2]), ["a", "b"]), "the 1 feature"),
        (lambda: em.Poisson([1, -2]), r"rates\[1, 0\] is -2"),
        (lambda: em.Gaussian([0, 1], [1, 0]), r"covariances\[1, 0\] is 0"),
        (lambda: em.Gaussian([[0, 1]], [1, 1]), r"covariances of type 'diag' .* \(1, 2\)"),
        (lambda: em.Categorical([[0.5, 0.6]]), "row 0 of probabilities"),
        (lambda: em.Mixture([em.Poisson([1]), em.Gaussian([0], [1])], [[1, 0]]), "one class"),
        (lambda: HMM.from_estimator(type("Own", (hmmlearn.hmm.PoissonHMM,), {})()), "a Own is"),
    ],
)
def test_refusals(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_columns_survive_every_conversion(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal([0, 9], size=(50, 2)), columns=["a", "b"])
    guess = HMM([1, 0], STICKY, em.Gaussian([[0, 8], [1, 9]], [1, 1], "spherical"))
    model = fasthmm.fit(frame, guess).model
    model.save(tmp_path / "model")
    for same in fasthmm.load(tmp_path / "model"), HMM.from_estimator(model.to_estimator()):
        assert same.score(frame[["b", "a"]]) == model.score(frame.to_numpy())


def test_only_to_estimator_imports_scikit_learn(tmp_path):
    code = f"""if True:
        import pickle, sys, fasthmm
        model = fasthmm.HMM("stationary", {STICKY}, fasthmm.emissions.Poisson([15, 26]))
        X = model.sample(50, 0)[0]
        fasthmm.fit(X, 2, fasthmm.emissions.Poisson()).model.save({str(tmp_path / "model")!r})
        pickle.loads(pickle.dumps(fasthmm.load({str(tmp_path / "model")!r}).online())).update(X)
        print("sklearn" in sys.modules, model.to_estimator() and "sklearn" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"False", b"True"]


class Doubled(fasthmm.hmm.PoissonHMM):
    def _compute_log_likelihood(self, X):
        return 2 * super()._compute_log_likelihood(X)


def stored_objects():
    X = draw(build("poisson"), 50)[0]
    fitted = [blank(variant, n_iter=1).fit(draw(build(variant), 99)[0]) for variant in VARIANTS]
    models = [*map(HMM.from_estimator, fitted)]
    own = Doubled(2, random_state=0).fit(X)
    return (
        *fitted,
        *models,
        models[0].emissions,
        fitted[1].online(),
        blank("gmm-full"),
        own.online(),
    )


def test_pickles_name_public_paths_alone():
    public = {"fasthmm", "fasthmm.hmm", "fasthmm.base"}
    for value in stored_objects():
        texts = (text for _, text, _ in pickletools.genops(pickle.dumps(value)))
        assert {text for text in texts if str(text).startswith("fasthmm")} <= public


def test_a_pickle_of_a_later_format_is_refused(monkeypatch):
    pickles = [*map(pickle.dumps, stored_objects())]
    monkeypatch.setattr(migrations, "FORMAT_VERSION", 1)
    for pickled in pickles:
        with pytest.raises(ValueError, match=r"version 2.*upgrade"):
            pickle.loads(pickled)


def test_the_model_of_a_subclass_keeps_its_hooks():
    X = draw(build("poisson"), 100)[0]
    own = Doubled(3, random_state=0).fit(X)
    model, expected = pickle.loads(pickle.dumps(HMM.from_estimator(own))), answers(own, X)
    own.lambdas_ *= 2
    assert_equal(answers(model, X), expected)
    assert_array_equal(model.to_estimator().lambdas_ * 2, own.lambdas_)
