"""One symbol a step."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints, frozen
from fasthmm.data.observations import Observations, read_symbols
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.family import Compiled, Resident, Sums
from fasthmm.emissions.probabilities import (
    as_matrix,
    n_free,
    steps_by_state,
    thresholds,
    updated_rows,
)
from fasthmm.inference import checks
from fasthmm.inference.evidence import Evidence, ProbabilityTable
from fasthmm.kernels.updates.families import categorical

#: Tables up to this size are worth preparing whole, however few the steps.
SMALL_TABLE = 2**15


class Categorical(Compiled):
    """Each step emits one symbol, an integer from 0 to V - 1.

    Parameters
    ----------
    probabilities : array-like of shape (K, V)
        Each state's distribution of symbols.
    """

    probabilities: Floats
    n_features = 1
    read = staticmethod(read_symbols)

    def __init__(self, probabilities: ArrayLike) -> None:
        checked = checks.distributions("probabilities", probabilities, (None, None))
        super().__init__(probabilities=checked)

    @functools.cached_property
    def _tables(self) -> dict[str, Any] | None:
        """The evidence's forms of the table. A large one that is borrowed may serve just once."""
        return None if self._borrows and self.probabilities.size > SMALL_TABLE else {}

    def evidence(self, shard: Sequences) -> Evidence:
        """See `Family.evidence`."""
        values, gaps = shard.data
        symbols, missing = values[:, 0], None if gaps is None else gaps[:, 0]
        checks.check_symbols("X", symbols, self.probabilities.shape[1], missing)
        return ProbabilityTable(self.probabilities, symbols, missing, self._tables)

    def totals(self, sums: Floats) -> Sums:
        """``counts`` (K, V): how often each state emits each symbol."""
        return Sums(counts=np.ascontiguousarray(sums[:-1, : self.n_states].T))

    def updated(self, statistics: dict[str, Any], prior: Floats | None = None) -> Self:
        """See `Family.updated`. `prior` (K, V) holds the parameters of a Dirichlet distribution."""
        return self.of(probabilities=updated_rows(self.probabilities, statistics["counts"], prior))

    def resident(self, data: Observations, prior: Any) -> Resident | None:
        """See `Family.resident`."""
        if self.probabilities.size > SMALL_TABLE:
            return None
        table, symbols = self.probabilities.copy(), data.values[:, 0].astype(np.int64)
        if data.missing is not None:
            symbols[data.missing[:, 0]] = table.shape[1]
        emissions, rows = (table, as_matrix(prior)), (frozen(symbols, np.int64), table.shape[1] + 1)
        return Resident(categorical, emissions, lambda: self.of(probabilities=table), rows)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        limits, symbols = thresholds(self.probabilities), np.empty((len(states), 1), np.int64)
        for state, steps in steps_by_state(states):
            symbols[steps, 0] = limits[state].searchsorted(generator.random(len(steps)), "right")
        return symbols

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        limits = thresholds(self.probabilities)
        return lambda state: [limits[state].searchsorted(stream.random_sample(), "right")]

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        return {"probabilities": n_free(self.probabilities)}

    def signature(self) -> Floats:
        """See `Family.signature`."""
        return np.sqrt(self.probabilities)
