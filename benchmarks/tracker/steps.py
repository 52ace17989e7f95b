"""Find the lasting changes in a series of measurements, with a hidden Markov model.

A state is a level of the logarithm of the cost. The chain seldom jumps, and a measurement is its
level plus normal noise or, now and then, an outlier. So one odd run is cheaper to explain as an
outlier than as two jumps.
"""

from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

import numpy as np

LEAST_RUNS = 3  # on each side of a step
NEAR = 3  # runs
_LASTING = 5  # runs, for a level between two others

# The chances, in each run, of a jump and of an outlier; and the typical size of either.
_JUMP, _OUTLIER, _TYPICAL = 0.03, 0.05, 0.25
# Other work on the machine slows a run far more often than anything speeds one up.
_SLOW = 0.9
_LEAST_CONFIDENCE = 0.8
_PATHS = 400


class Step(NamedTuple):
    """A lasting change.

    Attributes
    ----------
    at : int
        The first run of the new level.
    ratio : float
        The new level over the old one.
    confidence : float
        The probability that at least half of that change happened within `NEAR` runs of `at`.
    """

    at: int
    ratio: float
    confidence: float


def _cauchy(x: np.ndarray) -> np.ndarray:
    return _TYPICAL / (np.pi * (_TYPICAL**2 + x**2))


def _model(logs: np.ndarray, noise: float) -> tuple[np.ndarray, tuple]:
    """Return the levels, and the start, transitions and log-emissions of a chain over them."""
    spacing = noise / 2
    levels = spacing * np.unique(np.rint(logs / spacing)[:, None] + [-1, 0, 1])
    moves = _JUMP * spacing * _cauchy(levels - levels[:, None])
    moves += np.diag(1 - moves.sum(axis=1))
    errors = logs[:, None] - levels
    usual = np.exp(-0.5 * (errors / noise) ** 2) / (noise * np.sqrt(2 * np.pi))
    odd = 2 * np.where(errors > 0, _SLOW, 1 - _SLOW) * _cauchy(errors)
    likelihoods = (1 - _OUTLIER) * usual + _OUTLIER * odd
    return levels, (np.full(len(levels), 1 / len(levels)), moves, np.log(likelihoods))


def find_steps(costs: Sequence[float], least: float = 0.05) -> list[Step]:
    """Return the lasting changes of a share of at least `least` in a series of positive costs."""
    if len(logs := np.log(costs)) < 2 * LEAST_RUNS:
        return []
    # Not at the top: the processes of `compare` load this package, and choose their own fasthmm.
    fasthmm = import_module("fasthmm")
    rough = max(np.median(abs(np.diff(logs))), least / 5)
    models = [_model(logs, noise) for noise in rough * np.geomspace(0.6, 1.5, 5)]
    levels, chain = max(models, key=lambda model: fasthmm.log_likelihood(*model[1])[0])
    best = levels[fasthmm.viterbi(*chain)[1]]
    drawn = levels[fasthmm.sample_paths(*chain, n_paths=_PATHS, random_state=0)]

    steps, bounds = [], [0, *np.flatnonzero(np.diff(best)) + 1, len(logs)]
    lasting = [
        (start, end)
        for start, end in pairwise(bounds)
        if end - start >= (_LASTING if start > 0 and end < len(logs) else LEAST_RUNS)
    ]
    for (start, end), (at, stop) in pairwise(lasting):
        change = np.median(logs[at:stop]) - np.median(logs[start:end])
        moved = drawn[:, min(at + NEAR, stop - 1)] - drawn[:, max(end - NEAR - 1, start)]
        if abs(change) >= np.log1p(least):
            steps.append(Step(int(at), float(np.exp(change)), float(np.mean(moved / change > 0.5))))
    return [step for step in steps if step.confidence >= _LEAST_CONFIDENCE]
