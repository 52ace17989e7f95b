"""Every family and covariance type against hmmlearn, over several EM iterations."""

import numpy as np
import pytest
from hmmlearn import hmm as hmmlearn
from numpy.testing import assert_allclose, assert_array_equal

from fasthmm import hmm
from tests.models import VARIANTS, assert_same_parameters, blank, build, draw

LENGTHS = [300, 1, 40, 7, 52, 100, 60, 90, 50]


def priors(variant):
    family, _, kind = variant.partition("-")
    chain = {"startprob_prior": np.array([2.0, 1.5, 3.0]), "transmat_prior": 1.0 + np.eye(3)}
    matrices = kind in ("full", "tied")
    normal = {"means_prior": 0.3, "means_weight": 2.0, "covars_weight": 6.0 if matrices else 2.0}
    normal["covars_prior"] = 0.7 * np.eye(3) if matrices else 0.7
    return (
        chain
        | {
            "categorical": {"emissionprob_prior": 2.5},
            "multinomial": {},
            "poisson": {"lambdas_prior": 4.0, "lambdas_weight": 1.5},
            "gaussian": normal,
            "gmm": normal | {"weights_prior": 2.0},
        }[family]
    )


@pytest.mark.parametrize("n_states", [1, 3, 20])
@pytest.mark.parametrize("variant", VARIANTS)
def test_inference(variant, n_states):
    ours = build(variant, n_states)
    theirs = build(variant, n_states, hmmlearn, implementation="scaling")
    X = draw(ours, sum(LENGTHS))[0]
    # hmmlearn counts the mixture weights of one state alone.
    n_more = n_states - 1 if variant.startswith("gmm") else 0
    for method, price in ("score", 0), ("aic", 2), ("bic", np.log(len(X))):
        expected = getattr(theirs, method)(X, LENGTHS) + price * n_more
        assert_allclose(getattr(ours, method)(X, LENGTHS), expected, 1e-13)
    assert_allclose(ours.predict_proba(X, LENGTHS), theirs.predict_proba(X, LENGTHS), 0, 1e-13)
    for algorithm in "map", "viterbi":
        found, expected = (model.decode(X, LENGTHS, algorithm) for model in (ours, theirs))
        assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0], 1e-13)
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution(), 1e-12)


@pytest.mark.parametrize(("n_iter", "rtol"), [(1, 1e-11), (6, 1e-9)])
@pytest.mark.parametrize("with_priors", [False, True], ids=["plain", "priors"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_em(variant, with_priors, n_iter, rtol):
    X = draw(build(variant), sum(LENGTHS))[0]
    options = {"n_iter": n_iter, "tol": -np.inf, "implementation": "scaling"}
    options |= priors(variant) if with_priors else {}
    ours, theirs = (build(variant, 3, lib, **options).fit(X, LENGTHS) for lib in (hmm, hmmlearn))
    assert_same_parameters(ours, theirs, rtol)
    assert_allclose(ours.monitor_.history, theirs.monitor_.history, 1e-13)


@pytest.mark.parametrize("variant", VARIANTS)
def test_only_the_named_parameters_are_updated(variant):
    X = draw(build(variant), 300)[0]
    letters = "tm" if variant.startswith("g") else "s"
    ours, theirs = (build(variant, 3, lib, n_iter=2, params=letters) for lib in (hmm, hmmlearn))
    assert_same_parameters(ours.fit(X), theirs.fit(X), 1e-9)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_seeded_fit_starts_ends_and_samples_alike(variant):
    X = draw(build(variant), sum(LENGTHS))[0]
    for n_iter in 0, 8:
        ours, theirs = (
            blank(variant, 3, lib, random_state=4, n_iter=n_iter) for lib in (hmm, hmmlearn)
        )
        assert_same_parameters(ours.fit(X, LENGTHS), theirs.fit(X, LENGTHS), 1e-8, 1e-14)
        assert ours.monitor_.iter == theirs.monitor_.iter
    if variant != "gaussian-spherical":  # there hmmlearn draws with another state's variance
        for _ in range(2):
            assert_allclose(ours.sample(30)[0], theirs.sample(30)[0], 1e-6, 1e-6)


@pytest.mark.parametrize("currstate", [None, 2])
@pytest.mark.parametrize("variant", VARIANTS)
def test_sample_draws_the_same_data(variant, currstate):
    (X, states), expected = (
        build(variant, 3, lib).sample(200, 5, currstate) for lib in (hmm, hmmlearn)
    )
    assert_array_equal(states, expected[1])
    assert_allclose(X, expected[0], 1e-13, 1e-14)
    assert X.dtype == expected[0].dtype


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_constructor_takes_the_same_arguments(variant):
    ours, theirs = (blank(variant, 3, lib).get_params() for lib in (hmm, hmmlearn))
    auto = {"gaussian": ["min_covar", "covars_prior"], "gmm": ["min_covar"]}
    auto = dict.fromkeys(auto.get(variant.partition("-")[0], []), "auto")
    assert ours == theirs | auto | {"n_init": 1, "n_jobs": None}


def test_a_fitted_spherical_model_can_be_copied():
    X = draw(build("gaussian-spherical"), 200)[0]
    theirs = blank("gaussian-spherical", 3, hmmlearn, random_state=0).fit(X)
    ours = blank("gaussian-spherical")
    for name in "startprob_", "transmat_", "means_", "covars_":
        setattr(ours, name, getattr(theirs, name))
    assert_allclose(ours.score(X), theirs.score(X), 1e-12)
