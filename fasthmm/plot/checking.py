"""Draw what tells whether a model suits its data: residuals, and criteria by number of states."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import betaincinv, ndtri

from fasthmm.arrays import Floats, Ints
from fasthmm.fitting.selection import Selection
from fasthmm.model.queries import Queries
from fasthmm.model.residuals import pseudo_residuals
from fasthmm.plot.arguments import column_of, model_of
from fasthmm.plot.canvas import axes, colour, legend, name_axis
from fasthmm.plot.timeline import timeline

_BAND: dict[str, Any] = {"color": "0.88", "linewidth": 0, "zorder": 0}
_Z95 = float(ndtri(0.975))
_MOST_LAGS, _MOST_POINTS = 30, 2000


def residuals(
    model: Any,
    X: Any,
    ax: Axes | None = None,
    *,
    kind: Literal["qq", "acf", "time"] = "qq",
    column: Any = None,
    lengths: Any = None,
    groups: Any = None,
    states: Any = None,
    times: Any = None,
    random_state: Any = 0,
) -> Axes:
    """Draw the residuals of `HMM.residuals`, over a band that holds 95% if the model is right.

    Parameters
    ----------
    model : Fit, HMM or estimator
    X, lengths, groups, states, random_state
        As for `HMM.residuals`.
    ax : Axes, optional
    kind : {"qq", "acf", "time"}
        Against normal quantiles, to check the family; their autocorrelation within sequences, to
        check the dynamics; or step by step, to find outliers.
    column : str or int, optional
        The feature to draw, by name or place. By default the first.
    times : array-like of shape (n,), optional
        For "time", as for `states`.
    """
    if kind not in ("qq", "acf", "time"):
        raise ValueError(f"kind must be 'qq', 'acf' or 'time', not {kind!r}")
    model = model_of(model)
    table, shard = model._taken(X, lengths, groups, states)
    place, name = column_of(column, table.columns, table.n_columns)
    with table:
        filtered = Queries.filter_proba(model, shard)
    found = pseudo_residuals(model, shard, filtered, random_state)[:, place]
    if np.isnan(found).all():
        raise ValueError(f"{table.column_name(place)} has no values")
    what = f"residual of {name}" if table.columns or table.n_columns > 1 else "residual"
    ax = axes(ax, width=9.0 if kind == "time" else 5.0)
    if kind == "qq":
        _quantiles(ax, np.sort(found[~np.isnan(found)]))
    elif kind == "acf":
        _autocorrelations(ax, found, shard.bounds)
    else:
        ax.plot(timeline(ax, X, times, table)[0], found, ".", color=colour(0), markersize=4)
        ax.axhspan(-_Z95, _Z95, **_BAND)
    name_axis(ax.yaxis, f"{what}: ACF" if kind == "acf" else what)
    return ax


def _quantiles(ax: Axes, ordered: Floats) -> None:
    n = len(ordered)
    normal, ranks = ndtri((np.arange(n) + 0.5) / n), np.arange(n)
    if n > _MOST_POINTS:
        # Evenly along the axis, which keeps all of the tails.
        ranks = np.unique(normal.searchsorted(np.linspace(normal[0], normal[-1], _MOST_POINTS)))
    # The r-th smallest of n uniform values has a beta distribution.
    low, high = ndtri(betaincinv(ranks + 1, n - ranks, [[0.025], [0.975]]))
    ax.plot(normal[ranks], ordered[ranks], ".", color=colour(0), markersize=4)
    ax.fill_between(normal[ranks], low, high, **_BAND)
    ax.axline((0, 0), slope=1, color="0.1", linewidth=0.8)
    ax.set_xlabel("normal quantile")


def _autocorrelations(ax: Axes, found: Floats, bounds: Ints) -> None:
    lengths = np.diff(bounds)
    owners, centred = np.repeat(np.arange(len(lengths)), lengths), found - np.nanmean(found)
    lags = np.arange(1, min(_MOST_LAGS, lengths.max() // 2) + 1)
    if not len(lags) or not (variance := np.nanmean(centred**2)):
        raise ValueError("an autocorrelation needs a sequence of several steps that differ")
    means, limits = np.full((2, len(lags)), np.nan)
    for row, lag in enumerate(lags):
        products = (centred[lag:] * centred[:-lag])[owners[lag:] == owners[:-lag]]
        if len(products := products[~np.isnan(products)]):
            means[row], limits[row] = products.mean(), _Z95 / np.sqrt(len(products))
    ax.bar(lags, means / variance, 0.4, color=colour(0))
    limits = np.r_[limits, limits[-1]]
    ax.fill_between(np.r_[0, lags] + 0.5, -limits, limits, step="post", **_BAND)
    ax.axhline(0, color="0.1", linewidth=0.8)
    ax.set(xlabel="lag", xlim=(0.5, lags[-1] + 0.5))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def selection(selection: Selection, ax: Axes | None = None) -> Axes:
    """Draw BIC and AIC against the number of states, and ring the best.

    Parameters
    ----------
    selection : Selection
        From `fasthmm.select`.
    ax : Axes, optional
    """
    if not isinstance(selection, Selection):
        raise TypeError(f"selection must come from fasthmm.select, not {type(selection).__name__}")
    counts, bics, aics = np.array(
        sorted((f.model.n_states, f.bic, f.aic) for f in selection.fits)
    ).T
    ax, best = axes(ax, width=6.0), selection.best
    [bic] = ax.plot(counts, bics, "o-", color=colour(0), markersize=4)
    [aic] = ax.plot(counts, aics, "o--", color="0.6", markersize=3, linewidth=1)
    [ring] = ax.plot(best.model.n_states, best.bic, "o", color="0.1", ms=11, fillstyle="none")
    ax.set(xlabel="states", ylabel="criterion (lower is better)")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    legend(ax, [(bic, "BIC"), (aic, "AIC"), (ring, "best")])
    return ax
