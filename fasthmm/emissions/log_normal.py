"""Independent positive amounts whose logarithms are normal."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.family import Range
from fasthmm.emissions.univariate import Univariate
from fasthmm.jit import inline
from fasthmm.jit.vector import Pointer, Vector
from fasthmm.kernels.densities.special import log_positive
from fasthmm.kernels.densities.univariate import loops_of


@inline
def _density(logs: Vector, c: Pointer) -> Vector:
    z = (logs - c[0]) * c[1]
    return c[2] - logs - 0.5 * z * z


@inline
def _terms(logs: Vector, c: Pointer) -> tuple[Vector, Vector]:
    """They are about the present mu, so that the variance keeps its digits."""
    deviation = logs - c[0]
    return deviation, deviation * deviation


class LogNormal(Univariate):
    """Each step emits D independent positive numbers, whose logarithms are normal.

    Parameters
    ----------
    mus, sigmas : array-like of shape (K, D), or (K,) for one column, optional
        The mean and the standard deviation of the logarithm.
    """

    mus: Floats
    sigmas: Floats
    support = "positive"
    loops = loops_of(log_positive, _density, _terms, 2)

    def __init__(self, mus: ArrayLike | None = None, sigmas: ArrayLike | None = None) -> None:
        super().__init__(mus=mus, sigmas=sigmas)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"mus": "real", "sigmas": "positive"}

    def constants(self) -> list[Floats]:
        """See `Univariate.constants`."""
        return [self.mus, 1 / self.sigmas, -np.log(self.sigmas * math.sqrt(math.tau))]

    def expected_logs(self, averages: Floats, *parameters: Floats) -> Floats:
        """See `Univariate.expected_logs`."""
        (shift, square), (mus, sigmas) = averages, parameters
        scatter = square - shift**2 + (mus - self.mus - shift) ** 2
        return np.asarray(-np.log(sigmas) - 0.5 * scatter / sigmas**2)

    def solved(self, averages: Floats) -> dict[str, Floats]:
        """See `Univariate.solved`."""
        shift, square = averages
        return {"mus": self.mus + shift, "sigmas": np.sqrt(np.maximum(square - shift**2, 1e-30))}

    def widths(self) -> Floats:
        """See `Univariate.widths`."""
        return self.sigmas

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        return stats.lognorm(self.sigmas, scale=np.exp(self.mus))

    def expected(self) -> Floats:
        """See `Family.expected`."""
        return np.exp(self.mus + 0.5 * self.sigmas**2)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        return np.asarray(generator.lognormal(self.mus[states], self.sigmas[states]))
