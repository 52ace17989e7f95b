"""The estimators, under hmmlearn's names."""

from fasthmm.base import BaseHMM as BaseHMM
from fasthmm.emissions.covariances import COVARIANCE_TYPES as COVARIANCE_TYPES
from fasthmm.hmm.categorical import CategoricalHMM
from fasthmm.hmm.gaussian import GaussianHMM
from fasthmm.hmm.gmm import GMMHMM
from fasthmm.hmm.multinomial import MultinomialHMM
from fasthmm.hmm.poisson import PoissonHMM

__all__ = ["GMMHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]
