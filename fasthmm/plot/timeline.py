"""Steps on the x axis, as numbers or dates."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateFormatter, ConciseDateFormatter

from fasthmm.arrays import Array
from fasthmm.data.table import Table

_MAX_DIVIDERS = 100


def timeline(ax: Axes, data: Any, times: Any, table: Table, ahead: int = 0) -> tuple[Array, Array]:
    """Place the table's n steps, and `ahead` more at their mean spacing, and divide its sequences.

    Returns the places (n + ahead,), and the edges (n + ahead + 1,) between them.
    """
    n_steps = len(table.values)
    ends = np.cumsum([n_steps] if table.lengths is None else table.lengths)[:-1]
    ends = ends[(ends > 0) & (ends < n_steps)]
    dated = getattr(getattr(data, "index", None), "inferred_type", "") == "datetime64"
    if times is None and dated and not len(ends):
        times = data.index
    if times is None:
        times = table.restored(np.arange(n_steps))
        ax.set_xlabel("step")
    if len(times) != n_steps or not n_steps:
        raise ValueError(f"there are {n_steps} steps and {len(times)} times; need one for each")
    if hasattr(times, "to_timestamp"):
        times = times.to_timestamp()
    ax.xaxis.update_units(np.asarray(times))
    if isinstance(ax.xaxis.get_major_formatter(), AutoDateFormatter):
        # Whole dates run into one another.
        locator: Any = ax.xaxis.get_major_locator()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, locator.tz))
    places = in_table_order(table, np.asarray(ax.convert_xunits(np.asarray(times)), np.float64))
    if (np.diff(places)[ends - 1] < 0).any():
        raise ValueError("the sequences' times overlap; draw each alone, or leave out times")
    spacing = np.diff(places).mean() if n_steps > 1 else 1.0
    places = np.r_[places, places[-1] + spacing * np.arange(1, ahead + 1)]
    edges = edges_of(ax, places)
    for end in ends.tolist() if len(ends) <= _MAX_DIVIDERS else ():
        ax.axvline(edges[end], color="black", linewidth=0.6, linestyle=":")
    return places, edges


def edges_of(ax: Axes, places: Array) -> Array:
    """The edges (n + 1,) between the `places` (n,), to which the x axis is limited."""
    gaps = np.diff(places) if len(places) > 1 else np.ones(1)
    edges: Array = np.r_[
        places[0] - gaps[0] / 2, (places[:-1] + places[1:]) / 2, places[-1] + gaps[-1] / 2
    ]
    ax.set_xlim(edges[0], edges[-1])
    return edges


def in_table_order(table: Table, rows: Array) -> Array:
    """The user's rows, with each group's together."""
    return rows[np.argsort(table.restored(np.arange(len(rows))), kind="stable")]
