"""Independent choices between 0 and 1."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.family import Range
from fasthmm.emissions.univariate import Univariate
from fasthmm.jit import inline
from fasthmm.jit.vector import Pointer, Vector, select
from fasthmm.kernels.densities.special import unchanged
from fasthmm.kernels.densities.univariate import loops_of


@inline
def _density(x: Vector, c: Pointer) -> Vector:
    return select(x == 0.0, c[0], c[1])


@inline
def _terms(x: Vector, _: Pointer) -> tuple[Vector, Vector]:
    return select(x == 0.0, 1.0, 0.0), select(x == 0.0, 0.0, 1.0)


#: They tell 0 from any other value, which is also what zero inflation needs.
ZERO_OR_NOT = loops_of(unchanged, _density, _terms, 2)


class Bernoulli(Univariate):
    """Each step emits D independent values that are 0 or 1, or False or True.

    Parameters
    ----------
    probabilities : array-like of shape (K, D), or (K,) for one column, optional
        Each state's probability of a 1.
    """

    probabilities: Floats
    support = "binary"
    loops = ZERO_OR_NOT

    def __init__(self, probabilities: ArrayLike | None = None) -> None:
        super().__init__(probabilities=probabilities)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"probabilities": "unit"}

    def constants(self) -> list[Floats]:
        """See `Univariate.constants`."""
        return [np.log1p(-self.probabilities), np.log(self.probabilities)]

    def expected_logs(self, averages: Floats, *parameters: Floats) -> Floats:
        """See `Univariate.expected_logs`."""
        from scipy.special import xlog1py, xlogy

        (zeros, ones), (probabilities,) = averages, parameters
        return np.asarray(xlogy(ones, probabilities) + xlog1py(zeros, -probabilities))

    def solved(self, averages: Floats) -> dict[str, Floats]:
        """See `Univariate.solved`."""
        zeros, ones = averages
        return {"probabilities": ones / (zeros + ones)}

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        return stats.bernoulli(self.probabilities)

    def expected(self) -> Floats:
        """See `Family.expected`."""
        return self.probabilities

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        chances = self.probabilities[states]
        return (generator.random(chances.shape) < chances).astype(np.int64)

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`. EM cannot move a 0 or a 1."""
        return {"probabilities": int(np.count_nonzero(self.probabilities % 1))}
