"""The base classes of the estimators, for emission models of your own."""

from fasthmm.hooks.base import BaseHMM
from fasthmm.hooks.emissions import HookedEmissions
from fasthmm.hooks.variational import VariationalBaseHMM
from fasthmm.model.queries import DECODER_ALGORITHMS
from fasthmm.training.monitor import ConvergenceMonitor

__all__ = [
    "DECODER_ALGORITHMS",
    "BaseHMM",
    "ConvergenceMonitor",
    "HookedEmissions",
    "VariationalBaseHMM",
]
