"""Centred rows, laid out so that a vector holds one feature of a strip of rows.

A row's *score* for a point c is ``|c|**2 - 2 x.c``: its squared distance, less its own ``|x|**2``.
"""

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel
from fasthmm.jit.target import HAS_AVX512
from fasthmm.jit.vector import Pointer, Vector, at, fma, lane, load, select, splat, store, total

#: The rows in a strip, and the strips in a block.
LANES, BLOCK = (16, 16) if HAS_AVX512 else (8, 32)
#: The points that are scored together. Their sums fill most of the registers.
GROUP = 5


@kernel
def lay_out(
    rows: Floats, mean: Floats, strips: Floats, centred: Floats, block_squares: Floats
) -> float:
    """Fill `strips` (S, D * LANES), padded with zeros; sum ``x**2`` for each block, and for all.

    Unless it is empty, `centred` gets the same values row by row.
    """
    n_rows, n_features = rows.shape
    overall = 0.0
    for block in range(len(block_squares)):
        squares = splat(0.0, LANES)
        for s in range(block * BLOCK, min((block + 1) * BLOCK, len(strips))):
            n_filled = min(LANES, n_rows - s * LANES)
            for d in range(n_features):
                source = at(rows, s * LANES * n_features + d)
                target, origin = at(strips, (s * n_features + d) * LANES), mean[d]
                for t in range(LANES):
                    target[t] = source[t * n_features] - origin if t < n_filled else 0.0
            for t in range(n_filled if len(centred) else 0):
                first = (s * LANES + t) * n_features
                source, target = at(rows, first), at(centred, first)
                for d in range(n_features):
                    target[d] = source[d] - mean[d]
            for d in range(n_features):
                x = load(strips, (s * n_features + d) * LANES, LANES)
                squares = fma(x, x, squares)
        block_squares[block] = lane(total(squares), 0)
        overall += block_squares[block]
    return overall


@inline
def row_at(strips: Floats, row: int) -> Pointer:
    """The row's first feature. The others follow at steps of LANES."""
    return at(strips, row // LANES * strips.shape[1] + row % LANES)


@inline
def set_point(points: Pointer, k: int, values: Pointer, step: int, n_features: int) -> None:
    """Make `values` the k-th of `points` (groups, D + 1, GROUP), in the form that scores take."""
    terms, norm = at(points, k // GROUP * GROUP * (n_features + 1) + k % GROUP), 0.0
    for d in range(n_features):
        norm += values[d * step] * values[d * step]
        terms[(d + 1) * GROUP] = -2 * values[d * step]
    terms[0] = norm


@inline
def scores(strip: Pointer, group: Pointer, n_features: int) -> tuple[Vector, ...]:
    """A strip's scores for each point of a group, and then its ``|x|**2``."""
    x = load(strip, 0, LANES)
    a, b, c = fma(x, group[5], group[0]), fma(x, group[6], group[1]), fma(x, group[7], group[2])
    d, e, norm = fma(x, group[8], group[3]), fma(x, group[9], group[4]), x * x
    for feature in range(1, n_features):
        x, terms = load(strip, feature * LANES, LANES), at(group, (feature + 1) * GROUP)
        a, b, c = fma(x, terms[0], a), fma(x, terms[1], b), fma(x, terms[2], c)
        d, e, norm = fma(x, terms[3], d), fma(x, terms[4], e), fma(x, x, norm)
    return a, b, c, d, e, norm


@inline
def least(left: Vector, right: Vector) -> Vector:
    """The smaller value in each lane."""
    return select(left < right, left, right)


@inline
def fill(values: Floats, n_rows: int, value: float, padding: float) -> None:
    """Set `values` (S, LANES) to `value` for each row, and to `padding` after the last."""
    for s in range(len(values)):
        store(values, s * LANES, splat(value, LANES))
    for row in range(n_rows, values.size):
        at(values, 0)[row] = padding
