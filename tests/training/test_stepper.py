"""The compiled loop of small fits is really taken, and agrees with the general iteration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fasthmm import hmm
from fasthmm.training import compiled, stepper
from tests.models import TYPES, assert_same_parameters, build, draw, with_gaps

LENGTHS = [120, 0, 1, 79, 100]


@pytest.fixture
def general_steps(monkeypatch):
    steps, em_step = [], stepper.em_step
    monkeypatch.setattr(stepper, "em_step", lambda *given: steps.append(1) or em_step(*given))
    return steps


@pytest.mark.parametrize("n_states", [2, 3, 9])
@pytest.mark.parametrize("variant", ["categorical", "poisson", *(f"gaussian-{t}" for t in TYPES)])
@pytest.mark.parametrize("plain", [True, False])
def test_both_ways_agree(variant, n_states, plain, general_steps, monkeypatch):
    X, weights, options = (
        draw(build(variant, n_states, seed=1), 300)[0],
        None,
        {"n_iter": 12, "tol": 1.0},
    )
    if not plain:
        X, weights = with_gaps(build(variant), X, np.random.default_rng(0)), [1, 1, 2, 0, 0.5]
        options |= {"params": "tecl", "transmat_prior": 1 + np.eye(n_states)}
    joined = build(variant, n_states, **options).fit(X, LENGTHS, sample_weight=weights)
    assert not general_steps
    monkeypatch.setattr(stepper, "SMALL_CELLS", 0)
    general = build(variant, n_states, **options).fit(X, LENGTHS, sample_weight=weights)
    assert len(general_steps) == general.monitor_.iter
    assert_allclose(joined.monitor_.history, general.monitor_.history, 1e-12)
    assert joined.monitor_.stop_reason == general.monitor_.stop_reason
    assert_same_parameters(joined, general, 1e-9, 1e-13)


def test_a_long_run_is_cut_into_calls_that_stop_at_the_same_place(monkeypatch):
    X = draw(build("poisson", seed=1), 300)[0]
    whole = build("poisson", n_iter=500).fit(X)
    monkeypatch.setattr(compiled, "CALL_WORK", 100_000)
    cut = build("poisson", n_iter=500).fit(X)
    assert 3 < whole.monitor_.iter == cut.monitor_.iter < 500
    assert_same_parameters(cut, whole, 0)


def test_a_collapse_is_left_to_the_general_iteration(general_steps):
    X = np.r_[np.random.default_rng(0).normal(size=50), [9.0] * 10]
    with pytest.raises(ValueError, match="collapsed"):
        hmm.GaussianHMM(2, covars_prior=0, n_iter=99, tol=0, random_state=0).fit(X)
    assert len(general_steps) == 1


@pytest.mark.parametrize(("weight", "n_general"), [(1.0, 0), (1e14, 1)])
def test_tiny_transitions_need_no_general_step_unless_they_overflow(
    weight, n_general, general_steps, monkeypatch
):
    X = np.random.default_rng(0).normal(np.repeat([0.0, 12.0, 0.0], 40))[:, None]

    def fit():
        model = hmm.GaussianHMM(2, init_params="", n_iter=1)
        model.startprob_, model.transmat_ = np.full(2, 0.5), np.eye(2) + 1e-300
        model.means_, model.covars_ = np.array([[0.0], [12.0]]), np.ones((2, 1))
        return model.fit(X, sample_weight=[weight])

    joined = fit()
    assert len(general_steps) == n_general
    monkeypatch.setattr(stepper, "SMALL_CELLS", 0)
    assert_same_parameters(joined, fit(), 1e-9, 1e-13)
