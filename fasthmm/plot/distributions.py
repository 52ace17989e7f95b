"""Draw each state's distribution over the data's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fasthmm.arrays import Floats
from fasthmm.emissions import Categorical, Family, Mixture, Multinomial, ZeroInflated
from fasthmm.emissions.columns import block_at
from fasthmm.emissions.marginals import by_state
from fasthmm.model.queries import Queries
from fasthmm.plot.arguments import column_of, model_of
from fasthmm.plot.canvas import MAX_TICKS, axes, colour, name_axis, name_ticks, state_legend

_GREY = "0.85"
_MOST_BINS, _MOST_TOTALS, _CURVE_POINTS = 80, 200, 300
# The top of the axis beside a spike, in heights of the histogram.
_TALLEST = 1.5


def densities(
    model: Any,
    X: Any,
    ax: Axes | None = None,
    *,
    column: Any = None,
    lengths: Any = None,
    groups: Any = None,
    states: Any = None,
    names: Sequence[object] | None = None,
) -> Axes:
    """Draw each state's density, weighted by its share of the steps, over the data's histogram.

    If the model is right, their sum follows the histogram. Of many symbols, the 40 commonest show.

    Parameters
    ----------
    model : Fit, HMM or estimator
    X, lengths, groups, states
        The data, as for `HMM.score`.
    ax : Axes, optional
    column : str or int, optional
        The feature to draw, by name or place. By default the first.
    names : sequence of shape (K,), optional
        What to call the states.
    """
    model = model_of(model)
    table, shard = model._taken(X, lengths, groups, states)
    with table:
        posteriors = Queries.score_samples(model, shard)[1]
    place, name = column_of(column, table.columns, table.n_columns)
    rows = shard.data.floats(slice(None))
    if not (seen := ~np.isnan(rows[:, place])).any():
        raise ValueError(f"{table.column_name(place)} has no values")
    block, weights = block_at(model.emissions, place), posteriors[seen] / seen.sum()
    family, rows, place = block.family, block.rows(rows[seen]), place - block.columns.start
    ax = axes(ax, width=7.0)
    if isinstance(family, Categorical):
        others = _symbols(ax, family, rows[:, 0], weights.sum(axis=0))
    else:
        others = _numbers(ax, family, rows, place, weights)
    name_axis(ax.xaxis, name)
    ax.set(ylabel="probability" if family.discrete else "density", ylim=(0, None))
    state_legend(ax, range(model.n_states), names, others=others)
    return ax


def _symbols(
    ax: Axes, family: Categorical, codes: Floats, shares: Floats
) -> list[tuple[Artist, str]]:
    found = np.bincount(codes.astype(np.int64), minlength=family.probabilities.shape[1])
    shown = np.sort(np.argsort(-found, kind="stable")[:MAX_TICKS])
    places, below = np.arange(len(shown)), np.zeros(len(shown))
    bars = ax.bar(places, found[shown] / len(codes), 0.85, color=_GREY)
    for state, heights in enumerate(shares[:, np.newaxis] * family.probabilities[:, shown]):
        ax.bar(places, heights, 0.4, below, color=colour(state))
        below = below + heights
    name_ticks(ax.xaxis, family.named(shown).tolist())
    ax.tick_params("x", labelrotation=90 * (len(shown) > 6))
    ax.set_ylim(0, 1.05 * max(below.max(), found.max() / len(codes)))
    return [(bars[0], "data")]


def _numbers(
    ax: Axes, family: Family, rows: Floats, column: int, weights: Floats
) -> list[tuple[Artist, str]]:
    values, label = rows[:, column], "data"
    if isinstance(family, ZeroInflated) and not family.discrete and values.any():
        # The zeros have no density.
        values, label = values[values != 0], f"data, but for {np.mean(values == 0):.0%} zeros"
    low, high = values.min(), values.max()
    if family.discrete:
        # Every bin holds equally many whole numbers.
        width = np.ceil((high - low + 1) / _MOST_BINS)
        edges = low - 0.5 + width * np.arange((high - low) // width + 2)
        grid = edges[1:] - width / 2
        curves = (
            np.diff(_weighted(family, "cdf", edges - 0.5, rows, column, weights), axis=0) / width
        )
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        edges = np.histogram_bin_edges(values, int(np.clip(len(values) ** 0.5, 10, _MOST_BINS)))
        # The quantiles put points on a state that is narrow beside the whole range.
        steps = np.linspace(0, 1, _CURVE_POINTS)
        grid = np.union1d(edges[0] + steps * np.ptp(edges), np.quantile(values, steps))
        curves = _weighted(family, "pdf", grid, rows, column, weights)
    heights = np.histogram(values, edges)[0] / np.diff(edges) / len(rows)
    bars = ax.stairs(heights, edges, fill=True, color=_GREY)
    for state, curve in enumerate(curves.T):
        ax.plot(grid, curve, ".-" if family.discrete else "-", color=colour(state), markersize=4)
    whole = curves.sum(axis=1)
    [total] = ax.plot(grid, whole, "--", color="0.1", linewidth=1)
    # A density may be unbounded at an end, as a gamma's with a shape under 1 is at 0.
    if max(whole[0], whole[-1]) > _TALLEST * heights.max():
        ax.set_ylim(top=_TALLEST * heights.max())
    return [(total, "all states"), (bars, label)]


def _weighted(
    family: Family, method: str, grid: Floats, rows: Floats, column: int, weights: Floats
) -> Floats:
    """Each state's "pdf" or "cdf" on the `grid`, summed over the rows' `weights`: (m, K)."""
    parts: list[Any] = [np.arange(len(rows))]
    if isinstance(family.components[0] if isinstance(family, Mixture) else family, Multinomial):
        # A row's distribution depends on its total. Of many totals, close ones count as one.
        totals = rows.sum(axis=1)
        order = np.argsort(totals)
        cuts = np.flatnonzero(np.diff(totals[order])) + 1
        parts = np.split(order, cuts[:: len(cuts) // _MOST_TOTALS + 1])
    elif family.n_inputs:
        # A row's distribution depends on its inputs. Of many rows, close ones count as one.
        order = np.argsort(family.marginals(np.nan_to_num(rows)).mean()[..., column].mean(axis=1))
        parts = np.array_split(order, min(len(rows), _MOST_TOTALS))
    points = np.repeat(grid[:, np.newaxis], family.n_features, axis=1)
    curves = np.zeros((len(grid), family.n_states))
    for part in parts:
        marginals = family.marginals(np.nan_to_num(rows[part[[len(part) // 2]]]))
        curves += by_state(marginals, method, points)[..., column] * weights[part].sum(axis=0)
    return curves
