"""What the Poisson and the multinomial share: counts, each times the logarithm of its rate."""

import functools

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.emissions.family import Compiled, Sums
from fasthmm.emissions.moments import Moments
from fasthmm.kernels.densities.counts import LOG_ZERO, count_logs


class Rates(Compiled):
    """A family of counts, whose first parameter (K, D) holds their rates."""

    discrete = True
    #: Whether each row's total is given, rather than drawn.
    _given_total: bool

    @functools.cached_property
    def _rates(self) -> tuple[Floats, Floats]:
        rates = self.__dict__[self._names[0]]
        return np.log(rates, out=np.full(rates.shape, LOG_ZERO), where=rates > 0), rates

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`."""
        count_logs(X, *self._rates, self._given_total, gaps, table)

    def new_sums(self) -> Moments:
        """See `Family.new_sums`."""
        return Moments(np.zeros((self.n_states, self.n_features)), "none")

    def added(self, sums: Moments, X: Floats, gaps: bool, posteriors: Floats) -> Moments:
        """See `Family.added`."""
        return sums.add(X, gaps, posteriors)

    def totals(self, sums: Moments) -> Sums:
        """``counts`` (K, D), and the weight of the steps at which each was ``seen`` (K, D)."""
        return Sums(counts=sums.weight * sums.shift, seen=sums.weight)

    def signature(self) -> Floats:
        """See `Family.signature`."""
        return np.sqrt(self._rates[1])
