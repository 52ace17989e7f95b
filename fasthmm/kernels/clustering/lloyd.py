"""Lloyd's iterations, whose sums change only by the rows that move."""

import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import inline, kernel, subroutine, uncounted
from fasthmm.jit.vector import (
    Pointer,
    at,
    fma,
    load,
    store,
)
from fasthmm.kernels.clustering.assignment import PART, find_movers, set_centres, three_lists
from fasthmm.kernels.clustering.runs import (
    HOPELESS,
    Run,
    centre_rounding,
    scrambled,
    settle,
)
from fasthmm.kernels.clustering.strips import GROUP, LANES, fill

#: The columns of a cluster's tally: its rows, all that ever came or left, and their hashes' sum.
_COUNT, _TRAFFIC, _HASH, TALLY = range(4)


@inline
def _add(row: Pointer, key: int, sign: int, sums: Pointer, width: int, tally: Pointer) -> None:
    tally[_COUNT] += sign
    tally[_TRAFFIC] += 1
    tally[_HASH] += sign * key
    d = 0
    while d < width:
        store(sums, d, fma(load(row, d, PART), sign, load(sums, d, PART)))
        d += PART


@uncounted
@subroutine
def _move(
    rows: Floats,
    n_features: int,
    lists: Array,
    n_movers: int,
    labels: Floats,
    sums: Floats,
    tallies: Ints,
) -> None:
    """Take the movers out of their clusters' sums and tallies, and into their new ones."""
    queue, found, movers = three_lists(lists)
    label_of, width = at(labels, 0), sums.shape[1]
    for m in range(n_movers):
        i, new = queue[movers[m]], found[movers[m]]
        row, key, old = at(rows, i * n_features), scrambled(i), int(label_of[i])
        label_of[i] = new
        _add(row, key, 1, at(sums, new * width), width, at(tallies, new * TALLY))
        if old >= 0:
            _add(row, key, -1, at(sums, old * width), width, at(tallies, old * TALLY))


@inline
def _recentre(run: Run, centres: Floats, sums: Floats, tallies: Ints, rounding: float) -> float:
    """Move the centres to their means, and return the sum of the squared moves."""
    moves = longest = runner_up = turnover = 0.0
    for k in range(len(centres)):
        count, move = tallies[k, _COUNT], 0.0
        for d in range(centres.shape[1] if count else 0):
            mean = sums[k, d] / count
            move += (mean - centres[k, d]) * (mean - centres[k, d])
            centres[k, d] = mean
        moves += move
        longest, runner_up = max(longest, move), max(runner_up, min(longest, move))
        turnover = max(turnover, tallies[k, _TRAFFIC] / max(count, 1))
    # A little more than the moves, so that a bound which holds at all holds beyond rounding.
    run.drift += 1.001 * (np.sqrt(longest) + np.sqrt(runner_up))
    run.error = rounding * (1 + turnover)
    return moves


@kernel
def iterate(
    strips: Floats,
    rows: Floats,
    squares: float,
    n_rows: int,
    runs: Array,
    all_centres: Floats,
    labels: Floats,
    leeway: Floats,
    sums: Floats,
    tallies: Ints,
    first: int,
    last: int,
    n_iter: int,
) -> None:
    """Make the assignments `first` to `last` of each run; number `n_iter` is the final one.

    `rows` has the centred rows end to end, and PART values to spare. `all_centres` is (runs, K, D).
    `labels` and `leeway` (S, LANES), `sums` (K, D rounded up to whole PARTs) and `tallies`
    (K, TALLY) carry a single run from one call to the next. A row keeps its label until the
    centres' drift reaches its leeway.
    """
    _, n_clusters, n_features = all_centres.shape
    points = np.empty((-(-n_clusters // GROUP), (n_features + 1) * GROUP))
    lists = np.empty((3, leeway.size + LANES), np.int32)
    gathered = np.empty((n_features + 1, LANES))
    for r in range(len(runs)):
        run, centres = runs[r], all_centres[r]
        if first == 0:
            fill(labels, n_rows, -1.0, -1.0)
            fill(leeway, n_rows, 0.0, math.nan)
            sums[:] = 0.0
            tallies[:] = 0
        for iteration in range(first, last):
            set_centres(centres, points)
            moved = find_movers(
                run, strips, rows, n_rows, centres, points, labels, leeway, lists, gathered
            )
            _move(rows, n_features, lists, moved, labels, sums, tallies)
            run.inertia, run.partition = squares, 0
            for k in range(n_clusters):
                count = tallies[k, _COUNT]
                run.partition += scrambled(tallies[k, _HASH])
                for d in range(n_features):
                    run.inertia += centres[k, d] * (count * centres[k, d] - 2 * sums[k, d])
                if not count:
                    run.ties = HOPELESS
            if run.settled or not moved or iteration == n_iter:
                run.done = True
                break
            moves = _recentre(run, centres, sums, tallies, centre_rounding(n_rows, squares))
            settle(run, moves, squares / (n_rows * n_features), n_clusters)
