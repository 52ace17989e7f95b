"""Independent counts of events."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import read_counts
from fasthmm.emissions.family import with_features
from fasthmm.emissions.probabilities import UNVISITED
from fasthmm.emissions.rates import Rates
from fasthmm.inference import checks


class Poisson(Rates):
    """Each step emits D independent Poisson counts.

    Parameters
    ----------
    rates : array-like of shape (K, D), or (K,) for one count
        Each state's mean counts. The attribute is always (K, D).
    """

    rates: Floats
    read = staticmethod(read_counts)
    _given_total = False

    def __init__(self, rates: ArrayLike) -> None:
        means = with_features("rates", rates)
        checks.refuse_where("rates", means, means < 0, "a mean count cannot be negative")
        super().__init__(rates=means)

    def updated(self, statistics: dict[str, Any], prior: tuple[Any, Any] | None = None) -> Self:
        """See `Family.updated`. `prior` is the shape and the rate of a gamma distribution."""
        (shape, rate), seen = prior or (0.0, 0.0), statistics["seen"]
        visited = seen > UNVISITED
        # As in hmmlearn, the prior is weighed against all the steps.
        means, n_steps = statistics["counts"] / np.where(visited, seen, 1.0), seen.sum(axis=0)
        total = np.where(visited, rate + n_steps, 1.0)
        return self.unchecked(
            rates=np.where(visited, (shape + n_steps * means) / total, self.rates)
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
