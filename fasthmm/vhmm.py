"""The variational estimators, under hmmlearn's names."""

from fasthmm.base import VariationalBaseHMM as VariationalBaseHMM
from fasthmm.emissions.covariances import COVARIANCE_TYPES as COVARIANCE_TYPES
from fasthmm.hmm.variational_categorical import VariationalCategoricalHMM
from fasthmm.hmm.variational_gaussian import VariationalGaussianHMM

__all__ = ["VariationalCategoricalHMM", "VariationalGaussianHMM"]
