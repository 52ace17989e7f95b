"""Plots, on matplotlib. It needs the ``plot`` extra.

Each function draws on the `ax` that it is given, or on a new figure, and returns the axes.
"""

from fasthmm.plot.chain import transition_graph
from fasthmm.plot.checking import residuals, selection
from fasthmm.plot.covariates import stationary_probabilities, transition_probabilities
from fasthmm.plot.distributions import densities
from fasthmm.plot.forecasts import forecast
from fasthmm.plot.sequences import convergence, posteriors, states
from fasthmm.plot.tagging import confusion_matrix, smoothing_sweep, trellis

__all__ = [
    "confusion_matrix",
    "convergence",
    "densities",
    "forecast",
    "posteriors",
    "residuals",
    "selection",
    "smoothing_sweep",
    "states",
    "stationary_probabilities",
    "transition_graph",
    "transition_probabilities",
    "trellis",
]
