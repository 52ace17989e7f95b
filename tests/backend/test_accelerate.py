from operator import attrgetter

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


class Differenced(hmm.GaussianHMM):
    """Its density looks along the sequence, so it must be shown one at a time."""

    def _compute_log_likelihood(self, X):
        return super()._compute_log_likelihood(X - 0.1 * X[:1])


class Shortened(hmm.GaussianHMM):
    def _compute_log_likelihood(self, X):
        return super()._compute_log_likelihood(X[1:])

    def fit(self, X, lengths):
        vars(self).update(vars(hmm.GaussianHMM(3, random_state=0).fit(X, lengths)))
        return self


class Steered(hmm.CategoricalHMM):
    """Each sequence chooses its transitions."""

    def _compute_likelihood(self, X):
        self.transmat_ = np.roll(0.1 + 0.7 * np.eye(3), X[0, 0], axis=1)
        return super()._compute_likelihood(X)


class Tempered(hmm.CategoricalHMM):
    def _compute_posteriors_log(self, fwdlattice, bwdlattice):
        return super()._compute_posteriors_log(0.9 * fwdlattice, bwdlattice)

    def _decode_viterbi(self, X):
        return 1.0, X[:, 0]


MODELS = {
    hmm.CategoricalHMM: "categorical",
    hmm.GaussianHMM: "gaussian-diag",
    hmm.GMMHMM: "gaussian-diag",
    hmm.PoissonHMM: "poisson",
    vhmm.VariationalCategoricalHMM: "categorical",
    vhmm.VariationalGaussianHMM: "gaussian-diag",
    Differenced: "gaussian-diag",
    Shortened: "gaussian-diag",
    Steered: "categorical",
    Tempered: "categorical",
}


@pytest.mark.parametrize("lengths", [[100] * 3, [2, 28] * 10], ids=["few", "many"])
@pytest.mark.parametrize("implementation", ["log", "scaling"])
@pytest.mark.parametrize("cls", MODELS)
def test_models_learn_and_answer_the_same(cls, implementation, lengths):
    X = draw(build(MODELS[cls]), 300)[0]

    def fitted():
        return cls(3, random_state=0, n_iter=3, implementation=implementation).fit(X, lengths)

    def results():
        yield from attrgetter("startprob_", "transmat_", "monitor_.history")(fitted())
        yield from (model.score(X, lengths), *model.score_samples(X, lengths))
        yield from (*model.decode(X, lengths), *model.decode(X, lengths, "map"))

    model = fitted()
    with accelerate():
        ours = list(results())
    for found, expected in zip(ours, results(), strict=True):
        assert_allclose(found, expected, 1e-8, 1e-12)


def weather(cls=hmm.CategoricalHMM):
    model = cls(2, init_params="", n_iter=1)
    model.startprob_, model.transmat_ = np.array([0.6, 0.4]), np.array([[0.7, 0.3], [0.4, 0.6]])
    model.emissionprob_ = np.array([[0.5, 0.5, 0], [0.1, 0.9, 0]])
    return model


def test_many_short_sequences_take_no_call_each(monkeypatch):
    class Defined(hmm.CategoricalHMM):
        pass

    X, lengths = np.arange(60)[:, np.newaxis] % 2, [3] * 20
    for name in "forward_log", "viterbi":
        monkeypatch.delattr(hmmc, name)
    for model in weather(), weather(Defined):
        score, decode = model.score, model.decode  # bound beforehand, as a callback is
        expected = score(X, lengths), decode(X, lengths)[0]
        with accelerate():
            assert_allclose((score(X, lengths), decode(X, lengths)[0]), expected)
            assert model.fit(X, lengths).monitor_.history[0] == pytest.approx(expected[0])


@pytest.mark.parametrize("n_sequences", [2, 20])
def test_faults_are_still_reported(n_sequences):
    model, X, lengths = weather(), np.zeros((40, 1), int), [40 // n_sequences] * n_sequences
    with accelerate():
        assert model.score(X + 2, lengths) == -np.inf
        with pytest.raises(ValueError, match="lengths sums to 40, but there are 39"):
            model.score(X[1:], lengths)
        model.transmat_[0] = 1.5, -0.5
        with pytest.raises(ValueError, match="negative probability"):
            model.decode(X, lengths)
        model.transmat_[0] = 0.5, 0.6
        with pytest.raises(ValueError, match="must sum to 1"):
            model.score(X, lengths)


def test_a_matrix_that_is_edited_in_place_is_packed_again():
    model, X = weather(), np.array([[0], [1], [0], [0]])
    for row in (0.7, 0.3), (0.01, 0.99), (0.0, 1.0):
        model.transmat_[0] = row
        with accelerate():
            ours = model.score(X), *model.decode(X)
        assert_allclose(np.hstack(ours), np.hstack([model.score(X), *model.decode(X)]), 1e-13)


def test_scaling_mode_is_no_longer_silently_wrong():
    model = hmm.GaussianHMM(2, implementation="scaling")
    model.startprob_, model.transmat_ = np.array([1.0, 0]), np.array([[0.9, 0.1], [0, 1]])
    model.means_, model.covars_ = np.array([[0.0], [30]]), np.ones((2, 1))
    with accelerate():
        score = model.score(np.array([[0.0, 30, 30, 0, 0, 0, 0]]).T)
    assert score == pytest.approx(-907.0647328263797, rel=1e-13)


def test_it_nests_and_is_undone():
    owners = base, base._utils, base._AbstractHMM, base.BaseHMM, hmm.CategoricalHMM
    before = [dict(vars(owner)) for owner in owners]
    outer = accelerate()
    once = base._AbstractHMM._do_estep
    with accelerate():
        assert base._AbstractHMM._do_estep is once
    assert base._hmmc is hmmc
    outer.undo()
    assert [dict(vars(owner)) for owner in owners] == before
    with accelerate():
        outer.undo()
        assert base._hmmc is hmmc


def test_an_unknown_library_is_refused():
    with pytest.raises(ValueError, match="'hmmlearn' or 'librosa', not 'os'"):
        accelerate("os")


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


def test_a_subclass_may_give_each_sequence_a_start_of_its_own():
    class Steered(hmm.GaussianHMM):
        def _compute_log_likelihood(self, X):
            self.startprob_ = np.array([0.99, 0.01] if len(X) % 2 else [0.01, 0.99])
            return super()._compute_log_likelihood(X)

    model, X = Steered(2), np.random.default_rng(0).normal(size=(42, 1))
    model.startprob_, model.transmat_ = np.full(2, 0.5), np.array([[0.9, 0.1], [0.1, 0.9]])
    model.means_, model.covars_ = np.array([[0.0], [2.0]]), np.ones((2, 1))
    plain = model.score(X, [3, 4] * 6)
    with accelerate():
        assert model.score(X, [3, 4] * 6) == pytest.approx(plain, rel=1e-12)
