"""Observations with all that may come with them: lengths, labels, weights and column names."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.columns import in_order, names_of
from fasthmm.data.observations import Observations
from fasthmm.inference import checks
from fasthmm.inference.ragged import joined, sequences_in
from fasthmm.inference.scratch import NO_VALUES


class Sequences(NamedTuple):
    """Checked observations and their sequences' bounds, with any labels, weights and names."""

    data: Observations
    bounds: Ints
    labels: Array | None = None
    weights: Floats = NO_VALUES
    columns: tuple[str, ...] | None = None
    #: (n, C), if the transitions depend on any.
    covariates: Floats | None = None

    @classmethod
    def whole(cls, data: Observations) -> "Sequences":
        """`data` as one sequence."""
        return cls(data, np.array((0, len(data.values))))

    def one(self, sequence: int) -> "Sequences":
        """Only this sequence, with no weight."""
        rows = slice(*self.bounds[sequence : sequence + 2])
        labels, covariates = (x if x is None else x[rows] for x in (self.labels, self.covariates))
        return self.whole(self.data.take(rows))._replace(labels=labels, covariates=covariates)

    def first(self, n_steps: int) -> "Sequences":
        """Only so many steps; the sequences after them are empty."""
        labels, covariates = (
            x if x is None else x[:n_steps] for x in (self.labels, self.covariates)
        )
        data, bounds = self.data.take(slice(n_steps)), np.minimum(self.bounds, n_steps)
        return self._replace(data=data, bounds=bounds, labels=labels, covariates=covariates)

    def n_observed(self) -> float:
        """The steps that are not wholly missing, each counted as often as its weight says."""
        missing = self.data.missing
        seen = (
            self.bounds
            if missing is None
            else np.r_[0, (~missing.all(axis=1)).cumsum()][self.bounds]
        )
        return float(np.diff(seen) @ self.weights if len(self.weights) else seen[-1])

    def counted(self) -> Observations:
        """The observations, with those of sequences that weigh nothing marked as missing."""
        values, missing = self.data
        if self.weights.all():
            return self.data
        idle = np.repeat(self.weights == 0, np.diff(self.bounds))[:, np.newaxis]
        return Observations(
            values, np.broadcast_to(idle, values.shape) if missing is None else idle | missing
        )


class Reader(NamedTuple):
    """How a model takes data. A frame is held to `columns`, or else brings its own.

    `n_columns` is None if the data is to tell.
    """

    read: Callable[[Any], Observations]
    n_states: int
    n_columns: int | None
    columns: tuple[str, ...] | None

    def __call__(
        self, X: Any, lengths: Any = None, states: Any = None, sample_weight: Any = None
    ) -> Sequences:
        """Check the arguments of `fit`."""
        columns, labels, weights = self.columns, None, NO_VALUES
        if not isinstance(X, np.ndarray) or X.dtype.hasobject:
            columns = columns or names_of((sequences_in(X) or [X])[0])
            prepare = functools.partial(in_order, wanted=columns)
            X, lengths = joined("X", X, lengths, self.n_columns, prepare)
        data = self.read(X)
        if not (n_steps := len(data.values)):
            raise ValueError("X is empty; it needs at least one step")
        bounds = checks.sequence_bounds(lengths, n_steps)
        if states is not None:
            states = joined("states", states, lengths, n_columns=1)[0]
            labels = checks.state_labels(states, n_steps, self.n_states)
        if sample_weight is not None:
            weights = checks.sequence_weights(sample_weight, len(bounds) - 1)
        return Sequences(data, bounds, labels, weights, columns)
