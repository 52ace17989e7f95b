"""Jointly normal rows of which only some features were seen.

With the precision matrix Λ, the missing part m of a row is normal given the seen part s, with the
covariance Λ[m, m]⁻¹ and the mean deviation -Λ[m, m]⁻¹ Λ[m, s] (x - mean)[s]. The density of the
seen part is that of the row completed by this mean, over the peak of that normal distribution.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints, frozen
from fasthmm.emissions.moments import Moments

_BLOCK_CELLS = 2**18


def are_partial(missing: Bools) -> Bools:
    """Which rows (n,) have some of their values `missing` (n, D), but not all."""
    counts = missing @ np.ones(missing.shape[1], np.int32)
    return np.asarray((counts > 0) & (counts < missing.shape[1]))


class _Block(NamedTuple):
    """Some `rows` (n,) that each lack m `features` (n, m), as each of K states completes them."""

    rows: Ints
    features: Ints
    #: From the means (K, n, D), and the covariances (K, n, m, m) of what was filled in.
    deviations: Floats
    doubts: Floats


class PartialRows:
    """The `rows` of `X` (n, D) that are partly NaN, under `means` (K, D) and their `whiteners`.

    The `whiteners` (K, D, D) are those of `full_logs`; they have fewer rows if the last features
    are given, and never missing. `whole` is `X` with such rows all NaN.
    """

    def __init__(self, X: Floats, rows: Bools, means: Floats, whiteners: Floats) -> None:
        self._X, self._rows, self._means = X, np.flatnonzero(rows), means
        self._whiteners = whiteners.transpose(0, 2, 1)
        self._precisions = 2 * self._whiteners @ whiteners
        self.whole = frozen(np.where(rows[:, np.newaxis], np.nan, X), np.float64)

    def _blocks(self) -> Iterator[_Block]:
        counts = np.isnan(self._X[self._rows]).sum(axis=1)
        for m in np.unique(counts).tolist():
            alike, size = self._rows[counts == m], _BLOCK_CELLS // (m * self._means.size) + 1
            for first in range(0, len(alike), size):
                yield self._completed(alike[first : first + size])

    def _completed(self, rows: Ints) -> _Block:
        missing = np.isnan(X := self._X[rows])
        features = missing.nonzero()[1].reshape(len(rows), -1)
        among = self._precisions[:, features[:, :, np.newaxis], features[:, np.newaxis]]
        doubts: Any = 1 / among if features.shape[1] == 1 else np.linalg.inv(among)
        deviations = np.where(missing, 0.0, X - self._means[:, np.newaxis])
        gaps = np.s_[:, np.arange(len(rows))[:, np.newaxis], features]
        pulls = (deviations @ self._precisions)[gaps]
        deviations[gaps] = -np.einsum("ktij,ktj->kti", doubts, pulls)
        return _Block(rows, features, deviations, doubts)

    def fill_logs(self, constants: Floats, table: Floats) -> None:
        """Set their rows of `table` (n, width), given the `constants` (K,) of `full_logs`."""
        for rows, features, deviations, doubts in self._blocks():
            white = deviations @ self._whiteners
            logs = constants[:, np.newaxis] - np.einsum("ktd,ktd->kt", white, white)
            logs += 0.5 * (features.shape[1] * math.log(math.tau) + np.linalg.slogdet(doubts)[1])
            # An overflow can give NaN; the density is then 0.
            table[rows, : len(constants)] = np.fmax(logs, -np.inf).T

    def added(self, sums: Moments, posteriors: Floats) -> Moments:
        """`sums` plus the moments that they are expected to have, under `posteriors` (n, width)."""
        n_states, n_features = self._means.shape
        for rows, features, deviations, doubts in self._blocks():
            weights = posteriors[rows, :n_states].T
            weighted = weights[..., np.newaxis] * deviations
            products = weighted.transpose(0, 2, 1) @ deviations
            pairs = (features[:, :, np.newaxis] * n_features + features[:, np.newaxis]).ravel()
            for own, doubt, weight in zip(products, doubts, weights, strict=True):
                shares = (doubt * weight[:, np.newaxis, np.newaxis]).ravel()
                own += np.bincount(pairs, shares, own.size).reshape(own.shape)
            seen = np.repeat(weights.sum(axis=1, keepdims=True), n_features, axis=1)
            moments = Moments.from_sums(seen, weighted.sum(axis=1), products)
            # What was summed are deviations, so their mean is a shift from the states' means.
            moments.shift, moments.centres = moments.centres, self._means
            sums += moments
        return sums
