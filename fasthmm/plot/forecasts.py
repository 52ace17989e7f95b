"""Draw a forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator

from fasthmm.arrays import Array, Floats
from fasthmm.emissions import Categorical
from fasthmm.emissions.columns import Columns, block_at
from fasthmm.inference import checks
from fasthmm.model.forecast import Forecast
from fasthmm.plot.arguments import column_of
from fasthmm.plot.canvas import axes, legend, name_axis, stack, state_legend
from fasthmm.plot.timeline import edges_of, timeline

# None of the first states has this colour, so that a fan can follow their shading.
_INK = "indigo"


def forecast(
    forecast: Forecast,
    history: Any = None,
    ax: Axes | None = None,
    *,
    column: Any = None,
    levels: Sequence[float] = (0.5, 0.8, 0.95),
    times: Any = None,
) -> Axes:
    """Draw a forecast as a fan around its mean; for symbols, as each one's probability.

    Parameters
    ----------
    forecast : Forecast
        From `HMM.forecast`, for one sequence.
    history : array-like of shape (n, D) or (n,), Series or data frame, optional
        The steps that it follows, or the last of them.
    ax : Axes, optional
    column : str or int, optional
        The feature to draw, by name or place. By default the first.
    levels : sequence of float
        The probability that each band holds.
    times : array-like of shape (n,), optional
        Those of `history`, as for `states`. The forecast goes on at their mean spacing.
    """
    if not isinstance(forecast, Forecast):
        raise TypeError(
            f"forecast must be one sequence's result of HMM.forecast, not {type(forecast).__name__}"
        )
    held = np.sort(checks.parameter("levels", np.atleast_1d(levels), (None,)))[::-1]
    if not ((held > 0) & (held < 1)).all():
        raise ValueError(f"levels must be between 0 and 1, not {levels}")
    model, steps = forecast.model, len(forecast.states)
    family, columns = model.emissions, model.columns
    past = np.empty((0, family.n_features))
    if history is not None:
        table, shard = model._taken(history, None, None, None)
        with table:
            family.evidence(shard)  # its checks
        if len(shard.bounds) > 2:
            raise ValueError("history must be the one sequence that the forecast follows")
        past, columns = shard.data.floats(slice(None)), table.columns
    elif times is not None:
        raise ValueError("times are those of history; give both")
    place, name = column_of(column, columns, family.n_features)
    if isinstance(family, Columns):
        block = block_at(family, place)
        forecast = forecast[family.keys()[family.blocks.index(block)]]
        family, past, place = block.family, past[:, block.columns], place - block.columns.start
    ax, n_past = axes(ax), len(past)
    if n_past:
        places, edges = timeline(ax, history, times, table, steps)
        ax.axvline(edges[n_past], color="black", linewidth=0.6)
    else:
        edges = edges_of(ax, places := np.arange(1.0, steps + 1))
        ax.set_xlabel("steps ahead")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if isinstance(family, Categorical):
        codes = np.arange(family.probabilities.shape[1])
        stack(ax, edges, np.vstack([past == codes, forecast.mean]))
        state_legend(ax, codes.tolist(), family.named(codes).tolist())
        return ax
    ax.plot(places[:n_past], past[:, place], color="0.1", linewidth=0.8)
    _fan(ax, forecast, place, held, places[n_past:], edges[n_past:])
    name_axis(ax.yaxis, name)
    return ax


def _fan(
    ax: Axes, forecast: Forecast, column: int, levels: Floats, places: Array, edges: Array
) -> None:
    """Draw the bands, widest first, and the mean."""
    bounds = forecast.quantile(np.r_[1 - levels, 1 + levels] / 2)
    bounds = bounds.reshape(2, len(levels), len(places), -1)[..., column]
    lows, highs = np.concatenate([bounds, bounds[..., -1:]], axis=2)
    entries: list[Any] = []
    for rank, (level, low, high) in enumerate(zip(levels, lows, highs, strict=True)):
        tint = 1 - 0.5 * (rank + 1) / len(levels) * (1 - np.array(to_rgb(_INK)))
        band = ax.fill_between(edges, low, high, step="post", facecolor=tuple(tint), linewidth=0)
        entries.append((band, f"{100 * level:g}%"))
    means = forecast.mean.reshape(len(places), -1)[:, column]
    [line] = ax.plot(places, means, ".-", color=_INK, linewidth=1, markersize=3)
    legend(ax, [(line, "mean"), *entries[::-1]])
