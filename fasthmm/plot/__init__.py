"""Plots, on matplotlib. It needs the ``plot`` extra.

Each function draws on the `ax` that it is given, or on a new figure, and returns the axes.
"""

from fasthmm.plot.chain import transition_graph
from fasthmm.plot.sequences import convergence, posteriors, states
from fasthmm.plot.tagging import confusion_matrix, smoothing_sweep, trellis

__all__ = [
    "confusion_matrix",
    "convergence",
    "posteriors",
    "smoothing_sweep",
    "states",
    "transition_graph",
    "trellis",
]
