"""Distributions that SciPy lacks, with those of its methods that forecasts and plots call.

They are called through `by_state`.
"""

import functools
from typing import Any

import numpy as np

from fasthmm.arrays import Floats

# What a difference of two probabilities cannot resolve.
_ROUNDING = 1e-16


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


class OnCircle:
    """SciPy's distribution of angles `inner`, cut open at ±π whatever its mean is."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def pdf(self, x: Floats) -> Floats:
        """The density."""
        return np.asarray(self._inner.pdf(x))

    def _between(self, low: Any, high: Any) -> Floats:
        # SciPy's distribution function goes on rising, by 1 for each turn.
        return np.asarray(np.clip(self._inner.cdf(high) - self._inner.cdf(low), _ROUNDING, 1))

    def cdf(self, x: Floats) -> Floats:
        """P(-π <= angle <= x)."""
        return np.where(x < -np.pi, 0.0, self._between(-np.pi, np.clip(x, -np.pi, np.pi)))

    def sf(self, x: Floats) -> Floats:
        """P(x < angle <= π)."""
        return np.where(x > np.pi, 0.0, self._between(np.clip(x, -np.pi, np.pi), np.pi))


class WithZeros:
    """Each state gives 0 with the probability `weights` (K, D), and else draws from `inner`."""

    def __init__(self, inner: Any, weights: Floats) -> None:
        self._inner, self._weights = inner, weights

    def _mixed(self, method: str, x: Floats, of_zero: Any) -> Floats:
        rest = by_state(self._inner, method, x[:, 0])
        return np.asarray(self._weights * of_zero + (1 - self._weights) * rest)

    def pdf(self, x: Floats) -> Floats:
        """The density of the values that are not 0."""
        return np.where(x == 0, 0.0, self._mixed("pdf", np.where(x == 0, 0.5, x), 0.0))

    def pmf(self, x: Floats) -> Floats:
        """P(value = x)."""
        return self._mixed("pmf", x, x == 0)

    def cdf(self, x: Floats) -> Floats:
        """P(value <= x)."""
        return self._mixed("cdf", x, x >= 0)

    def sf(self, x: Floats) -> Floats:
        """P(value > x)."""
        return self._mixed("sf", x, x < 0)
