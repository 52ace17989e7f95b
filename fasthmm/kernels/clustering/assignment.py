"""Find each row's nearest centre, skipping the rows that cannot have changed sides."""

import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import gather, inline, kernel, subroutine, uncounted
from fasthmm.jit.vector import (
    Pointer,
    Vector,
    at,
    bits_of,
    load,
    local,
    maximum,
    select,
    splat,
    store,
)
from fasthmm.jit.vector_math import rough_inverse_root
from fasthmm.kernels.clustering.runs import (
    Run,
    distance_rounding,
    other_way,
)
from fasthmm.kernels.clustering.strips import GROUP, LANES, least, scores, set_point

#: The rows that are gathered or listed at once, and the features that are summed at once.
PART = gather.LANES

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
def set_centres(centres: Floats, points: Floats) -> None:
    """Make `centres` (K, D) the `points`, and fill the last group with points that never win."""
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
            even, odd = gather.load_states(rows, at(offsets, t), d)
            store(strip, d * LANES + t, even)
            store(strip, (d + 1) * LANES + t, odd)


@inline
def find_movers(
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
    queue, found, movers = three_lists(lists)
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
def three_lists(lists: Array) -> tuple[Pointer, Pointer, Pointer]:
    """The rows that were scored, their nearest centres, and the movers' places in those two."""
    return at(lists, 0), at(lists, lists.shape[1]), at(lists, 2 * lists.shape[1])


@kernel
def memberships(strips: Floats, centres: Floats, members: Ints) -> None:
    """Set `members` (S * LANES,) to each row's nearest of `centres` (K, D)."""
    n_clusters, n_features = centres.shape
    points = np.empty((-(-n_clusters // GROUP), (n_features + 1) * GROUP))
    set_centres(centres, points)
    for s in range(len(strips)):
        store(members, s * LANES, _ranks(at(strips, s * strips.shape[1]), points, n_features)[2])
