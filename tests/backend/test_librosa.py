import numpy as np
import pytest
from numpy.testing import assert_equal

from fasthmm.backend import accelerate

librosa = pytest.importorskip("librosa")
sequence = librosa.sequence


@pytest.fixture(autouse=True)
def _small_problems_too(monkeypatch):
    monkeypatch.setattr("fasthmm.backend.librosa.LEAST_WORK", 1)


def assert_same(function, *arguments, **options):
    with accelerate("librosa"):
        ours = function(*arguments, **options)
    theirs = function(*arguments, **options)
    assert_equal(ours, theirs)
    assert [(a.dtype, a.shape) for a in ours] == [(a.dtype, a.shape) for a in theirs]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("n_states", "n_steps"), [(3, 1), (3, 60), (3, 20_000), (70, 60)])
def test_paths_and_scores_keep_every_bit_through_ties_and_zeros(n_states, n_steps, dtype):
    rng = np.random.default_rng(0)
    prob = (rng.integers(3, size=(n_states, n_steps)) / 2).astype(dtype)
    start = np.full(n_states, 1 / n_states, dtype)
    for moves in sequence.transition_uniform(n_states), sequence.transition_local(n_states, 3):
        assert_same(sequence.viterbi, prob, moves.astype(dtype), p_init=start, return_logp=True)


def test_the_other_decoders_and_several_channels():
    prob = np.random.default_rng(0).dirichlet(np.ones(3), (2, 30)).swapaxes(1, 2)
    stay = sequence.transition_loop
    assert_same(sequence.viterbi_discriminative, prob, stay(3, 0.6), return_logp=True)
    assert_same(sequence.viterbi_binary, prob, stay(2, 0.6), return_logp=True)
    prob[0, 1, 5] = np.nan
    assert_same(sequence.viterbi, prob, stay(3, 0.6), return_logp=True)


def test_pyin_runs_on_our_kernel_alone(monkeypatch):
    sound = np.r_[librosa.chirp(fmin=220, fmax=330, duration=0.5), np.zeros(4000)]
    expected = librosa.pyin(sound, fmin=200, fmax=400)
    monkeypatch.setattr(sequence, "_viterbi", None)
    with accelerate("librosa"):
        once = sequence._viterbi
        accelerate("librosa")
        assert sequence._viterbi is once
        assert_equal(librosa.pyin(sound, fmin=200, fmax=400), expected)
    assert sequence._viterbi is None
    assert 0 < expected[1].mean() < 1


def test_an_untested_version_is_refused(monkeypatch):
    theirs = sequence._viterbi
    monkeypatch.setattr(librosa, "__version__", "1.0.0")
    with pytest.raises(RuntimeError, match=r"0\.11\.0, but 1\.0\.0"):
        accelerate("librosa")
    assert sequence._viterbi is theirs
