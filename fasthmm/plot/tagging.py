"""Draw a tagger's confusion matrix, a smoothing sweep and a sentence's trellis."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fasthmm.plot.labels import distinct_labels, label, save_figure
from fasthmm.storage.atomic import StrPath
from fasthmm.tagging.jobs.evaluation import Evaluation
from fasthmm.tagging.jobs.sweeps import Sweep
from fasthmm.tagging.models.trellis import Trellis

Subject = TypeVar("Subject")

MAX_TAGS = 40
MAX_WORDS = 100

_MAX_LABEL = 40
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # PRP$ is a tag, not a formula
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}
_CELLS_A_WORD = 6


def confusion_matrix(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Draw how often each gold tag got each tag, for the 40 commonest; shades are by row."""
    tags = list(evaluation.per_tag)[:MAX_TAGS]
    counts = np.diag([evaluation.per_tag[tag].correct for tag in tags])
    for gold, predicted, errors, _ in evaluation.confusions:
        if gold in tags and predicted in tags:
            counts[tags.index(gold), tags.index(predicted)] = errors
    totals = np.array([max(evaluation.per_tag[tag].gold, 1) for tag in tags])
    shades = np.sqrt(counts / totals[:, None])

    side = 2 + 0.42 * len(tags)
    ax = _axes(ax, side, side)
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*counts.nonzero(), strict=True):
        colour = "white" if shades[row, column] > 0.6 else "black"
        ax.text(column, row, str(counts[row, column]), color=colour, fontsize=7, **_CENTRED)
    ax.set_xticks(range(len(tags)), distinct_labels(tags, _MAX_LABEL), rotation=90, **_AS_TEXT)
    ax.set_yticks(range(len(tags)), distinct_labels(tags, _MAX_LABEL), **_AS_TEXT)
    title = f"{evaluation.accuracy:.2%} of {evaluation.tokens:,} tokens are right"
    if len(tags) < len(evaluation.per_tag):
        title += f"; the {len(tags)} commonest of {len(evaluation.per_tag):,} tags"
    ax.set(xlabel="predicted", ylabel="gold", title=title)
    return ax


def smoothing_sweep(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """Draw accuracy against a smoothing value, for all, known and unknown words."""
    values = sorted(sweep.results)
    curves = np.array([sweep.results[value].accuracies for value in values], float).T
    ax = _axes(ax, 6, 4)
    for name, curve in zip(["all words", "known", "unknown"], curves, strict=True):
        ax.plot(values, curve, marker="o", label=name)
    ax.set(xscale="log", xlabel=sweep.name, ylabel="accuracy")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend()
    return ax


def trellis(trellis: Trellis, ax: Axes | None = None) -> Axes:
    """Draw each word's likeliest cells, with score, posterior and back-pointer.

    A cell's shade is its posterior, and the best path is red.
    """
    words, _, cells, path = trellis
    if len(words) > MAX_WORDS:
        raise ValueError(
            f"a trellis of {len(words):,} words is unreadable; the limit is {MAX_WORDS}"
        )
    columns = [
        sorted(column, key=lambda cell: (cell.tag != tag, -cell.posterior))[:_CELLS_A_WORD]
        for column, tag in zip(cells, path, strict=True)
    ]
    rows = list(dict.fromkeys(cell.tag for column in columns for cell in column))
    ax = _axes(ax, 1.5 + 1.15 * len(words), min(1.2 + 0.5 * len(rows), 60))
    for x, column in enumerate(columns):
        for cell in column:
            y, chosen = rows.index(cell.tag), cell.tag == path[x]
            if x and any(cell.previous == other.tag for other in columns[x - 1]):
                ax.plot([x - 0.75, x - 0.25], [rows.index(str(cell.previous)), y], "0.7", lw=1)
            if x and chosen:
                ax.plot([x - 0.75, x - 0.25], [rows.index(path[x - 1]), y], "C3", lw=2, zorder=3)
            box = {
                "boxstyle": "round",
                "facecolor": colormaps["Blues"](0.5 * cell.posterior),
                "edgecolor": "C3" if chosen else "0.6",
            }
            text = f"{cell.score:.1f}\np={cell.posterior:.2f}"
            ax.text(x, y, text, bbox=box, fontsize=8, zorder=4, **_CENTRED)
    ax.xaxis.tick_top()
    ax.set_xticks(range(len(words)), [label(word, _MAX_LABEL) for word in words], **_AS_TEXT)
    ax.set_yticks(range(len(rows)), distinct_labels(rows, _MAX_LABEL), **_AS_TEXT)
    ax.set(xlim=(-0.5, len(words) - 0.5), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel("best log score so far, and posterior")
    return ax


def save(draw: Callable[[Subject, Axes], Axes], subject: Subject, path: StrPath) -> None:
    """Write one of these plots atomically, in the format that the file's suffix names."""
    figure = Figure()
    figure.set_label(__name__)
    draw(subject, figure.add_subplot())
    save_figure(figure, path)


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return the axes to draw on. A figure is sized to its content unless it is the caller's."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    if isinstance(ax.figure, Figure) and ax.figure.get_label() == __name__:
        ax.figure.set_size_inches(width, height)
    return ax
