"""Families as a user would declare them, each in another way."""

import numpy as np
from scipy import stats

from fasthmm import emissions as em


class Weibull(em.Univariate):
    """A density and ranges, with `marginals` for forecasts and draws."""

    support = "positive"

    def __init__(self, shapes=None, scales=None):
        super().__init__(shapes=shapes, scales=scales)

    def ranges(self):
        return {"shapes": "positive", "scales": "positive"}

    def log_densities(self, x):
        z = x / self.scales
        return np.log(self.shapes / self.scales) + (self.shapes - 1) * np.log(z) - z**self.shapes

    def marginals(self, X):
        return stats.weibull_min(self.shapes, scale=self.scales)


class Binomial(em.Univariate):
    """SciPy's distribution, sufficient statistics and a setting."""

    support = "counts"

    def __init__(self, chances=None, n_trials=12):
        super().__init__(chances=chances, n_trials=n_trials)

    def ranges(self):
        return {"chances": "unit"}

    def marginals(self, X):
        return stats.binom(self.n_trials, self.chances)

    def terms(self, x):
        return [x / self.n_trials]

    def expected_logs(self, averages, chances):
        return self.n_trials * (
            averages[0] * np.log(chances) + (1 - averages[0]) * np.log1p(-chances)
        )


class Normal(em.Univariate):
    """Nothing but a density and ranges."""

    def __init__(self, means=None, deviations=None):
        super().__init__(means=means, deviations=deviations)

    def ranges(self):
        return {"means": "real", "deviations": "positive"}

    def log_densities(self, x):
        z = (x - self.means) / self.deviations
        return -0.5 * z**2 - np.log(self.deviations * np.sqrt(2 * np.pi))
