"""Subtraction-free elimination within a band, in numbers that neither overflow nor underflow."""

import numpy as np
from scipy.sparse import csgraph

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.markov.band_elimination import eliminate, substitute
from fasthmm.markov.matrix import Matrix, compressed
from fasthmm.markov.wide_numbers import LEVEL_BITS

_UPDATES_PER_CALL = 2**26


class Band:
    """A matrix of rates, with its states reordered to bring the nonzeros near the diagonal."""

    def __init__(self, rates: Matrix) -> None:
        graph = compressed(rates)
        self._order = csgraph.reverse_cuthill_mckee(graph)
        rank = np.argsort(self._order)
        cells = graph.tocoo()
        self._rates = cells.data
        self._rows = rank[cells.row]
        self._offsets = rank[cells.col] - self._rows
        self.width = int(abs(self._offsets).max(initial=0))

    def solve(self, exits: Floats, sources: Floats, transposed: bool) -> tuple[Floats, Ints]:
        """Return N @ sources, or N.T @ sources, as mantissas and binary exponents."""
        n = len(exits)
        band = np.full((n, 2 * self.width + 1), _widen(np.zeros(1)))
        band[self._rows, self.width + self._offsets] = _widen(self._rates)
        wide_exits = _widen(exits[self._order])
        stride = 1 + _UPDATES_PER_CALL // (1 + self.width**2)
        for first in range(0, n, stride):
            eliminate(band, wide_exits, first, min(n, first + stride))

        mantissas, exponents = np.empty(sources.shape), np.empty(sources.shape, dtype=np.int64)
        for column, source in enumerate(sources.T):
            x = _widen(source[self._order])
            substitute(band, x, transposed)
            mantissas[self._order, column] = x.real
            exponents[self._order, column] = np.where(np.isfinite(x.imag), x.imag, 0) * LEVEL_BITS
        return mantissas, exponents


def _widen(values: Floats) -> Array:
    levels = (np.frexp(values)[1] + LEVEL_BITS // 2) // LEVEL_BITS
    wide: Array = np.ldexp(values, -LEVEL_BITS * levels).astype(np.complex128)
    wide.imag = np.where(values == 0, -np.inf, levels)
    return wide
