"""librosa with and without our Viterbi, and the variational estimators."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.contenders import OURS, Contender
from benchmarks.jobs.job import Call
from benchmarks.jobs.models import Data, problem

LIBROSA = Contender("librosa", "librosa", least_calls=2)

_RATE = 22_050


def _in_librosa(run: Callable[[], tuple], who: Contender) -> Call:
    def accelerated() -> tuple:
        with import_module("fasthmm.backend").accelerate("librosa"):
            return run()

    def answer(parts: tuple) -> dict[str, Any]:
        return {f"result {i}": np.nan_to_num(part.astype(float)) for i, part in enumerate(parts)}

    return Call(accelerated if who == OURS else run, answer, tolerance=0)


def pyin(seconds: int, who: Contender) -> Call:
    """Track the pitch of a melody in noise, with two notes or rests a second."""
    rng, librosa = np.random.default_rng(0), import_module("librosa")
    pitches = np.repeat(220 * 2 ** (rng.integers(-12, 13, 2 * seconds) / 12), _RATE // 2)
    sounding = np.repeat(rng.random(2 * seconds) < 0.8, _RATE // 2)
    sound = sounding * np.sin(2 * np.pi * pitches.cumsum() / _RATE)
    sound = (sound + rng.normal(0, 0.05, len(sound))).astype(np.float32)
    lowest, highest = librosa.note_to_hz(["C2", "C7"])
    return _in_librosa(partial(librosa.pyin, sound, fmin=lowest, fmax=highest, sr=_RATE), who)


def viterbi(data: Data, who: Contender) -> Call:
    """Decode one sequence with ``librosa.sequence.viterbi``."""
    start, moves, table = problem(data).parameters.values()
    decode, likelihoods = import_module("librosa.sequence").viterbi, table[:, problem(data).X[:, 0]]
    return _in_librosa(partial(decode, likelihoods, moves, p_init=start, return_logp=True), who)


def variational_fit(data: Data, who: Contender) -> Call:
    """Build a variational estimator, and fit it for ten iterations from its own start."""
    task, module = problem(data), import_module(f"{who.library}.vhmm")
    options = {"implementation": who.mode} if who.mode else {"n_jobs": who.threads}
    cls = getattr(module, f"Variational{data.family.title()}HMM")
    build = partial(cls, data.n_states, n_iter=10, tol=-np.inf, random_state=0, **options)
    return Call(
        lambda: build().fit(task.X, task.lengths),
        lambda model: {"bound": model.monitor_.history[-1], "moves": model.transmat_posterior_},
        tolerance=1e-6,
    )
