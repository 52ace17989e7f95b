"""Counts of events: independent Poisson features, or a multinomial over the features."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.family import UNVISITED, Density, Statistics, normalised, weight_seen
from fasthmm.emissions.moments import Moments
from fasthmm.kernels.densities.counts import LOG_ZERO, count_logs


class _Counts(Density):
    def __init__(self, rates: Floats, multinomial: bool) -> None:
        self.rates = rates
        self.n_states, self.n_features = rates.shape
        self.cost = 4 * self.n_features
        self._multinomial = multinomial
        self._log_rates = np.log(rates, out=np.full(rates.shape, LOG_ZERO), where=rates > 0)

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        count_logs(X, self._log_rates, self.rates, self._multinomial, gaps, table)

    def new_sums(self) -> Moments:
        return Moments(np.zeros(self.rates.shape), "none")

    def add_sums(self, sums: Moments, X: Floats, gaps: bool, posteriors: Floats) -> None:
        sums.add(X, gaps, posteriors)

    def signature(self) -> Floats:
        return np.sqrt(self.rates)


class Poisson(_Counts):
    """In state k, feature d is a Poisson count with the mean ``rates[k, d]``."""

    def __init__(self, rates: Floats) -> None:
        super().__init__(rates, multinomial=False)

    def named(self, sums: Moments) -> Statistics:
        """``obs`` (K, D) sums the counts and ``seen`` (K, D), or ``post`` (K,), their weights."""
        post = sums.weight.mean(axis=1)
        return {"obs": sums.weight * sums.shift, "seen": sums.weight, "post": post}

    def updated(self, statistics: Statistics, shape: Floats, rate: Floats) -> Floats:
        """The M-step's rates. As in hmmlearn, the gamma prior is weighed against all the steps."""
        seen = weight_seen(statistics["seen"], statistics["post"])
        visited = seen > UNVISITED
        means, n_steps = statistics["obs"] / np.where(visited, seen, 1.0), seen.sum(axis=0)
        total = np.where(visited, rate + n_steps, 1.0)
        return np.where(visited, (shape + n_steps * means) / total, self.rates)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        return np.asarray(generator.poisson(self.rates[states]))

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        return lambda state: stream.poisson(self.rates[state])


class Multinomial(_Counts):
    """In state k, each trial falls on feature d with the probability ``probabilities[k, d]``.

    `n_trials` matters only to sampling; a likelihood takes each step's own total.
    """

    def __init__(self, probabilities: Floats, n_trials: Any) -> None:
        super().__init__(probabilities, multinomial=True)
        self._n_trials = n_trials

    def named(self, sums: Moments) -> Statistics:
        """``obs`` (K, D): the trials that fall on each feature."""
        return {"obs": sums.weight * sums.shift}

    def updated(self, statistics: Statistics) -> Floats:
        """The M-step's probabilities."""
        return normalised(statistics["obs"], self.rates)

    def _draw_arguments(self) -> tuple[int, Floats]:
        totals = np.unique([] if self._n_trials is None else self._n_trials)
        if len(totals) != 1:
            raise ValueError("sampling needs n_trials to be set to one number")
        return int(totals[0]), normalised(self.rates, self.rates)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        n_trials, probabilities = self._draw_arguments()
        return generator.multinomial(n_trials, probabilities[states])

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        n_trials, probabilities = self._draw_arguments()
        return lambda state: stream.multinomial(n_trials, probabilities[state])
