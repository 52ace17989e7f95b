"""Independent fractions, between 0 and 1."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.exponential_family import ExponentialFamily
from fasthmm.emissions.family import Range, Sums
from fasthmm.jit import inline
from fasthmm.jit.vector import Vector
from fasthmm.kernels.densities.special import log1p, log_positive
from fasthmm.kernels.densities.univariate import linear_loops

_MOST_ITERATIONS = 60


@inline
def _prepared(x: Vector) -> tuple[Vector, Vector]:
    return log_positive(x), log1p(0.0 - x)


class Beta(ExponentialFamily):
    """Each step emits D independent beta variables, with the means ``alphas / (alphas + betas)``.

    Parameters
    ----------
    alphas, betas : array-like of shape (K, D), or (K,) for one column, optional
    """

    alphas: Floats
    betas: Floats
    support = "fractions"
    loops = linear_loops(_prepared)

    def __init__(self, alphas: ArrayLike | None = None, betas: ArrayLike | None = None) -> None:
        super().__init__(alphas=alphas, betas=betas)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"alphas": "positive", "betas": "positive"}

    def coefficients(self, *parameters: Floats) -> list[Floats]:
        """Those of log x, of log(1 - x) and of 1 in the log-density."""
        from scipy.special import betaln

        alphas, betas = parameters
        return [alphas - 1, betas - 1, -betaln(alphas, betas)]

    def solved(self, averages: Floats) -> dict[str, Floats]:
        """Newton's method, from what ψ(a) ≈ log(a - ½) gives."""
        from scipy.special import digamma, zeta

        geometric = np.exp(averages)
        both = 0.5 + 0.5 * geometric / np.maximum(1 - geometric[0] - geometric[1], 1e-14)
        for _ in range(_MOST_ITERATIONS):
            total = both[0] + both[1]
            slopes, own = averages - digamma(both) + digamma(total), zeta(2, both)
            # The curvature is a diagonal matrix less one number, so Sherman and Morrison invert it.
            shared = (slopes / own).sum(axis=0) / (1 / zeta(2, total) - (1 / own).sum(axis=0))
            moves = (slopes + shared) / own / both
            both = both * np.where(moves < 0, 1 / (1 - moves), 1 + moves)
            if not (abs(moves) > 1e-6).any():
                break
        return {"alphas": both[0], "betas": both[1]}

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`. Differences would lose a narrow distribution's."""
        from scipy.special import digamma

        (seen, averages), both = self._averages(statistics), np.array([self.alphas, self.betas])
        alphas, betas = seen * (averages - digamma(both) + digamma(both.sum(axis=0)))
        return {"alphas": alphas, "betas": betas}

    def pivots(self, statistics: Sums) -> dict[str, tuple[str, Floats]]:
        """See `Family.pivots`. An alpha moves at a constant mean."""
        return {"alphas": ("betas", -self.betas / self.alphas)}

    def widths(self) -> Floats:
        """See `Univariate.widths`."""
        return np.sqrt(1 / self.alphas + 1 / self.betas)

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        return stats.beta(self.alphas, self.betas)

    def expected(self) -> Floats:
        """See `Family.expected`."""
        return self.alphas / (self.alphas + self.betas)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`. No draw is rounded to 0 or to 1."""
        drawn = generator.beta(self.alphas[states], self.betas[states])
        return np.clip(drawn, sys.float_info.min, np.nextafter(1, 0))
