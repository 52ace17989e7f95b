"""Lloyd's iterations. They skip the rows that cannot change sides, and sum only what moves."""

import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import inline, kernel, subroutine, uncounted
from fasthmm.jit.gather import LANES as PART
from fasthmm.jit.gather import load_states
from fasthmm.jit.vector import (
    Pointer,
    Vector,
    at,
    bits_of,
    fma,
    load,
    local,
    maximum,
    select,
    splat,
    store,
)
from fasthmm.jit.vector_math import rough_inverse_root
from fasthmm.kernels.clustering.runs import (
    HOPELESS,
    Run,
    centre_rounding,
    distance_rounding,
    other_way,
    scrambled,
    settle,
)
from fasthmm.kernels.clustering.strips import GROUP, LANES, fill, least, scores, set_point

#: The columns of a cluster's tally: its rows, all that ever came or left, and their hashes' sum.
_COUNT, _TRAFFIC, _HASH, TALLY = range(4)

# For each byte, the places of its set bits, which come first, and how many they are.
_BITS = np.arange(2**PART)[:, None] >> np.arange(PART) & 1
_SET_BITS, _N_SET_BITS = np.argsort(-_BITS, stable=True).astype(np.float64), _BITS.sum(axis=1)
_COUNTING = np.arange(float(LANES))


@inline
def _ranked(ranks: tuple[Vector, ...], score: Vector, k: int) -> tuple[Vector, ...]:
    best, second, label = ranks
    return least(score, best), least(maximum(best, score), second), select(score < best, k, label)


@inline
def _ranks(strip: Pointer, points: Floats, n_features: int) -> tuple[Vector, ...]:
    """Each row's lowest and second lowest score, the centre with the lowest, and ``|x|**2``."""
    a, b, c, d, e, norm = scores(strip, at(points, 0), n_features)
    ranks = _ranked((a, splat(math.inf, LANES), splat(0.0, LANES)), b, 1)
    ranks = _ranked(_ranked(_ranked(ranks, c, 2), d, 3), e, 4)
    for g in range(1, len(points)):
        a, b, c, d, e, _ = scores(strip, at(points, g * points.shape[1]), n_features)
        k = g * GROUP
        ranks = _ranked(_ranked(_ranked(ranks, a, k), b, k + 1), c, k + 2)
        ranks = _ranked(_ranked(ranks, d, k + 3), e, k + 4)
    return ranks[0], ranks[1], ranks[2], norm


@inline
def _points(centres: Floats, points: Floats) -> None:
    n_clusters, n_features = centres.shape
    for k in range(len(points) * GROUP):
        values = at(centres, min(k, n_clusters - 1) * n_features)
        set_point(at(points, 0), k, values, 1, n_features)
        if k >= n_clusters:
            points[k // GROUP, k % GROUP] = math.inf


@uncounted
@subroutine
def _scripted_label(run: Run, row: Pointer, label: int, centres: Floats) -> int:
    """The row's cluster, where another centre may be as near as that of `label`."""
    n_clusters, n_features = centres.shape
    limit = 0.0
    for turn in range(-1, n_clusters):
        k, square, norm = label if turn < 0 else turn, 0.0, 0.0
        for d in range(n_features):
            square += (row[d] - centres[k, d]) * (row[d] - centres[k, d])
            norm += row[d] * row[d]
        if turn < 0:
            limit = square + distance_rounding(n_features) * (norm + square)
            limit += 4 * run.error * (np.sqrt(square) + run.error)
        elif k != label and square <= limit and other_way(run):
            return k
    return label


@inline
def _append(bits: int, first: int, listed: Pointer, size: int) -> int:
    """Add ``first + t`` to a list for each bit t that is set, and return the list's size."""
    for t in range(0, LANES, PART):
        byte = bits >> t & 2**PART - 1
        store(listed, size, load(_SET_BITS, byte * PART, PART) + (first + t))
        size += at(_N_SET_BITS, 0)[byte]
    return size


@inline
def _enqueue(leeway: Floats, spent: float, queue: Pointer) -> int:
    """List the rows that have no leeway left, fill the last strip of them, and count them."""
    size = 0
    for first in range(0, leeway.size, LANES):
        size = _append(bits_of(spent >= load(leeway, first, LANES)), first, queue, size)
    store(queue, size, splat(float(queue[max(size - 1, 0)]), LANES))
    return size


@inline
def _gather(rows: Floats, chosen: Pointer, n_features: int, strip: Pointer) -> None:
    offsets = local(LANES, np.int64)
    for t in range(LANES):
        offsets[t] = chosen[t] * n_features
    for t in range(0, LANES, PART):
        for d in range(0, n_features, 2):
            even, odd = load_states(rows, at(offsets, t), d)
            store(strip, d * LANES + t, even)
            store(strip, (d + 1) * LANES + t, odd)


@inline
def _find_movers(
    run: Run,
    strips: Floats,
    rows: Floats,
    n_rows: int,
    centres: Floats,
    points: Floats,
    labels: Floats,
    leeway: Floats,
    lists: Array,
    gathered: Floats,
) -> int:
    """List the rows that have another nearest centre than their label says, and count them."""
    n_features, n_movers = centres.shape[1], 0
    rounding, spent, error = distance_rounding(n_features), run.drift, 2 * run.error
    queue, found, movers = _lists(lists)
    renewed, held = local(LANES, np.float64), local(LANES, np.float64)
    label_of, leeway_of = at(labels, 0), at(leeway, 0)
    size = _enqueue(leeway, spent + error, queue)
    # Gathering a row costs about as much as scoring it.
    few = 2 * size < n_rows
    size = size if few else n_rows
    for first in range(0, size, LANES):
        strip, olds, chosen = at(strips, first * n_features), at(labels, first), at(queue, first)
        if few:
            strip, olds = at(gathered, 0), held
            for t in range(LANES):
                held[t] = label_of[chosen[t]]
            _gather(rows, chosen, n_features, strip)
        best, second, label, norm = _ranks(strip, points, n_features)
        # The two distances differ by the difference of their squares, over their sum.
        gap = second - best - rounding * (norm + norm + best)
        gap = gap * (0.48 * rough_inverse_root(maximum(second + norm, 1e-300)))
        if few:
            store(renewed, 0, gap + spent)
            for t in range(LANES):
                leeway_of[chosen[t]] = renewed[t]
        else:
            store(leeway, first, gap + spent)
            store(chosen, 0, load(_COUNTING, 0, LANES) + first)
        store(found, first, label)
        real = (1 << min(LANES, size - first)) - 1
        moving = real & ~bits_of(label == load(olds, 0, LANES))
        if real & ~bits_of(gap > error):
            moving = 0
            for t in range(min(LANES, size - first)):
                row = at(rows, chosen[t] * n_features)
                found[first + t] = _scripted_label(run, row, found[first + t], centres)
                moving |= (found[first + t] != olds[t]) << t
        n_movers = _append(moving, first, movers, n_movers)
    for i in range(n_rows, leeway.size):
        leeway_of[i] = math.nan
    return n_movers


@inline
def _lists(lists: Array) -> tuple[Pointer, Pointer, Pointer]:
    """The rows that were scored, their nearest centres, and the movers' places in those two."""
    return at(lists, 0), at(lists, lists.shape[1]), at(lists, 2 * lists.shape[1])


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
    queue, found, movers = _lists(lists)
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
            _points(centres, points)
            moved = _find_movers(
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


@kernel
def memberships(strips: Floats, centres: Floats, members: Ints) -> None:
    """Set `members` (S * LANES,) to each row's nearest of `centres` (K, D)."""
    n_clusters, n_features = centres.shape
    points = np.empty((-(-n_clusters // GROUP), (n_features + 1) * GROUP))
    _points(centres, points)
    for s in range(len(strips)):
        store(members, s * LANES, _ranks(at(strips, s * strips.shape[1]), points, n_features)[2])
