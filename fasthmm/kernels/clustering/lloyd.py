"""Lloyd's iterations. They skip a strip whose rows cannot change sides, and sum only what moves."""

import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import inline, kernel, subroutine
from fasthmm.jit.instructions import pop_bit
from fasthmm.jit.vector import (
    Pointer,
    Vector,
    at,
    bits_of,
    lane,
    load,
    local,
    maximum,
    peak,
    select,
    splat,
    store,
)
from fasthmm.kernels.clustering.runs import (
    HOPELESS,
    Run,
    centre_rounding,
    distance_rounding,
    other_way,
    scrambled,
    settle,
)
from fasthmm.kernels.clustering.strips import GROUP, LANES, fill, least, norms, scores, set_point

#: The columns of a cluster's tally: its rows, all that ever came or left, and their hashes' sum.
_COUNT, _TRAFFIC, _HASH, TALLY = range(4)


@inline
def _ranked(ranks: tuple[Vector, ...], score: Vector, k: int) -> tuple[Vector, ...]:
    best, second, label = ranks
    return least(score, best), least(maximum(best, score), second), select(score < best, k, label)


@inline
def _ranks(strip: Pointer, points: Floats, n_features: int) -> tuple[Vector, ...]:
    """Each row's lowest and second lowest score, and the centre that has the lowest."""
    ranks: tuple[Vector, ...] = splat(math.inf, LANES), splat(math.inf, LANES), splat(0.0, LANES)
    for g in range(len(points)):
        a, b, c, d, e = scores(strip, at(points, g * points.shape[1]), n_features)
        k = g * GROUP
        ranks = _ranked(_ranked(_ranked(ranks, a, k), b, k + 1), c, k + 2)
        ranks = _ranked(_ranked(ranks, d, k + 3), e, k + 4)
    return ranks


@inline
def _points(centres: Floats, points: Floats) -> None:
    n_clusters, n_features = centres.shape
    for k in range(len(points) * GROUP):
        values = at(centres, min(k, n_clusters - 1) * n_features)
        set_point(at(points, 0), k, values, 1, n_features)
        if k >= n_clusters:
            points[k // GROUP, k % GROUP] = math.inf


@subroutine
def _scripted_label(run: Run, row: Pointer, label: int, norm: float, centres: Floats) -> int:
    """The row's cluster, where another centre may be as near as that of `label`."""
    n_clusters, n_features = centres.shape
    limit = 0.0
    for turn in range(-1, n_clusters):
        k, square = label if turn < 0 else turn, 0.0
        for d in range(n_features):
            square += (row[d * LANES] - centres[k, d]) * (row[d * LANES] - centres[k, d])
        if turn < 0:
            limit = square + distance_rounding(n_features) * (norm + square)
            limit += 4 * run.error * (np.sqrt(square) + run.error)
        elif k != label and square <= limit and other_way(run):
            return k
    return label


@inline
def _move(row: Pointer, key: int, k: int, sign: int, sums: Floats, tallies: Ints) -> None:
    tallies[k, _COUNT] += sign
    tallies[k, _TRAFFIC] += 1
    tallies[k, _HASH] += sign * key
    for d in range(sums.shape[1]):
        sums[k, d] += sign * row[d * LANES]


@inline
def _assign(
    run: Run,
    strips: Floats,
    n_rows: int,
    centres: Floats,
    points: Floats,
    labels: Floats,
    leeway: Floats,
    sums: Floats,
    tallies: Ints,
) -> bool:
    """Move each row to its nearest centre, and say whether any moved."""
    n_features, moved = centres.shape[1], False
    rounding, found = distance_rounding(n_features), local(LANES, np.float64)
    spent, error = 2 * run.drift, 2 * run.error
    for s in range(len(strips)):
        if leeway[s] > spent + error:
            continue
        strip = at(strips, s * strips.shape[1])
        best, second, label = _ranks(strip, points, n_features)
        norm = norms(strip, n_features)
        # The two distances differ by the difference of their squares, over their sum.
        margins = second - best - rounding * (norm + norm + best)
        span = 2 * np.sqrt(lane(peak(second + norm), 0))
        gap = -lane(peak(0.0 - margins), 0) / span if len(centres) > 1 else math.inf
        leeway[s] = gap + spent
        real = (1 << min(LANES, n_rows - s * LANES)) - 1
        close = 0 if gap > error else real & ~bits_of(margins > error * span)
        pending = np.uint64(close | real & ~bits_of(label == load(labels, s * LANES, LANES)))
        store(found, 0, label)
        while pending:
            t, pending = pop_bit(pending)
            row, old, new = at(strip, t), int(labels[s, t]), int(found[t])
            if close >> t & 1:
                new = _scripted_label(run, row, new, lane(norm, t), centres)
            if new != old:
                key, labels[s, t], moved = scrambled(s * LANES + t), new, True
                _move(row, key, new, 1, sums, tallies)
                if old >= 0:
                    _move(row, key, old, -1, sums, tallies)
    return moved


@inline
def _recentre(run: Run, centres: Floats, sums: Floats, tallies: Ints, rounding: float) -> float:
    """Move the centres to their means, and return the sum of the squared moves."""
    moves = longest = turnover = 0.0
    for k in range(len(centres)):
        count, move = tallies[k, _COUNT], 0.0
        for d in range(centres.shape[1] if count else 0):
            mean = sums[k, d] / count
            move += (mean - centres[k, d]) * (mean - centres[k, d])
            centres[k, d] = mean
        moves, longest = moves + move, max(longest, move)
        turnover = max(turnover, tallies[k, _TRAFFIC] / max(count, 1))
    # A little more than the move, so that a bound which holds at all holds beyond rounding.
    run.drift += 1.001 * np.sqrt(longest)
    run.error = rounding * (1 + turnover)
    return moves


@kernel
def iterate(
    strips: Floats,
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

    `all_centres` is (runs, K, D). `labels` (S, LANES), `leeway` (S,), `sums` (K, D) and `tallies`
    (K, TALLY) carry a single run from one call to the next. A strip keeps its labels until twice
    the centres' drift has used up its leeway.
    """
    _, n_clusters, n_features = all_centres.shape
    points = np.empty((-(-n_clusters // GROUP), (n_features + 1) * GROUP))
    for r in range(len(runs)):
        run, centres = runs[r], all_centres[r]
        if first == 0:
            fill(labels, n_rows, -1.0, -1.0)
            leeway[:] = sums[:] = 0.0
            tallies[:] = 0
        for iteration in range(first, last):
            _points(centres, points)
            moved = _assign(run, strips, n_rows, centres, points, labels, leeway, sums, tallies)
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


@kernel
def memberships(strips: Floats, centres: Floats, members: Ints) -> None:
    """Set `members` (S * LANES,) to each row's nearest of `centres` (K, D)."""
    n_clusters, n_features = centres.shape
    points = np.empty((-(-n_clusters // GROUP), (n_features + 1) * GROUP))
    _points(centres, points)
    for s in range(len(strips)):
        store(members, s * LANES, _ranks(at(strips, s * strips.shape[1]), points, n_features)[2])
