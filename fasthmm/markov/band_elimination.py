"""Subtraction-free elimination in a band matrix of wide numbers (see `wide_numbers`).

`band` is (n, 2w + 1), with the rate from state i to state j at band[i, w + j - i].
"""

from fasthmm.arrays import Array
from fasthmm.jit import kernel
from fasthmm.markov.wide_numbers import over, plus, times


@kernel
def eliminate(band: Array, exits: Array, first: int, last: int) -> None:
    """Eliminate the states first to last - 1, leaving L, the pivots and U in `band`.

    pivot[k] = exits[k] + Σ_{j>k} rate[k, j], and for i, j > k: L[i, k] = rate[i, k] / pivot[k],
    rate[i, j] += L[i, k] · rate[k, j] and exits[i] += L[i, k] · exits[k]. `exits` is (n,).
    """
    width = band.shape[1] // 2
    for k in range(first, last):
        reach = min(width, len(band) - 1 - k)
        pivot = exits[k]
        for ahead in range(1, reach + 1):
            pivot = plus(pivot, band[k, width + ahead])
        band[k, width] = pivot
        for below in range(1, reach + 1):
            row, column = band[k + below], width - below
            if row[column].real == 0:
                continue
            share = over(row[column], pivot)
            row[column] = share
            exits[k + below] = plus(exits[k + below], times(share, exits[k]))
            for ahead in range(1, reach + 1):
                detour = times(share, band[k, width + ahead])
                row[column + ahead] = plus(row[column + ahead], detour)


@kernel
def substitute(band: Array, x: Array, transposed: bool) -> None:
    """Replace x, (n,), by N x or by x N, where N is the inverse of the eliminated matrix."""
    n, width = len(band), band.shape[1] // 2
    for k in range(n):
        for back in range(1, min(width, k) + 1):
            factor = band[k - back, width + back] if transposed else band[k, width - back]
            x[k] = plus(x[k], times(factor, x[k - back]))
        if transposed:
            x[k] = over(x[k], band[k, width])
    for k in range(n - 1, -1, -1):
        for ahead in range(1, min(width, n - 1 - k) + 1):
            factor = band[k + ahead, width - ahead] if transposed else band[k, width + ahead]
            x[k] = plus(x[k], times(factor, x[k + ahead]))
        if not transposed:
            x[k] = over(x[k], band[k, width])
