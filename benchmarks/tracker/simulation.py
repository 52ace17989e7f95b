"""Hold our step detection against asv's: ``python -m benchmarks.tracker.simulation``."""

from collections.abc import Callable, Iterable
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from benchmarks.report.tables import table
from benchmarks.tracker.steps import NEAR, find_steps

_STEP, _NOISE, _OUTLIERS, _APART = 1.15, 0.05, 0.05, 10

# From a series to its steps: the first run of each new level, and its ratio to the old one.
Detector = Callable[[np.ndarray], dict[int, float]]


def history(n_runs: int, seed: int) -> tuple[np.ndarray, dict[int, float]]:
    """Draw costs with up to three steps, up or down, and outliers that are 20% to 100% slower."""
    rng = np.random.default_rng([n_runs, seed])
    n_steps = rng.integers(4)
    slack = np.sort(rng.integers(n_runs - _APART * (n_steps + 1) + 1, size=n_steps))
    starts = slack + _APART * np.arange(1, n_steps + 1)
    steps = {int(at): _STEP ** rng.choice([-1, 1]) for at in starts}
    levels = np.cumprod([steps.get(run, 1) for run in range(n_runs)])
    outliers = np.where(rng.random(n_runs) < _OUTLIERS, rng.uniform(1.2, 2, n_runs), 1)
    return levels * outliers * rng.normal(1, _NOISE, n_runs), steps


def ours(costs: np.ndarray) -> dict[int, float]:
    return {step.at: step.ratio for step in find_steps(costs)}


def asv(costs: np.ndarray) -> dict[int, float]:
    """Return asv's steps, but for those under 5%, which neither it nor we report."""
    from asv.step_detect import detect_steps

    steps = {new[0]: new[2] / old[2] for old, new in pairwise(detect_steps(costs.tolist()))}
    return {at: ratio for at, ratio in steps.items() if max(ratio, 1 / ratio) >= 1.05}


class Score(NamedTuple):
    """How a detector did, over many histories.

    A step is found by a report of its direction within `NEAR` runs. Such a report from further
    off, but under ten runs, is misplaced and finds nothing. Any other report is a false alarm.
    """

    found: float
    misplaced: int
    false_alarms: int


def score(detect: Detector, n_runs: int, seeds: Iterable[int]) -> Score:
    distances, n_reported = [], 0
    for seed in seeds:
        costs, truth = history(n_runs, seed)
        n_reported += len(unused := detect(costs))
        for at, ratio in truth.items():
            alike = [run for run in unused if (unused[run] > 1) == (ratio > 1)]
            nearest = min(alike, key=lambda run: abs(run - at), default=np.inf)
            distances.append(abs(nearest - at))
            if distances[-1] < _APART:
                del unused[nearest]
    found, matched = np.less_equal(distances, NEAR), np.less(distances, _APART)
    return Score(found.mean(), matched.sum() - found.sum(), n_reported - matched.sum())


if __name__ == "__main__":
    rows = []
    for n_runs, (name, detect) in product([50, 100, 200], {"fasthmm": ours, "asv": asv}.items()):
        found, *errors = score(detect, n_runs, range(1000))
        rows.append([str(n_runs), name, f"{found:.1%}", *map(str, errors)])
    print(table(["Runs", "Detector", "Found", "Misplaced", "False alarms"], rows))
