"""One symbol a step."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints, frozen
from fasthmm.data.observations import Observations, read_symbols
from fasthmm.data.sequences import Sequences
from fasthmm.data.table import Table
from fasthmm.emissions.family import Compiled, Range, Resident, Sums
from fasthmm.emissions.labels import Entry
from fasthmm.emissions.marginals import Numbered
from fasthmm.emissions.probabilities import (
    as_matrix,
    n_free,
    slopes,
    steps_by_state,
    thresholds,
    updated_rows,
)
from fasthmm.inference import checks
from fasthmm.inference.evidence import Evidence, ProbabilityTable
from fasthmm.kernels.updates.families import categorical

#: Tables up to this size are worth preparing whole, however few the steps.
SMALL_TABLE = 2**15
_CORNERS = 12


class Categorical(Compiled):
    """Each step emits one of V symbols.

    Parameters
    ----------
    probabilities : array-like of shape (K, V), optional
        Each state's distribution of symbols.
    symbols : sequence of str or of int, optional
        The symbols. By default they are the integers from 0; `fasthmm.fit` takes those of its data.
    """

    probabilities: Floats
    symbols: tuple[Any, ...] | None
    discrete = True
    n_features = 1
    read = staticmethod(read_symbols)

    def __init__(
        self, probabilities: ArrayLike | None = None, symbols: Iterable[Any] | None = None
    ) -> None:
        names = (
            None
            if symbols is None
            else tuple(s.item() if isinstance(s, np.generic) else s for s in symbols)
        )
        if names is not None and (
            len(set(names)) < len(names) or not all(isinstance(s, str | int | float) for s in names)
        ):
            raise ValueError("symbols must be distinct strings or numbers")
        if probabilities is not None:
            shape = None, None if names is None else len(names)
            probabilities = checks.distributions("probabilities", probabilities, shape)
        super().__init__(probabilities=probabilities, symbols=names)

    def coded(self, table: Table) -> Any:
        """See `Family.coded`."""
        return table.codes(self.symbols)

    def named(self, codes: Array) -> Array:
        """See `Family.named`."""
        if self.symbols is None:
            return codes
        return np.array(self.symbols, None if len(set(map(type, self.symbols))) == 1 else object)[
            codes
        ]

    def from_flat(self, values: Floats) -> Self:
        """See `Family.from_flat`. The symbols need no second check."""
        table = values.reshape(self.probabilities.shape).copy()
        return self.unchecked(
            probabilities=checks.distributions("probabilities", table, table.shape)
        )

    def uninformed(self, table: Table, n_states: int) -> "Categorical":
        """See `Family.uninformed`."""
        symbols = self.symbols or table.distinct()
        plain = self.symbols is None and symbols == tuple(range(len(symbols)))
        return Categorical(
            np.full((n_states, len(symbols)), 1 / len(symbols)), None if plain else symbols
        )

    def features(self, data: Observations) -> Floats:
        """Each symbol is a corner of a simplex or, if there are many, a point at random."""
        n_symbols = self.probabilities.shape[1]
        points = (
            np.random.default_rng(0).normal(0, 0.4, (n_symbols, _CORNERS))
            if n_symbols > _CORNERS
            else 2 * np.eye(n_symbols)
        )
        rows: Floats = points[data.values[:, 0]]
        if data.missing is not None:
            rows[data.missing[:, 0]] = rows[~data.missing[:, 0]].mean(axis=0)
        return rows

    def marginals(self, X: Floats | None) -> Numbered:
        """See `Family.marginals`. The symbols count by their numbers."""
        return Numbered(self.probabilities)

    def expected(self) -> None:
        """Symbols have no mean."""

    def entries(self, names: Sequence[Any] | None) -> Iterator[Entry]:
        """See `Family.entries`."""
        return super().entries(self.symbols or names)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"probabilities": "probabilities"}

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`."""
        return {"probabilities": slopes(statistics["counts"], self.probabilities)}

    @functools.cached_property
    def _tables(self) -> dict[str, Any] | None:
        """The evidence's forms of the table. A large one that is borrowed may serve just once."""
        return None if self._borrows and self.probabilities.size > SMALL_TABLE else {}

    def evidence(self, shard: Sequences, n_jobs: int | None = 1) -> Evidence:
        """See `Family.evidence`."""
        values, gaps = shard.data
        symbols, missing = values[:, 0], None if gaps is None else gaps[:, 0]
        checks.check_symbols("X", symbols, self.probabilities.shape[1], missing, n_jobs)
        return ProbabilityTable(self.probabilities, symbols, missing, self._tables)

    def totals(self, sums: Floats) -> Sums:
        """``counts`` (K, V): how often each state emits each symbol."""
        return Sums(counts=np.ascontiguousarray(sums[:-1, : self.n_states].T))

    def updated(self, statistics: dict[str, Any], prior: Floats | None = None) -> Self:
        """See `Family.updated`. `prior` (K, V) holds the parameters of a Dirichlet distribution."""
        return self.unchecked(
            probabilities=updated_rows(self.probabilities, statistics["counts"], prior)
        )

    def resident(self, data: Observations, prior: Any) -> Resident | None:
        """See `Family.resident`."""
        if self.probabilities.size > SMALL_TABLE:
            return None
        n_symbols, symbols = self.probabilities.shape[1], data.values[:, 0].astype(np.int64)
        if data.missing is not None:
            symbols[data.missing[:, 0]] = n_symbols
        return Resident(
            categorical, (as_matrix(prior),), (frozen(symbols, np.int64), n_symbols + 1)
        )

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
