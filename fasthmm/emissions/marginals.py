"""Distributions that SciPy lacks, with those of its methods that forecasts and plots call.

They are called through `by_state`.
"""

import functools
from typing import Any

import numpy as np

from fasthmm.arrays import Floats


def by_state(marginals: Any, method: str, x: Floats) -> Floats:
    """Call a method, such as ``cdf``, on rows `x` (n, D), for every state: (n, K, D)."""
    return np.reshape(getattr(marginals, method)(x[:, np.newaxis]), (len(x), -1, x.shape[1]))


class Mixed:
    """Each state mixes the distributions `parts`, with `weights` (K, M)."""

    def __init__(self, parts: list[Any], weights: Floats) -> None:
        self._pairs = list(zip(parts, weights.T[..., np.newaxis], strict=True))

    def _mixed(self, method: str, x: Floats) -> Any:
        return sum(weights * by_state(part, method, x[:, 0]) for part, weights in self._pairs)

    cdf, sf, pdf, pmf = map(
        functools.partial(functools.partialmethod, _mixed), ("cdf", "sf", "pdf", "pmf")
    )


class Numbered:
    """Each state gives the number v the probability ``probabilities[k, v]``."""

    def __init__(self, probabilities: Floats) -> None:
        self._table = np.pad(probabilities.T, ((1, 1), (0, 0)))

    def _row(self, table: Floats, x: Floats) -> Floats:
        places = np.clip(np.floor(x[:, 0, 0]) + 1, 0, len(table) - 1).astype(np.int64)
        return np.asarray(table[places])

    def pmf(self, x: Floats) -> Floats:
        """P(number = x)."""
        return self._row(self._table, x)

    def cdf(self, x: Floats) -> Floats:
        """P(number <= x)."""
        return self._row(self._table.cumsum(axis=0), x)

    def sf(self, x: Floats) -> Floats:
        """P(number > x)."""
        return self._row(self._table[::-1].cumsum(axis=0)[::-1], x + 1)
