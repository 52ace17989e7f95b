"""Views of the data in which k-means may tell the states apart."""

import math

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, subroutine

#: What a view holds for each column, over a window about each step.
LEVEL, SPREAD, NEIGHBOURS, TAILS = range(4)
_CLIP = 4.0


@kernel
def standardise(rows: Floats) -> None:
    """Give each column of `rows` (n, F) the mean 0 and deviation 1, in place; NaN becomes 0.

    Outliers are drawn in until they no longer set the scale.
    """
    for d in range(rows.shape[1]):
        for _ in range(30):
            n_seen = mean = squares = largest = 0.0
            for t in range(len(rows)):
                if rows[t, d] == rows[t, d]:
                    n_seen, mean = n_seen + 1.0, mean + rows[t, d]
            mean /= max(n_seen, 1.0)
            for t in range(len(rows)):
                if rows[t, d] == rows[t, d]:
                    squares += (rows[t, d] - mean) ** 2
                    largest = max(largest, abs(rows[t, d] - mean))
            scale = math.sqrt(n_seen / squares) if squares > 0.0 else 0.0
            for t in range(len(rows)):
                z = (rows[t, d] - mean) * scale
                rows[t, d] = math.copysign(_CLIP, z) if abs(z) > _CLIP else z
            if largest * scale < 2.0 * _CLIP:
                break
        for t in range(len(rows)):
            rows[t, d] = rows[t, d] if rows[t, d] == rows[t, d] else 0.0


@subroutine
def view(features: Floats, bounds: Ints, kind: int, reach: int) -> Floats:
    """Rows (n, F), (n, 2 F) or (n, 3 F) from the steps within `reach` in the same sequence.

    `LEVEL` is their mean. `SPREAD` adds their log-variance, and `NEIGHBOURS` has the step itself
    between the means of those before it and after it. `TAILS` squares the level, keeping its
    sign, so that a rare and distant state gets a cluster of its own.
    """
    n_steps, size = features.shape
    rows, sums, squares = (
        np.empty((n_steps, (kind % TAILS + 1) * size)),
        np.zeros(n_steps + 1),
        np.zeros(n_steps + 1),
    )
    for d in range(size):
        for t in range(n_steps):
            sums[t + 1], squares[t + 1] = sums[t] + features[t, d], squares[t] + features[t, d] ** 2
        for s in range(len(bounds) - 1):
            for t in range(bounds[s], bounds[s + 1]):
                lo, hi = max(bounds[s], t - reach), min(bounds[s + 1], t + reach + 1)
                mean = rows[t, d] = (sums[hi] - sums[lo]) / (hi - lo)
                if kind == SPREAD:
                    variance = (squares[hi] - squares[lo]) / (hi - lo) - mean * mean
                    rows[t, size + d] = 0.5 * math.log(max(variance, 0.0) + 1e-3)
                elif kind == TAILS:
                    rows[t, d] = mean * abs(mean)
                elif kind == NEIGHBOURS:
                    rows[t, d] = features[t, d]
                    rows[t, size + d] = (sums[t] - sums[lo]) / max(t - lo, 1)
                    rows[t, 2 * size + d] = (sums[hi] - sums[t + 1]) / max(hi - t - 1, 1)
    return rows
