"""Lloyd's iterations on one sorted column, where a cluster is the stretch between two cuts."""

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.jit import inline, kernel, subroutine
from fasthmm.kernels.clustering.runs import (
    HOPELESS,
    Run,
    centre_rounding,
    distance_rounding,
    other_way,
    scrambled,
    settle,
)


@kernel
def running_sums(values: Floats, sums: Floats) -> None:
    """Set ``sums[i]`` to the sum of ``values[:i]``, with one rounding."""
    sums[0] = high = low = 0.0
    for i in range(len(values)):
        before, high = high, high + values[i]
        added = high - before
        low += (before - (high - added)) + (values[i] - added)
        sums[i + 1] = high + low


@subroutine
def _n_below(values: Floats, limit: float) -> int:
    first, size = 0, len(values)
    while size > 1:
        half = size >> 1
        first += half if values[first + half - 1] < limit else 0
        size -= half
    return int(first + (values[first] < limit))


@inline
def _cut(
    run: Run, values: Floats, left: float, right: float, left_wins: bool, exact: bool
) -> tuple[int, float]:
    """How many values are nearer to the centre `left` than to `right`, and an error if rounded.

    With `exact`, a tie goes by the rounded scores, and by `left_wins` if they are equal.
    """
    middle, size = (left + right) / 2, max(left * left, right * right)
    if right <= left:
        run.ties = HOPELESS
        return _n_below(values, middle), 0.0
    doubt = 2 * run.error + distance_rounding(1) * size / (right - left)
    low = _n_below(values, middle - doubt)
    if low == len(values) or values[low] > middle + doubt:
        return low, 0.0
    high = _n_below(values, middle + doubt)
    if exact:
        cut = low
        for i in range(low, high):
            lead = (right * right - 2 * (values[i] * right)) - (
                left * left - 2 * (values[i] * left)
            )
            cut += lead > 0 or (lead == 0 and left_wins)
        # The values that went left need not be the lowest, but they are all within the doubt.
        return cut, 2 * doubt
    if high == low or values[low] != values[high - 1]:
        run.ties = HOPELESS
    return high if other_way(run) else low, 0.0


@kernel
def iterate(
    values: Floats,
    sums: Floats,
    squares: float,
    runs: Array,
    all_centres: Floats,
    n_iter: int,
    exact: bool,
) -> None:
    """Finish each run from its `all_centres` (runs, K, 1).

    `exact` says that a score rounds its product first, so that ties between seeds, which are rows
    and so known to the bit, can be decided.
    """
    n_rows, n_clusters = len(values), all_centres.shape[1]
    order, cuts = np.empty(n_clusters, np.int64), np.empty(n_clusters + 1, np.int64)
    cuts[0], cuts[n_clusters] = 0, n_rows
    for r in range(len(runs)):
        run, centres = runs[r], all_centres[r]
        for k in range(n_clusters):
            place = k
            while place and centres[order[place - 1], 0] > centres[k, 0]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = k
        for iteration in range(n_iter + 1):
            error, moves = 2 * centre_rounding(n_rows, squares), 0.0
            for i in range(1, n_clusters):
                a, b = order[i - 1], order[i]
                known = exact and iteration == 0
                cuts[i], extra = _cut(run, values, centres[a, 0], centres[b, 0], a < b, known)
                error += extra
            run.inertia, run.partition = squares, 0
            run.done = run.settled or iteration == n_iter
            for i in range(n_clusters):
                count, centre = cuts[i + 1] - cuts[i], centres[order[i], 0]
                total = sums[cuts[i + 1]] - sums[cuts[i]]
                run.inertia += centre * (count * centre - 2 * total)
                run.partition += scrambled(cuts[i])
                if count <= 0:
                    run.ties = HOPELESS
                elif not run.done:
                    centres[order[i], 0] = total / count
                    moves += (total / count - centre) * (total / count - centre)
            if run.done:
                break
            run.error = error
            settle(run, moves, squares / n_rows, n_clusters)
