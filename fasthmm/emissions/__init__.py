"""What the states emit: one family of distributions a file."""

from fasthmm.emissions.categorical import Categorical
from fasthmm.emissions.family import Family
from fasthmm.emissions.gaussian import Gaussian
from fasthmm.emissions.gaussian_mixture import GaussianMixture
from fasthmm.emissions.mixture import Mixture
from fasthmm.emissions.multinomial import Multinomial
from fasthmm.emissions.poisson import Poisson

__all__ = [
    "Categorical",
    "Family",
    "Gaussian",
    "GaussianMixture",
    "Mixture",
    "Multinomial",
    "Poisson",
]
