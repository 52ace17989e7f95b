"""Weighted means and scatter that add up without cancellation."""

import copy
from typing import Literal, Self

import numpy as np

from fasthmm.arrays import Floats, frozen
from fasthmm.data.observations import Observations
from fasthmm.inference.checks import row_blocks
from fasthmm.kernels.densities.moments import add_moments

Scatter = Literal["none", "diagonal", "full"]


class Moments:
    """For each of K states, the weighted moments of D features.

    Attributes
    ----------
    centres : ndarray of shape (K, D)
        Points near the data, so that `shift` is small and keeps its digits.
    weight : ndarray of shape (K, D)
        The weight of the steps at which each feature was seen.
    shift : ndarray of shape (K, D)
        The mean less `centres`.
    """

    def __init__(self, centres: Floats, scatter: Scatter) -> None:
        self.centres = frozen(centres, np.float64)
        self.weight = np.zeros(centres.shape)
        self.shift = np.zeros(centres.shape)
        self._full = scatter == "full"
        n_products = centres.shape[1] if self._full else int(scatter == "diagonal")
        self._scatter = np.zeros((*centres.shape, n_products))

    @classmethod
    def overall(cls, data: Observations, scatter: Scatter) -> "Moments":
        """The moments of all of `data`, as those of one state."""
        features = np.arange(data.values.shape[1])
        first_seen = 0 if data.missing is None else data.missing.argmin(axis=0)
        # About a value of its own, a constant feature has a variance of exactly 0.
        centre = data.values[first_seen, features].astype(np.float64)
        if data.missing is not None:
            centre[data.missing[first_seen, features]] = 0.0
        moments = cls(centre[np.newaxis], scatter)
        for rows in row_blocks(data.values):
            block = data.floats(rows)
            moments.add(block, data.missing is not None, np.ones((len(block), 1)))
        return moments

    @classmethod
    def from_sums(cls, weight: Floats, sums: Floats, products: Floats) -> "Moments":
        """Centre the plain sums (K, D) of x, and of x² (K, D) or x xᵀ (K, D, D)."""
        means = sums / np.where(weight > 0, weight, 1.0)
        moments = cls(means, "full" if products.ndim == 3 else "diagonal")
        moments.weight += weight
        scatter = products - moments.spread(means, weight)
        moments._scatter[:] = scatter if moments._full else scatter[..., np.newaxis]
        return moments

    def add(self, X: Floats, gaps: bool, posteriors: Floats) -> "Moments":
        """Add `X` (n, D) in place, weighted by the first K columns of `posteriors`."""
        add_moments(X, posteriors, self.centres, gaps, *self.sums)
        return self

    def spread(self, deviations: Floats, weight: Floats) -> Floats:
        """The scatter of `weight` (K, D) at `deviations` (K, D): (K, D), or if full (K, D, D)."""
        if self._full:
            return (weight * deviations)[:, :, np.newaxis] * deviations[:, np.newaxis, :]
        return weight * deviations * deviations

    def __iadd__(self, other: "Moments") -> Self:
        weight = self.weight + other.weight
        fraction = other.weight / np.where(weight > 0, weight, 1.0)
        step = (other.centres - self.centres) + (other.shift - self.shift)
        if self._scatter.size:
            between = self.spread(step, self.weight * fraction)
            self._scatter = self._scatter + other._scatter + between.reshape(other._scatter.shape)
        self.shift = self.shift + step * fraction
        self.weight = weight
        return self

    def __add__(self, other: "Moments") -> Self:
        return copy.copy(self).__iadd__(other)

    @property
    def sums(self) -> tuple[Floats, Floats, Floats]:
        """The weight, the shift and the scatter about the mean, as `add_moments` keeps them."""
        return self.weight, self.shift, self._scatter

    @property
    def means(self) -> Floats:
        """(K, D)."""
        return self.centres + self.shift

    def scatter(self, offsets: Floats | float) -> Floats:
        """The weighted sum of squares (K, D), or of outer products, about ``centres + offsets``."""
        if not self._full:
            return self._scatter[..., 0] + self.spread(self.shift - offsets, self.weight)
        lower = np.tril(self._scatter + self.spread(self.shift - offsets, self.weight))
        return lower + np.tril(lower, -1).transpose(0, 2, 1)
