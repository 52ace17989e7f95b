"""What the families share whose log-density is linear in two functions of the value."""

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.emissions.univariate import Univariate


class ExponentialFamily(Univariate):
    """A family whose `loops` are `linear_loops` of those two functions, which are its terms."""

    def coefficients(self, *parameters: Floats) -> list[Floats]:
        """Those of the two terms and of 1, under `parameters` in the order of `ranges`."""
        raise NotImplementedError

    def constants(self) -> list[Floats]:
        """See `Univariate.constants`."""
        return self.coefficients(*self.arrays().values())

    def expected_logs(self, averages: Floats, *parameters: Floats) -> Floats:
        """See `Univariate.expected_logs`."""
        first, second, constant = self.coefficients(*parameters)
        return np.asarray(first * averages[0] + second * averages[1] + constant)
