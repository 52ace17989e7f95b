import hmmlearn
import numpy as np
import pytest
from hmmlearn import _hmmc, base, hmm, vhmm
from numpy.testing import assert_allclose

from fasthmm.backend import accelerate, hmmc
from tests.models import build, draw
from tests.oracles import log, random_distributions


@pytest.mark.parametrize(("n_states", "zeros"), [(3, 0.0), (3, 0.4), (20, 0.0), (90, 0.98)])
@pytest.mark.parametrize("n_steps", [1, 40])
def test_the_seven_functions_on_rows_that_sum_to_less_than_1(n_states, zeros, n_steps):
    rng = np.random.default_rng(0)
    start = 0.6 * random_distributions(rng, (n_states,), zeros)
    moves = 0.8 * random_distributions(rng, (n_states, n_states), zeros)
    frames = np.asfortranarray(3 * rng.random((n_steps, n_states)))

    def results(module):
        score, alpha = module.forward_log(start, moves, log(frames))
        beta = module.backward_log(start, moves, log(frames))
        scaled = module.forward_scaling(start, moves, frames)
        scaled_beta = module.backward_scaling(start, moves, frames, scaled[2])
        yield from (score, alpha, beta, *scaled, scaled_beta)
        yield from module.viterbi(start, moves, log(frames))
        yield np.exp(module.compute_log_xi_sum(alpha, moves, beta, log(frames)))
        yield module.compute_scaling_xi_sum(scaled[1], moves, scaled_beta, frames)

    for ours, theirs in zip(results(hmmc), results(_hmmc), strict=True):
        assert_allclose(ours, theirs, 1e-11)


@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_a_variational_model_learns_the_same(implementation):
    X = draw(build("categorical"), 300)[0]

    def fitted():
        options = {"random_state": 0, "n_iter": 5, "implementation": implementation}
        return vhmm.VariationalCategoricalHMM(3, **options).fit(X, [100] * 3).transmat_posterior_

    with accelerate():
        ours = fitted()
    assert_allclose(ours, fitted(), 1e-9)


def test_scaling_mode_is_no_longer_silently_wrong():
    model = hmm.GaussianHMM(2, implementation="scaling")
    model.startprob_, model.transmat_ = np.array([1.0, 0]), np.array([[0.9, 0.1], [0, 1]])
    model.means_, model.covars_ = np.array([[0.0], [30]]), np.ones((2, 1))
    with accelerate():
        score = model.score(np.array([[0.0, 30, 30, 0, 0, 0, 0]]).T)
    assert score == pytest.approx(-907.0647328263797, rel=1e-13)


def test_it_nests_and_is_undone():
    outer = accelerate()
    with accelerate():
        pass
    assert base._hmmc is hmmc
    outer.undo()
    assert base._hmmc is _hmmc


def test_an_untested_version_is_refused(monkeypatch):
    monkeypatch.setattr(hmmlearn, "__version__", "0.4.0")
    with pytest.raises(RuntimeError, match=r"0\.3\.3, but 0\.4\.0"):
        accelerate()
    assert base._hmmc is _hmmc


def test_wrong_shapes_never_reach_a_kernel():
    with pytest.raises(ValueError, match="shape mismatch"):
        hmmc.viterbi([0.5, 0.5], np.eye(2), np.zeros((4, 3)))
    with pytest.raises(ValueError, match="shape mismatch"):
        hmmc.forward_log([1.0], np.eye(2), np.zeros((4, 2)))
