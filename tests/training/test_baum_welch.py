import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fasthmm
from tests.oracles import draw_symbols, random_model

ALTERNATING, UNIFORM = [0, 1] * 50, ([0.5, 0.5], np.full((2, 2), 0.5))


def test_a_symmetric_start_never_breaks_its_symmetry():
    *model, history = fasthmm.baum_welch(*UNIFORM, [[0.6, 0.4]] * 2, ALTERNATING, tol=-np.inf)
    assert_allclose(np.concatenate([np.ravel(part) for part in model]), 0.5, 1e-13)
    assert history[1:] == pytest.approx([100 * np.log(0.5)] * 9)


def test_an_asymmetric_start_finds_the_alternation():
    emissions = [[0.6, 0.4], [0.55, 0.45]]
    result = fasthmm.baum_welch(*UNIFORM, emissions, ALTERNATING, n_iter=500, tol=1e-12)
    assert result.log_likelihoods[-1] == pytest.approx(0, abs=1e-9)
    assert_allclose(result.transmat, [[0, 1], [1, 0]], atol=1e-9)


@given(st.integers(0, 2**32), st.sampled_from([2, 3, 6]))
def test_likelihood_rises_zeros_stay_and_names_do_not_matter(seed, n_states):
    rng, lengths = np.random.default_rng(seed), [9, 0, 14, 3, 8]
    start, transmat, emissions = model = random_model(rng, n_states, 4, zeros=0.3)
    symbols, order = draw_symbols(rng, model, lengths), rng.permutation(n_states)
    *fitted, history = fasthmm.baum_welch(*model, symbols, lengths, 8, -np.inf)
    assert np.diff(history).min() > -1e-12
    for before, after in zip(model, fitted, strict=True):
        assert not after[before == 0].any()
    renamed = start[order], transmat[np.ix_(order, order)], emissions[order]
    assert_allclose(
        fasthmm.baum_welch(*renamed, symbols, lengths, 8, -np.inf)[3], history, 1e-9, 1e-12
    )


@pytest.mark.parametrize("n_states", [1, 4, 17, 300])
def test_one_step_equals_hmmlearn(n_states):
    rng = np.random.default_rng(0)
    model, lengths = random_model(rng, n_states, 6), rng.integers(1, 30, 20)
    symbols = rng.integers(6, size=lengths.sum())
    theirs = CategoricalHMM(n_states, n_iter=1, init_params="", implementation="scaling")
    theirs.startprob_, theirs.transmat_, theirs.emissionprob_ = model
    theirs.fit(symbols[:, None], lengths)
    ours = fasthmm.baum_welch(*model, symbols, lengths, n_iter=1)
    for name in "startprob", "transmat", "emissionprob":
        assert_allclose(getattr(ours, name), getattr(theirs, f"{name}_"), 1e-11)
