"""Independent counts of events."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.data.table import Table
from fasthmm.emissions.family import Range, Resident, Sums, with_features
from fasthmm.emissions.probabilities import as_matrix, slopes
from fasthmm.emissions.rates import Rates
from fasthmm.emissions.supports import read_within
from fasthmm.inference import checks
from fasthmm.kernels.updates.families import poisson
from fasthmm.kernels.updates.rows import update_rates


def _gamma(prior: tuple[Any, Any] | None) -> tuple[Floats, Floats]:
    shape, rate = prior or (0.0, 0.0)
    return as_matrix(shape), as_matrix(rate)


class Poisson(Rates):
    """Each step emits D independent Poisson counts.

    Parameters
    ----------
    rates : array-like of shape (K, D), or (K,) for one count, optional
        Each state's mean counts. The attribute is always (K, D).
    """

    rates: Floats
    independent = True
    _given_total = False

    def __init__(self, rates: ArrayLike | None = None) -> None:
        if rates is not None:
            rates = with_features("rates", rates)
            checks.refuse_where("rates", rates, rates < 0, "a mean count cannot be negative")
        super().__init__(rates=rates)

    @staticmethod
    def read(X: Any) -> Observations:
        """See `Family.read`."""
        return read_within(X, "counts", "Poisson")

    def uninformed(self, table: Table, n_states: int) -> Self:
        """See `Family.uninformed`."""
        return self.of(rates=np.ones((n_states, table.n_columns)))

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        return stats.poisson(self.rates)

    def expected(self) -> Floats:
        """See `Family.expected`."""
        return self.rates

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"rates": "rates"}

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`."""
        return {"rates": slopes(statistics["counts"], self.rates) - statistics["seen"]}

    def updated(self, statistics: dict[str, Any], prior: tuple[Any, Any] | None = None) -> Self:
        """See `Family.updated`. `prior` is the shape and the rate of a gamma distribution."""
        rates = self.rates.copy()
        update_rates(statistics["counts"], statistics["seen"], _gamma(prior), rates)
        return self.of(rates=rates)

    def resident(self, data: Observations, prior: Any) -> Resident:
        """See `Family.resident`."""
        return Resident(
            poisson, (data.floats(slice(None)), data.missing is not None, _gamma(prior))
        )

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        return np.asarray(generator.poisson(self.rates[states]))

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        return lambda state: stream.poisson(self.rates[state])

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        return {"rates": int(np.count_nonzero(self.rates))}
