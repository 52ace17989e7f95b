"""Independent positive amounts, such as lengths, times and rainfall."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.exponential_family import ExponentialFamily
from fasthmm.emissions.family import Range, Sums
from fasthmm.jit import inline
from fasthmm.jit.vector import Vector
from fasthmm.kernels.densities.special import log_positive
from fasthmm.kernels.densities.univariate import linear_loops


@inline
def _prepared(x: Vector) -> tuple[Vector, Vector]:
    return x, log_positive(x)


class Gamma(ExponentialFamily):
    """Each step emits D independent gamma variables, with the means ``shapes * scales``.

    Parameters
    ----------
    shapes, scales : array-like of shape (K, D), or (K,) for one column, optional
        For a mean m and a deviation s, they are (m / s)² and s² / m.
    """

    shapes: Floats
    scales: Floats
    support = "positive"
    loops = linear_loops(_prepared)

    def __init__(self, shapes: ArrayLike | None = None, scales: ArrayLike | None = None) -> None:
        super().__init__(shapes=shapes, scales=scales)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"shapes": "positive", "scales": "positive"}

    def coefficients(self, *parameters: Floats) -> list[Floats]:
        """Those of x, of log x and of 1 in the log-density."""
        from scipy.special import gammaln

        shapes, scales = parameters
        return [-1 / scales, shapes - 1, -gammaln(shapes) - shapes * np.log(scales)]

    def solved(self, averages: Floats) -> dict[str, Floats]:
        """Solve log a - ψ(a) = gap for 1 / a, as Minka's "Estimating a Gamma distribution" does."""
        from scipy.special import digamma, zeta

        means, mean_logs = averages
        gap = np.maximum(np.log(means) - mean_logs, 1e-14)
        shapes = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(3):
            excess = np.log(shapes) - digamma(shapes) - gap
            shapes = shapes / (1 + excess / (1 - shapes * zeta(2, shapes)))
        return {"shapes": shapes, "scales": means / shapes}

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`. Differences would lose a narrow distribution's."""
        from scipy.special import digamma

        seen, (means, mean_logs) = self._averages(statistics)
        return {
            "shapes": seen * (mean_logs - np.log(self.scales) - digamma(self.shapes)),
            "scales": seen * (means / self.scales - self.shapes) / self.scales,
        }

    def pivots(self, statistics: Sums) -> dict[str, tuple[str, Floats]]:
        """See `Family.pivots`. A shape moves at a constant mean."""
        return {"shapes": ("scales", self.scales / self.shapes)}

    def widths(self) -> Floats:
        """See `Univariate.widths`."""
        return self.shapes**-0.5

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        return stats.gamma(self.shapes, scale=self.scales)

    def expected(self) -> Floats:
        """See `Family.expected`."""
        return self.shapes * self.scales

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`. No draw is rounded to 0."""
        drawn = generator.gamma(self.shapes[states], self.scales[states])
        return np.maximum(drawn, sys.float_info.min)
