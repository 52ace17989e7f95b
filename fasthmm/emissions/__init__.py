"""What the states emit: one family of distributions a file."""

from fasthmm.emissions.bernoulli import Bernoulli
from fasthmm.emissions.beta import Beta
from fasthmm.emissions.categorical import Categorical
from fasthmm.emissions.columns import Columns
from fasthmm.emissions.family import Family
from fasthmm.emissions.gamma import Gamma
from fasthmm.emissions.gaussian import Gaussian
from fasthmm.emissions.gaussian_mixture import GaussianMixture
from fasthmm.emissions.log_normal import LogNormal
from fasthmm.emissions.mixture import Mixture
from fasthmm.emissions.multinomial import Multinomial
from fasthmm.emissions.negative_binomial import NegativeBinomial
from fasthmm.emissions.poisson import Poisson
from fasthmm.emissions.regression import Regression
from fasthmm.emissions.student_t import StudentT
from fasthmm.emissions.univariate import Univariate
from fasthmm.emissions.von_mises import VonMises
from fasthmm.emissions.zero_inflated import ZeroInflated

__all__ = [
    "Bernoulli",
    "Beta",
    "Categorical",
    "Columns",
    "Family",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "LogNormal",
    "Mixture",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Regression",
    "StudentT",
    "Univariate",
    "VonMises",
    "ZeroInflated",
]
