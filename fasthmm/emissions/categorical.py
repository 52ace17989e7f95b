"""One symbol a step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.family import (
    REUSED_VALUES,
    Family,
    Statistics,
    normalised,
    steps_by_state,
    thresholds,
    with_prior,
)
from fasthmm.emissions.observations import Observations
from fasthmm.inference.checks import check_symbols
from fasthmm.inference.evidence import Evidence, ProbabilityTable


class Categorical(Family):
    """State k emits the symbol v with the probability ``probabilities[k, v]``."""

    def __init__(self, probabilities: Floats) -> None:
        self.probabilities = probabilities
        self.n_states, self.n_features = probabilities.shape
        self._tables: dict[str, Any] | None = {} if probabilities.size <= REUSED_VALUES else None

    def evidence(self, data: Observations) -> Evidence:
        """See `Family.evidence`."""
        symbols = data.values[:, 0]
        missing = None if data.missing is None else data.missing[:, 0]
        check_symbols("X", symbols, self.n_features, missing)
        return ProbabilityTable(self.probabilities, symbols, missing, self._tables)

    def named(self, sums: Floats) -> Statistics:
        """``obs`` (K, V): how often each state emits each symbol."""
        return {"obs": np.ascontiguousarray(sums[:-1, : self.n_states].T)}

    def updated(self, statistics: Statistics, prior: Floats) -> Floats:
        """The M-step's probabilities, under a Dirichlet `prior`."""
        return normalised(with_prior(statistics["obs"], prior), self.probabilities)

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

    def signature(self) -> Floats:
        """See `Family.signature`."""
        return np.sqrt(self.probabilities)
