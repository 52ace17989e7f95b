"""What the plots of models share: new axes, the states' colours, legends and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Patch

from fasthmm.arrays import Array
from fasthmm.plot.labels import distinct_labels, label

_MAX_LEGEND = 20
#: The most symbols that an axis names.
MAX_TICKS = 40


def axes(ax: Axes | None, width: float = 9.0) -> Axes:
    """`ax`, or those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, 3.5), layout="constrained").add_subplot()


def colour(state: int) -> Any:
    """The ten strong colours first, then their pale partners."""
    return colormaps["tab20"](2 * state % 20 + state // 10 % 2)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Put a legend beside the axes."""
    handles = [handle for handle, _ in entries]
    box = ax.legend(handles, ["state"] * len(entries), loc="upper left", bbox_to_anchor=(1, 1))
    # Set afterwards, so that a name is never read as mathematics or hidden for its underscore.
    for text, (_, name) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label(name, 60), parse_math=False)


def state_legend(
    ax: Axes,
    shown: Sequence[int],
    names: Sequence[object] | None,
    alpha: float = 1.0,
    others: Sequence[tuple[Artist, str]] = (),
) -> None:
    """A legend of the states that are `shown`, unless they are too many, and of `others`."""
    if names is not None and len(names) <= max(shown, default=-1):
        raise ValueError(f"names has {len(names)} entries, but there is a state {max(shown)}")
    entries = [
        (Patch(facecolor=colour(k), alpha=alpha), f"state {k}" if names is None else str(names[k]))
        for k in (shown if len(shown) <= _MAX_LEGEND else ())
    ]
    if entries or others:
        legend(ax, [*entries, *others])


def name_axis(axis: Axis, name: object) -> None:
    """Label an axis with a user's text."""
    axis.set_label_text(label(str(name), 60), parse_math=False)


def name_ticks(axis: Axis, symbols: Sequence[object]) -> None:
    """Put symbol v at the place v, unless they are too many to read."""
    if len(symbols) <= MAX_TICKS:
        axis.set_ticks(
            range(len(symbols)), distinct_labels(map(str, symbols), 16), parse_math=False
        )


def stack(ax: Axes, edges: Array, probabilities: Array) -> None:
    """Draw `probabilities` (n, m) as bands between the `edges` (n + 1,)."""
    bands = np.vstack([probabilities, probabilities[-1:]]).T
    ax.stackplot(edges, bands, colors=[*map(colour, range(len(bands)))], step="post", linewidth=0)
    ax.set(ylim=(0, 1), ylabel="probability")
