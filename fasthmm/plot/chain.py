"""Draw a Markov chain's transition graph."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path as Curve
from scipy import sparse

from fasthmm.markov import MarkovChain
from fasthmm.plot.labels import distinct_labels, save_figure
from fasthmm.storage.atomic import StrPath

MAX_STATES = 300
MAX_ARROWS = 400

_MAX_LABELLED_ARROWS = 40
_MAX_NAME = 30
_LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.85}


def transition_graph(chain: MarkovChain, ax: Axes | None = None) -> Axes:
    """Draw the states on a circle, with an arrow for each transition, wider when it is likelier.

    Each recurrent class has a colour, and transient states are white. Past 400 transitions the
    likeliest are drawn, and the title says so.

    Parameters
    ----------
    chain : MarkovChain
        A chain of at most 300 states.
    ax : Axes, optional
        Where to draw; by default a new pyplot figure.
    """
    n = chain.n_states
    if n > MAX_STATES:
        raise ValueError(f"a graph of {n:,} states is unreadable; the limit is {MAX_STATES}")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_size(n)).add_subplot()
    # Points are complex numbers, clockwise from the left.
    places = -np.exp(-2j * np.pi * np.arange(n) / n)
    radius = min(0.2, 1.9 / n)
    _draw_states(ax, chain, places, radius)

    edges = sparse.coo_array(chain.transmat)
    for edge in np.argsort(edges.data, kind="stable")[-MAX_ARROWS:]:
        tail, head = places[edges.row[edge]], places[edges.col[edge]]
        _draw_arrow(ax, tail, head, radius, edges.data[edge], edges.nnz <= _MAX_LABELLED_ARROWS)
    if edges.nnz > MAX_ARROWS:
        # In the corner, clear of the names that radiate from the circle.
        ax.set_title(f"The {MAX_ARROWS} likeliest of {edges.nnz:,} transitions", loc="left")
    reach = 1.25 + 2 * radius
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    return ax


def save_transition_graph(chain: MarkovChain, path: StrPath) -> None:
    """Write `transition_graph` atomically, in the format that the file's suffix names."""
    figure = Figure(figsize=_size(chain.n_states))
    transition_graph(chain, figure.add_subplot())
    save_figure(figure, path)


def _size(n_states: int) -> tuple[float, float]:
    inches = min(18, 6 + n_states / 8)
    return inches, inches


def _draw_states(ax: Axes, chain: MarkovChain, places: Any, radius: float) -> None:
    palette = colormaps["Pastel1"]
    colours = {
        state: palette((label + 1) % 8)
        for label, members in enumerate(chain.recurrent_classes)
        for state in members
    }
    names = distinct_labels(map(str, chain.states), _MAX_NAME)
    inside = max(map(len, names)) <= 50 * radius
    for state, name, place in zip(chain.states, names, places, strict=True):
        face = colours.get(state, "white")
        ax.add_patch(Circle(_xy(place), radius, facecolor=face, edgecolor="0.2", zorder=3))
        style: dict[str, Any] = {"ha": "center"}
        if not inside and chain.n_states > 12:
            place = place * (1.03 + 2.6 * radius)
            angle = np.angle(place if place.real > 0 else -place, deg=True)
            side = "left" if place.real > 0 else "right"
            style = {"ha": side, "rotation": angle, "rotation_mode": "anchor", "fontsize": 8}
        ax.text(*_xy(place), name, va="center", zorder=5, parse_math=False, usetex=False, **style)


def _draw_arrow(
    ax: Axes, tail: complex, head: complex, radius: float, probability: float, labelled: bool
) -> None:
    if tail == head:
        rim = radius * tail * np.exp([0.5j, -0.5j])
        points = tail + np.array([rim[0], 3.2 * rim[0], 3.2 * rim[1], rim[1]])
        label_place = tail * (1 + 2.35 * radius)
    else:
        # Bending to one side keeps the two directions of a pair apart.
        bend = (tail + head) / 2 + 0.18j * (head - tail)
        first, last = (end + radius * (bend - end) / abs(bend - end) for end in (tail, head))
        points = np.array([first, bend, last])
        label_place = 0.36 * first + 0.48 * bend + 0.16 * last
    codes = [Curve.MOVETO] + [Curve.CURVE4 if tail == head else Curve.CURVE3] * (len(points) - 1)
    arrow = FancyArrowPatch(
        path=Curve([_xy(point) for point in points], codes),
        arrowstyle="-|>",
        mutation_scale=6 + 45 * radius,
        linewidth=0.5 + 2 * probability,
        color=str(round(0.65 * (1 - probability) ** 2, 2)),
    )
    ax.add_patch(arrow)
    if labelled:
        text = f"{probability:.3g}"
        ax.text(*_xy(label_place), text, ha="center", va="center", fontsize=9, bbox=_LABEL_BOX)


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag
