"""Greedy k-means++: each centre is the best of a few rows, drawn by their squared distance."""

import math

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.jit import inline, kernel, subroutine
from fasthmm.jit.vector import Pointer, at, lane, load, local, splat, store, total
from fasthmm.kernels.clustering.runs import EPSILON, HOPELESS, Run, distance_rounding, other_way
from fasthmm.kernels.clustering.strips import (
    BLOCK,
    GROUP,
    LANES,
    fill,
    least,
    row_at,
    scores,
    set_point,
)

# A group of points is the latest centre and this many candidates.
_TRIED = GROUP - 1


@inline
def _try_candidates(
    strips: Floats, points: Floats, block_squares: Floats, nearest: Floats, sums: Floats
) -> None:
    """Let `nearest` see the latest centre, and sum each block's distances under each candidate."""
    n_features = strips.shape[1] // LANES
    for block in range(len(block_squares)):
        for g in range(len(points)):
            group = at(points, g * points.shape[1])
            first = second = third = fourth = splat(0.0, LANES)
            for s in range(block * BLOCK, min((block + 1) * BLOCK, len(strips))):
                latest, a, b, c, d, _ = scores(at(strips, s * strips.shape[1]), group, n_features)
                near = least(load(nearest, s * LANES, LANES), latest)
                store(nearest, s * LANES, near)
                first, second = first + least(near, a), second + least(near, b)
                third, fourth = third + least(near, c), fourth + least(near, d)
            sums[g * _TRIED, block] = block_squares[block] + lane(total(first), 0)
            sums[g * _TRIED + 1, block] = block_squares[block] + lane(total(second), 0)
            sums[g * _TRIED + 2, block] = block_squares[block] + lane(total(third), 0)
            sums[g * _TRIED + 3, block] = block_squares[block] + lane(total(fourth), 0)


@subroutine
def _reaching(
    target: float, strips: Floats, group: Pointer, nearest: Floats, shares: Floats
) -> tuple[int, float]:
    """The first row at which the running sum of squared distances reaches `target`; that sum."""
    n_features, block, reached = strips.shape[1] // LANES, 0, 0.0
    while block < len(shares) - 1 and reached + shares[block] < target:
        reached += shares[block]
        block += 1
    weights = local(LANES, np.float64)
    for s in range(block * BLOCK, len(strips)):
        latest, _, _, _, _, norm = scores(at(strips, s * strips.shape[1]), group, n_features)
        near = least(load(nearest, s * LANES, LANES), latest) + norm
        if reached + lane(total(near), 0) < target:
            reached += lane(total(near), 0)
            continue
        store(weights, 0, near)
        for t in range(LANES):
            reached += weights[t]
            if reached >= target:
                return s * LANES + t, reached
    return nearest.size, reached


@inline
def _sum(values: Pointer, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += values[i]
    return result


@inline
def _slack(n_rows: int, n_features: int, squares: float, potential: float) -> float:
    """Bound the rounding in a sum of the rows' squared distances."""
    return EPSILON * n_rows * potential + distance_rounding(n_features) * (squares + potential)


@inline
def _first_row(run: Run, draw: float, n_rows: int) -> int:
    slack = 2 * EPSILON * n_rows
    low, high = int((draw - slack) * n_rows), min(int((draw + slack) * n_rows), n_rows - 1)
    return high if high != low and other_way(run) else low


@inline
def _differ(left: Pointer, right: Pointer, n_features: int) -> bool:
    d = 0
    while d < n_features and left[d * LANES] == right[d * LANES]:
        d += 1
    return d < n_features


@kernel
def seed(
    strips: Floats,
    block_squares: Floats,
    n_rows: int,
    draws: Floats,
    runs: Array,
    centres: Floats,
    nearest: Floats,
    shares: Floats,
    first: int,
    last: int,
) -> None:
    """Choose ``centres[:, first:last]`` (runs, K, D) from the uniform `draws` of each run's start.

    `nearest` (S, LANES) has each row's best score, and `shares` each block's sum of squared
    distances. They carry a single run from one call to the next.
    """
    _, n_clusters, n_features = centres.shape
    n_trials, n_blocks = (draws.shape[1] - 1) // max(n_clusters - 1, 1), len(shares)
    n_groups, squares = max(1, -(-n_trials // _TRIED)), _sum(at(block_squares, 0), n_blocks)
    points = np.empty((n_groups, (n_features + 1) * GROUP))
    sums, potentials = np.empty((n_groups * _TRIED, n_blocks)), np.empty((1, n_groups * _TRIED))
    candidates, group = np.empty(n_groups * _TRIED, np.int64), at(points, 0)
    for r in range(len(runs)):
        run = runs[r]
        for k in range(first, last):
            if k == 0:
                fill(nearest, n_rows, math.inf, 0.0)
                n_drawn, candidates[0] = 1, _first_row(run, draws[run.start, 0], n_rows)
                latest, step = row_at(strips, candidates[0]), LANES
            else:
                n_drawn, step = n_trials, 1
                latest = at(centres, (r * n_clusters + k - 1) * n_features)
            for slot in range(n_groups * GROUP):
                set_point(group, slot, latest, step, n_features)
            potential = _sum(at(shares, 0), n_blocks) if k else 0.0
            slack = _slack(n_rows, n_features, squares, potential)
            for trial in range(n_trials if k else 0):
                target = draws[run.start, 1 + (k - 1) * n_trials + trial] * potential
                row, reached = _reaching(target - slack, strips, group, nearest, shares)
                if reached <= target + slack:
                    if _reaching(target + slack, strips, group, nearest, shares)[0] != row + 1:
                        run.ties = HOPELESS
                    row += other_way(run)
                candidates[trial] = row = min(row, n_rows - 1)
                slot = trial + trial // _TRIED + 1
                set_point(group, slot, row_at(strips, row), LANES, n_features)
            _try_candidates(strips, points, block_squares, nearest, sums)
            best = 0
            for trial in range(n_drawn):
                potentials[0, trial] = _sum(at(sums, trial * n_blocks), n_blocks)
                best = trial if potentials[0, trial] < potentials[0, best] else best
            chosen = row_at(strips, candidates[best])
            for trial in range(n_drawn):
                rival = row_at(strips, candidates[trial])
                close = potentials[0, trial] <= potentials[0, best] + 2 * slack
                if close and _differ(rival, chosen, n_features) and other_way(run):
                    best, chosen = trial, rival
                    break
            for d in range(n_features):
                centres[r, k, d] = chosen[d * LANES]
            for block in range(n_blocks):
                shares[block] = sums[best, block]
