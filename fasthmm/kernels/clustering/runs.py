"""The record of one run of k-means.

A *tie* is a choice between two ways that rounding could decide. The run counts its ties, and bit i
of its script says which way it takes at the i-th, so that its caller can try every way in turn.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fasthmm.jit import inline

Run: TypeAlias = Any


class Record(NamedTuple):
    """What a run is told, and what it reports. Kernels have it as an element of dtype `RUN`."""

    start: int  # its row of the random draws
    script: int
    ties: int
    settled: int  # whether the centres have made their last move
    done: int
    partition: int  # a hash of who is with whom, whatever the clusters' order
    inertia: float
    error: float  # the most by which rounding can have displaced a centre
    drift: float  # the sum of each iteration's two longest moves of a centre


RUN = np.dtype(list(Record.__annotations__.items()))
EPSILON = 2.0**-52
#: The count of ties that stands for a choice with too many ways to try.
HOPELESS = 32
#: scikit-learn stops once the squared moves sum to this share of a column's mean variance.
TOLERANCE = 1e-4


@inline
def other_way(run: Run) -> bool:
    """Count a tie, and say whether the script takes its second way."""
    run.ties += 1
    return bool(run.ties < HOPELESS and run.script >> (run.ties - 1) & 1)


@inline
def scrambled(number: int) -> int:
    """A hash whose sums over different sets of numbers differ."""
    number = (number + 1) * 0x2545F4914F6CDD1D
    number = (number ^ number >> 29) * 0x5851F42D4C957F2D
    return number ^ number >> 32


@inline
def distance_rounding(n_features: int) -> float:
    """Bound two programs' disagreement on a squared distance, per unit of it plus ``|x|**2``."""
    return 8 * (n_features + 4) * EPSILON


@inline
def centre_rounding(n_rows: int, squares: float) -> float:
    """Bound the error of a mean of rows that are added one by one; `squares` sums all ``x**2``."""
    return float(EPSILON / 2 * (n_rows + 16) * np.sqrt(squares / n_rows))


@inline
def settle(run: Run, moves: float, variance: float, n_clusters: int) -> None:
    """Decide whether squared `moves` of the centres are small enough to be their last."""
    excess = np.sqrt(moves) - np.sqrt(TOLERANCE * variance)
    close = abs(excess) <= 4 * run.error * np.sqrt(n_clusters)
    run.settled = other_way(run) if close else excess < 0
