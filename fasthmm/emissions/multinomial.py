"""Counts that share a number of trials."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations, read_counts
from fasthmm.data.table import Table
from fasthmm.emissions.family import Range, Sums
from fasthmm.emissions.probabilities import n_free, normalised, slopes, updated_rows
from fasthmm.emissions.rates import Rates
from fasthmm.inference import checks


class Multinomial(Rates):
    """Each step emits how many trials fell on each of D outcomes.

    Parameters
    ----------
    probabilities : array-like of shape (K, D), optional
        Each state's distribution of one trial.
    n_trials : int, optional
        The trials of a step that is drawn. A likelihood takes each step's own total.
    """

    probabilities: Floats
    n_trials: int | None
    _given_total = True

    def __init__(self, probabilities: ArrayLike | None = None, n_trials: int | None = None) -> None:
        if probabilities is not None:
            probabilities = checks.distributions("probabilities", probabilities, (None, None))
        super().__init__(
            probabilities=probabilities,
            n_trials=None if n_trials is None else checks.count_argument("n_trials", n_trials, 0),
        )

    @staticmethod
    def read(X: Any) -> Observations:
        """See `Family.read`."""
        data = read_counts(X).whole_steps("a multinomial")
        if data.values.shape[1] == 1:
            raise ValueError(
                "X has one column, but a multinomial takes a count for each outcome; for one "
                "symbol a step, use CategoricalHMM or emissions.Categorical"
            )
        return data

    def updated(self, statistics: dict[str, Any], prior: None = None) -> Self:
        """See `Family.updated`."""
        return self.unchecked(
            probabilities=updated_rows(self.probabilities, statistics["counts"], None)
        )

    def uninformed(self, table: Table, n_states: int) -> "Multinomial":
        """See `Family.uninformed`. If all steps have one total, that becomes `n_trials`."""
        totals = np.unique(self.read(self.coded(table)).floats(slice(None)).sum(axis=1))
        totals = totals[~np.isnan(totals)]
        n_trials = int(totals[0]) if self.n_trials is None and len(totals) == 1 else self.n_trials
        return Multinomial(np.full((n_states, table.n_columns), 1 / table.n_columns), n_trials)

    def features(self, data: Observations) -> Floats:
        """Each step's proportions, since its total says nothing of the state."""
        counts = data.floats(slice(None))
        return super().features(
            Observations(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
        )

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`."""
        from scipy import stats

        n_trials = (
            self._draw_arguments()[0] if X is None else X.sum(axis=1)[:, np.newaxis, np.newaxis]
        )
        return stats.binom(n_trials, self.probabilities)

    def expected(self) -> Floats:
        """See `Family.expected`; of one trial, if `n_trials` is not set."""
        return self.probabilities * (self.n_trials or 1)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"probabilities": "probabilities"}

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`."""
        return {"probabilities": slopes(statistics["counts"], self.probabilities)}

    def _draw_arguments(self) -> tuple[int, Floats]:
        if self.n_trials is None:
            raise ValueError("sampling needs n_trials to be set to one number, and so do forecasts")
        return self.n_trials, normalised(self.probabilities)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        n_trials, probabilities = self._draw_arguments()
        return generator.multinomial(n_trials, probabilities[states])

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        n_trials, probabilities = self._draw_arguments()
        return lambda state: stream.multinomial(n_trials, probabilities[state])

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        return {"probabilities": n_free(self.probabilities)}
