"""Independent angles."""

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.exponential_family import ExponentialFamily
from fasthmm.emissions.family import Range
from fasthmm.emissions.marginals import OnCircle
from fasthmm.emissions.supports import wrapped
from fasthmm.kernels.densities.special import cos_and_sin
from fasthmm.kernels.densities.univariate import linear_loops


def _resultant(concentrations: Floats) -> Floats:
    """The mean cosine of the angle from the mean."""
    from scipy.special import i0e, i1e

    return np.asarray(i1e(concentrations) / i0e(concentrations))


class VonMises(ExponentialFamily):
    """Each step emits D independent angles, in radians.

    Angles may run from -π to π or from 0 to 2π. Estimates, draws and forecasts do the former.

    Parameters
    ----------
    means, concentrations : array-like of shape (K, D), or (K,) for one column, optional
        A concentration of 0 makes all angles equally likely, and a large one is about 1 / variance.
    """

    means: Floats
    concentrations: Floats
    support = "angles"
    loops = linear_loops(cos_and_sin)

    def __init__(
        self, means: ArrayLike | None = None, concentrations: ArrayLike | None = None
    ) -> None:
        super().__init__(means=means, concentrations=concentrations)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"means": "angle", "concentrations": "rates"}

    def coefficients(self, *parameters: Floats) -> list[Floats]:
        """Those of cos x, of sin x and of 1 in the log-density."""
        from scipy.special import i0e

        means, concentrations = parameters
        constant = -concentrations - np.log(2 * np.pi * i0e(concentrations))
        return [concentrations * np.cos(means), concentrations * np.sin(means), constant]

    def solved(self, averages: Floats) -> dict[str, Floats]:
        """Newton's method finds the concentration whose resultant is the data's."""
        cos, sin = averages
        length = np.minimum(np.maximum(np.hypot(cos, sin), 1e-14), 1 - 1e-14)
        kappa = length * (2 - length**2) / (1 - length**2)
        for _ in range(3):
            found = _resultant(kappa)
            # Where the slope's own formula would cancel, its limit is as good.
            slope = np.where(kappa < 1e5, 1 - found * (found + 1 / kappa), 0.5 / kappa**2)
            kappa = kappa + (length - found) / slope
        return {"means": np.arctan2(sin, cos), "concentrations": kappa}

    def widths(self) -> Floats:
        """See `Univariate.widths`."""
        return (self.concentrations + 0.3) ** -0.5

    def marginals(self, X: Floats | None) -> OnCircle:
        """See `Family.marginals`."""
        from scipy import stats

        return OnCircle(stats.vonmises(self.concentrations, self.means))

    def expected(self) -> Floats:
        """The mean directions."""
        return wrapped(self.means)

    def first_moments(self) -> Array:
        """See `Family.first_moments`."""
        return np.asarray(_resultant(self.concentrations) * np.exp(1j * self.means))

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        return wrapped(generator.vonmises(self.means[states], self.concentrations[states]))
