"""Independent measurements with heavy tails.

The log-density has no sufficient statistics, so the M-step climbs a lower bound that has. With
z = (x - location) / (scale √degrees), other parameters multiply 1 + z² by some 1 + y, where y is
linear in (1, b, c) = (1, z² / (1 + z²), z / (1 + z²)). And log(1 + y) ≤ y - y² / 2 + y³ / 3, whose
mean takes only the means of the products of b and c. The bound has the value, the slope and the
curvature of what it bounds, so EM neither falls nor slows down.
"""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.emissions.family import Range, Sums
from fasthmm.emissions.guessing import starting_rows
from fasthmm.emissions.univariate import Univariate
from fasthmm.jit import inline
from fasthmm.jit.vector import Pointer, Vector, select
from fasthmm.kernels.densities.special import log1p, unchanged
from fasthmm.kernels.densities.univariate import loops_of

# With as many degrees of freedom as this, it is a normal distribution to any data.
_MOST_DEGREES, _FIRST_DEGREES = 1e6, 8.0
# With those first degrees, the middle 60% of the distribution spans this many scales.
_MIDDLE_SPAN = 1.78
# The place in (1, *terms) of the product of any three of 1, b and c.
_PRODUCTS = np.array(
    [
        [[0, 1, 2], [1, 3, 4], [2, 4, 5]],
        [[1, 3, 4], [3, 6, 7], [4, 7, 8]],
        [[2, 4, 5], [4, 7, 8], [5, 8, 9]],
    ]
)


@inline
def _standardised(x: Vector, c: Pointer) -> tuple[Vector, Vector]:
    """Both z and z², held back from overflow."""
    z = (x - c[0]) * c[1]
    near = z * z < 1e300
    return select(near, z, 1e150), select(near, z * z, 1e300)


@inline
def _density(x: Vector, c: Pointer) -> Vector:
    return c[2] - c[3] * log1p(_standardised(x, c)[1])


@inline
def _terms(x: Vector, constants: Pointer) -> tuple[Vector, ...]:
    z, square = _standardised(x, constants)
    inverse = 1.0 / (1.0 + square)
    b, c = square * inverse, z * inverse
    return b, c, b * b, b * c, c * c, b * b * b, b * b * c, b * c * c, c * c * c, log1p(square)


def _log_peak(degrees: Floats) -> Floats:
    """The standard log-density at 0; by its series where the two log Γ would cancel."""
    from scipy.special import gammaln

    half, square = degrees / 2, degrees**-2.0
    series = (-1 / 4 + square * (1 / 24 + square * (-1 / 20 + square * 17 / 112))) / degrees
    plain = gammaln(half + 0.5) - gammaln(half) - 0.5 * np.log(half)
    return np.where(degrees > 50, series, plain) - 0.5 * math.log(math.tau)


class StudentT(Univariate):
    """Each step emits D independent numbers, each from a shifted and scaled t distribution.

    Parameters
    ----------
    locations, scales, degrees_of_freedom : array-like of shape (K, D), or (K,), optional
        Where the tails are no heavier than normal ones, a fit ends at a million degrees.
    """

    locations: Floats
    scales: Floats
    degrees_of_freedom: Floats
    loops = loops_of(unchanged, _density, _terms, 10)

    def __init__(
        self,
        locations: ArrayLike | None = None,
        scales: ArrayLike | None = None,
        degrees_of_freedom: ArrayLike | None = None,
    ) -> None:
        super().__init__(locations=locations, scales=scales, degrees_of_freedom=degrees_of_freedom)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"locations": "real", "scales": "positive", "degrees_of_freedom": "positive"}

    def constants(self) -> list[Floats]:
        """See `Univariate.constants`."""
        degrees = self.degrees_of_freedom
        peak = _log_peak(degrees) - np.log(self.scales)
        return [self.locations, 1 / (self.scales * np.sqrt(degrees)), peak, (degrees + 1) / 2]

    def expected_logs(self, averages: Floats, *parameters: Floats) -> Floats:
        """The lower bound."""
        (locations, scales, degrees), own = parameters, self.degrees_of_freedom
        shift = (locations - self.locations) / (self.scales * np.sqrt(own))
        stretch = (self.scales / scales) ** 2 * own / degrees
        lift = stretch * shift**2
        y = np.array([lift, stretch - 1 - lift, -2 * stretch * shift])
        products = np.concatenate([np.ones_like(averages[:1]), averages])[_PRODUCTS]
        once = np.einsum("ijlkd,lmkd->ijmkd", products, y)
        twice = (once * y).sum(axis=1)
        bound = averages[-1] + once[0, 0] - twice[0] / 2 + (twice * y).sum(axis=0) / 3
        return np.asarray(_log_peak(degrees) - np.log(scales) - (degrees + 1) / 2 * bound)

    def caps(self) -> dict[str, Any]:
        """See `Univariate.caps`."""
        return {"degrees_of_freedom": _MOST_DEGREES}

    def widths(self) -> Floats:
        """See `Univariate.widths`. These have the data's unit."""
        return self.scales

    def _collapsed(self, statistics: Sums) -> Any:
        """A spike may also keep the other values, in tails that grow ever heavier."""
        least = np.maximum(1e-9 * self.scales.max(axis=0), 1e-14 * abs(self.locations))
        return ~(self.scales > least) | (self.degrees_of_freedom < 0.05)

    def _fitted(self, data: Observations, posteriors: Floats, n_updates: int) -> Self:
        """From each state's quantiles, which no outlier moves."""
        rows = starting_rows(len(posteriors))
        locations, scales = self.locations.copy(), self.scales.copy()
        for d, x in enumerate(data.take(rows).floats(slice(None)).T):
            order = np.argsort(x)[: np.count_nonzero(x == x)]
            for k, below in enumerate(posteriors[rows][order].cumsum(axis=0).T):
                if len(below) and below[-1] > 0:
                    levels = below[-1] * np.array([1e-9, 0.2, 0.5, 0.8, 1 - 1e-9])
                    least, low, locations[k, d], high, most = x[order[below.searchsorted(levels)]]
                    scales[k, d] = (high - low or most - least) / _MIDDLE_SPAN or scales[k, d]
        degrees = np.full(scales.shape, _FIRST_DEGREES)
        return self.unchecked(locations=locations, scales=scales, degrees_of_freedom=degrees)

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        return stats.t(self.degrees_of_freedom, self.locations, self.scales)

    def expected(self) -> Floats:
        """The locations, which are the means wherever there are any."""
        return self.locations

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        drawn = generator.standard_t(self.degrees_of_freedom[states])
        return np.asarray(self.locations[states] + self.scales[states] * drawn)
