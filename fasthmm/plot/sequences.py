"""Draw a sequence with its hidden states, and the course of a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from fasthmm.data.table import Table
from fasthmm.inference import checks
from fasthmm.plot.canvas import axes, colour, name_ticks, stack, state_legend
from fasthmm.plot.timeline import in_table_order, timeline

_SHADE = 0.35


def _joined(answer: Any, ndim: int) -> Any:
    """The answers for a list of sequences, one after another."""
    listed = isinstance(answer, list | tuple) and answer and np.ndim(answer[0]) == ndim
    return np.concatenate(answer) if listed else answer


def states(
    X: Any,
    path: Any,
    ax: Axes | None = None,
    *,
    groups: Any = None,
    times: Any = None,
    names: Sequence[object] | None = None,
) -> Axes:
    """Draw the data over a background shaded by state.

    Parameters
    ----------
    X : array-like of shape (n,) or (n, n_features), or a list of sequences
        Each feature is a line; missing values leave gaps. Sequences come one after another.
    path : array-like of shape (n,), or a list of those
        The state at each step; -1 is left unshaded.
    ax : Axes, optional
    groups : str or array-like of shape (n,), optional
        As for `HMM.score`.
    times : array-like of shape (n,), optional
        The steps' numbers or dates. By default the dates of a pandas index, or 0, 1, 2, ...
    names : sequence of shape (K,), optional
        What to call the states.
    """
    path = checks.integer_vector("path", _joined(path, 1))
    # With a state for each item, the items are rows and not sequences.
    rows = isinstance(X, list | tuple) and len(X) == len(path) > 0 and np.ndim(X[0]) == 1
    table = Table(np.ma.stack(X) if rows else X, groups=groups)
    if len(path) != len(table.values):
        raise ValueError(f"X has {len(table.values)} steps, but path has {len(path)}")
    ax, path = axes(ax), in_table_order(table, path)
    places, edges = timeline(ax, X, times, table)
    cuts = np.r_[0, np.flatnonzero(path[1:] != path[:-1]) + 1, len(path)]
    shown = [state for state in np.unique(path).tolist() if state >= 0]
    for state in shown:
        runs = np.flatnonzero(path[cuts[:-1]] == state)
        corners = np.empty((len(runs), 4, 2))
        corners[..., 0], corners[..., 1] = edges[cuts[runs[:, None] + [0, 0, 1, 1]]], [0, 1, 1, 0]
        shading = PolyCollection(list(corners), facecolor=colour(state), alpha=_SHADE, linewidth=0)
        shading.set_transform(ax.get_xaxis_transform())
        ax.add_collection(shading, autolim=False)
    symbols = table.symbols and table.distinct()
    features = (table.codes(symbols) if symbols else table.numbers()).T
    for feature, grey in zip(features, np.linspace(0.1, 0.6, len(features)), strict=True):
        ax.plot(places, feature, "." if symbols else "-", color=str(grey), linewidth=0.8)
    if symbols:
        name_ticks(ax.yaxis, symbols)
    state_legend(ax, shown, names, _SHADE)
    return ax


def posteriors(
    probabilities: Any,
    ax: Axes | None = None,
    *,
    groups: Any = None,
    times: Any = None,
    names: Sequence[object] | None = None,
) -> Axes:
    """Draw each state's probability over time, as stacked bands.

    Parameters
    ----------
    probabilities : array-like of shape (n, K), or a list of those
        As from `predict_proba` or `filter_proba`.
    ax, groups, times, names
        As for `states`; `groups` is an array.
    """
    values = checks.parameter("probabilities", _joined(probabilities, 2), (None, None))
    listed = isinstance(probabilities, list | tuple) and np.ndim(probabilities[0]) == 2
    ax, table = axes(ax), Table(probabilities if listed else values, groups=groups)
    stack(ax, timeline(ax, probabilities, times, table)[1], table.values)
    state_legend(ax, range(values.shape[1]), names)
    return ax


def convergence(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the log-likelihood of each EM iteration, and say why the fit stopped.

    Parameters
    ----------
    model : BaseHMM or ConvergenceMonitor
        A fitted model, or its `monitor_`.
    ax : Axes, optional
    """
    monitor = getattr(model, "monitor_", model)
    if not hasattr(monitor, "history"):
        raise TypeError(
            "convergence draws an estimator's iterations; a Fit has many runs, which its summary() "
            "describes"
        )
    if not monitor.history:
        raise ValueError("there are no EM iterations to draw; call fit first")
    ax = axes(ax, width=6.0)
    ax.plot(np.arange(len(monitor.history)) + 1, list(monitor.history), marker="o", markersize=3)
    titles = {"tol": "Converged", "n_iter": "Reached n_iter", "interrupted": "Interrupted"}
    reason = titles.get(getattr(monitor, "stop_reason", ""), "Stopped")
    title = f"{reason} at iteration {len(monitor.history)}"
    ax.set(xlabel="EM iteration", ylabel="log-likelihood", title=title)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax
