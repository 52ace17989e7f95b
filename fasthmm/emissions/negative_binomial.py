"""Independent counts that vary more than Poisson ones."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints, frozen
from fasthmm.emissions.family import Range
from fasthmm.emissions.univariate import Univariate
from fasthmm.jit import inline
from fasthmm.jit.vector import Pointer, Vector, maximum, select
from fasthmm.jit.vector_math import log
from fasthmm.kernels.densities.special import log_ratio, stirling_remainder, stirling_remainders
from fasthmm.kernels.densities.univariate import loops_of

# At this many times the mean, a size adds a millionth to the variance of a Poisson count.
_LARGEST_SIZE = 1e6


@inline
def _prepared(x: Vector) -> tuple[Vector, Vector]:
    """The count, and what Stirling's x log x - x lacks of log x!."""
    some = maximum(x, 1.0)
    return x, select(x > 0.0, 0.5 * log(math.tau * some) + stirling_remainder(some), 0.0)


@inline
def _density(values: tuple[Vector, Vector], c: Pointer) -> Vector:
    """With each log Γ in Stirling's form, the terms that grow with a count or a size cancel."""
    (x, factorial), mean, size = values, c[0], c[1]
    ratio, excess = (x + size) * c[2], (x - mean) * c[2]
    inverse = 1.0 / maximum(x, 1.0)
    logs = size * log_ratio(ratio, excess) - 0.5 * log(1.0 + x / size) - factorial
    logs += x * log_ratio(ratio * mean * inverse, -size * excess * inverse)
    logs += stirling_remainder(x + size) - c[3]
    return logs if mean > 0.0 else select(x > 0.0, -math.inf, 0.0)


class NegativeBinomial(Univariate):
    """Each step emits D independent counts, with the variances ``means + means**2 / sizes``.

    Parameters
    ----------
    means, sizes : array-like of shape (K, D), or (K,) for one count, optional
        Where counts vary no more than Poisson ones, a fit ends at a size of a million means.
    """

    means: Floats
    sizes: Floats
    support = "counts"
    loops = loops_of(_prepared, _density)

    def __init__(self, means: ArrayLike | None = None, sizes: ArrayLike | None = None) -> None:
        super().__init__(means=means, sizes=sizes)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"means": "rates", "sizes": "positive"}

    def constants(self) -> list[Floats]:
        """See `Univariate.constants`."""
        stirling_remainders(remainders := self.sizes.flatten())
        inverse = 1 / (self.means + self.sizes)
        return [self.means, self.sizes, inverse, remainders.reshape(inverse.shape)]

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`. Small counts are computed once each, and then looked up."""
        # After the counts comes a row for a missing one.
        n_rows, columns = int(np.fmax.reduce(X, axis=None, initial=0)) + 2, range(X.shape[1])
        if len(X) < 500 + 4 * n_rows * len(columns):
            return super().fill_logs(X, gaps, table)
        alone = np.full((len(columns), n_rows, len(columns)), np.nan)
        alone[columns, :-1, columns] = np.arange(n_rows - 1)
        logs = np.empty((len(columns), n_rows, table.shape[1]))
        rows = frozen(alone.reshape(-1, len(columns)), np.float64)
        super().fill_logs(rows, True, logs.reshape(len(rows), -1))
        places = np.fmin(X.T, n_rows - 1).astype(np.int64)
        logs[0].take(places[0], axis=0, out=table, mode="clip")
        for d in columns[1:]:
            table += logs[d].take(places[d], axis=0)

    def solved(self, averages: Floats) -> dict[str, Floats]:
        """The best mean is that of the counts, whatever the size."""
        return {"means": averages[0]}

    def caps(self) -> dict[str, Any]:
        """See `Univariate.caps`."""
        return {"sizes": _LARGEST_SIZE * np.maximum(self.means, 1e-3)}

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        return stats.nbinom(self.sizes, self.sizes / (self.sizes + self.means))

    def expected(self) -> Floats:
        """See `Family.expected`."""
        return self.means

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        rates = generator.gamma(self.sizes[states], (self.means / self.sizes)[states])
        return np.asarray(generator.poisson(rates))
