"""Draw a sequence with its hidden states, and the course of a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from fasthmm.arrays import Array
from fasthmm.inference import checks

_MAX_LEGEND = 20
_SHADE = 0.35


def _axes(ax: Axes | None, width: float = 9.0) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, 3.5), layout="constrained").add_subplot()


def _colour(state: int) -> Any:
    # The ten strong colours first, then their pale partners.
    return colormaps["tab20"](2 * state % 20 + state // 10 % 2)


def _legend(ax: Axes, shown: Sequence[int], names: Sequence[object] | None, alpha: float) -> None:
    if names is not None and len(names) <= max(shown, default=-1):
        raise ValueError(f"names has {len(names)} entries, but there is a state {max(shown)}")
    if 0 < len(shown) <= _MAX_LEGEND:
        handles = [Patch(facecolor=_colour(state), alpha=alpha) for state in shown]
        legend = ax.legend(handles, ["state"] * len(shown), loc="upper left", bbox_to_anchor=(1, 1))
        # Set afterwards, so that a name is never read as mathematics or hidden for its underscore.
        for text, state in zip(legend.get_texts(), shown, strict=True):
            text.set(
                text=f"state {state}" if names is None else str(names[state]), parse_math=False
            )


def _times(ax: Axes, data: Any, times: Any) -> tuple[Array, Array]:
    """The steps' places on the x axis (n,), and the edges (n + 1,) between them."""
    if times is None and getattr(getattr(data, "index", None), "inferred_type", "") == "datetime64":
        times = data.index
    if times is None:
        times = np.arange(len(data))
        ax.set_xlabel("step")
    if len(times) != len(data) or not len(data):
        raise ValueError(f"there are {len(data)} steps and {len(times)} times; need one for each")
    if hasattr(times, "to_timestamp"):
        times = times.to_timestamp()
    ax.xaxis.update_units(np.asarray(times))
    places = np.asarray(ax.convert_xunits(np.asarray(times)), np.float64)
    gaps = np.diff(places) if len(places) > 1 else np.ones(1)
    edges = np.r_[
        places[0] - gaps[0] / 2, (places[:-1] + places[1:]) / 2, places[-1] + gaps[-1] / 2
    ]
    ax.set_xlim(edges[0], edges[-1])
    return places, edges


def states(
    X: Any,
    path: Any,
    ax: Axes | None = None,
    *,
    times: Any = None,
    names: Sequence[object] | None = None,
) -> Axes:
    """Draw the data over a background shaded by state.

    Parameters
    ----------
    X : array-like of shape (n,) or (n, n_features)
        Each feature is a line; masked values leave gaps.
    path : array-like of shape (n,)
        The state at each step; -1 is left unshaded.
    ax : Axes, optional
    times : array-like of shape (n,), optional
        The steps' numbers or dates. By default the dates of a pandas index, or 0, 1, 2, ...
    names : sequence of shape (K,), optional
        What to call the states.
    """
    path = checks.integer_vector("path", path)
    if len(path) != len(X):
        raise ValueError(f"X has {len(X)} steps, but path has {len(path)}")
    ax = _axes(ax)
    places, edges = _times(ax, X, times)
    cuts = np.r_[0, np.flatnonzero(path[1:] != path[:-1]) + 1, len(path)]
    shown = [state for state in np.unique(path).tolist() if state >= 0]
    for state in shown:
        runs = np.flatnonzero(path[cuts[:-1]] == state)
        corners = np.empty((len(runs), 4, 2))
        corners[..., 0], corners[..., 1] = edges[cuts[runs[:, None] + [0, 0, 1, 1]]], [0, 1, 1, 0]
        shading = PolyCollection(list(corners), facecolor=_colour(state), alpha=_SHADE, linewidth=0)
        shading.set_transform(ax.get_xaxis_transform())
        ax.add_collection(shading, autolim=False)
    features = np.ma.asarray(X).reshape(len(path), -1).T
    for feature, grey in zip(features, np.linspace(0.1, 0.6, len(features)), strict=True):
        ax.plot(places, feature, color=str(grey), linewidth=0.8)
    _legend(ax, shown, names, _SHADE)
    return ax


def posteriors(
    probabilities: Any,
    ax: Axes | None = None,
    *,
    times: Any = None,
    names: Sequence[object] | None = None,
) -> Axes:
    """Draw each state's probability over time, as stacked bands.

    Parameters
    ----------
    probabilities : array-like of shape (n, K)
        As from `predict_proba` or `filter_proba`.
    ax, times, names
        As for `states`.
    """
    values = checks.parameter("probabilities", probabilities, (None, None))
    ax = _axes(ax)
    _, edges = _times(ax, probabilities, times)
    shown = range(values.shape[1])
    bands = np.vstack([values, values[-1:]]).T
    ax.stackplot(edges, bands, colors=[_colour(state) for state in shown], step="post", linewidth=0)
    ax.set(ylim=(0, 1), ylabel="probability")
    _legend(ax, shown, names, 1.0)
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
    if not monitor.history:
        raise ValueError("there are no EM iterations to draw; call fit first")
    ax = _axes(ax, width=6.0)
    ax.plot(np.arange(len(monitor.history)) + 1, list(monitor.history), marker="o", markersize=3)
    titles = {"tol": "Converged", "n_iter": "Reached n_iter", "interrupted": "Interrupted"}
    reason = titles.get(getattr(monitor, "stop_reason", ""), "Stopped")
    title = f"{reason} at iteration {len(monitor.history)}"
    ax.set(xlabel="EM iteration", ylabel="log-likelihood", title=title)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax
