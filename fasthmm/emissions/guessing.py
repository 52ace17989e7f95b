"""Where to begin with a family of which nothing is known but its density and its ranges."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.emissions.ranges import Interval

_STARTING_ROWS, _N_QUANTILES, _MOST_GUESSES = 10_000, 100, 4096


def starting_rows(n_rows: int) -> Any:
    """Enough rows for a start; drawn at random, so that no period of the data is missed."""
    if n_rows <= _STARTING_ROWS:
        return slice(None)
    return np.random.default_rng(0).integers(n_rows, size=_STARTING_ROWS)


def best_guess(
    x: Floats, intervals: dict[str, Interval], summed_logs: Callable[..., Floats]
) -> list[float]:
    """The parameters that best fit a column `x` (n,), among its own typical magnitudes.

    ``summed_logs(x, weights, trials)`` scores m trials, each an array (m, 1) by its name.
    """
    x = np.quantile(x, np.linspace(0, 1, _N_QUANTILES), method="nearest")
    low, middle, high = np.quantile(x, [0.25, 0.5, 0.75])
    spread = high - low or np.ptp(x) or 1.0
    typical = [middle, spread, 1 / spread, spread**2, np.log(abs(middle) or 1.0)]
    options = [
        [own.neutral, *(value for value in typical if own.low < value < own.high)]
        for own in intervals.values()
    ]
    guesses = np.array([*itertools.islice(itertools.product(*options), _MOST_GUESSES)])
    trials = dict(zip(intervals, guesses.T[..., np.newaxis], strict=True))
    return list(guesses[summed_logs(x, np.ones((len(x), 1)), trials).argmax()])
