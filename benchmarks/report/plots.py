"""Plots of one run, and of the history of many."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from benchmarks import contenders as by
from benchmarks.cells import CELLS, GRID_STEPS, OPERATIONS, SHAPES, within
from benchmarks.jobs.corpora import TREEBANKS
from benchmarks.report.tables import speedup
from benchmarks.tracker.store import Results, Run

_STYLES = {
    by.OURS: {"color": "#d55e00", "marker": "o", "linewidth": 2.2},
    by.SCALING: {"color": "#0072b2", "marker": "s"},
    by.LOG: {"color": "#56b4e9", "marker": "^"},
    by.DYNAMAX: {"color": "#009e73", "marker": "D"},
}
_AXES = {"s": (1e3, "ms a call"), "B": (1e-6, "MB"), "%": (1, "%")}
_HISTORY_COLUMNS = 5
_METHODS = [f"{operation}/{shape}" for shape, operation in product(SHAPES, OPERATIONS)]


def _panels(
    titles: Sequence[str], n_columns: int, labels: tuple[str, str], **sharing: bool
) -> tuple[Figure, dict[str, Axes]]:
    n_rows = math.ceil(len(titles) / n_columns)
    figure = Figure(figsize=(3.4 * n_columns, 2.5 * n_rows + 0.9), layout="constrained")
    grid = figure.subplots(n_rows, n_columns, squeeze=False, **sharing)
    axes = dict(zip(titles, grid.flat, strict=False))
    for ax in set(figure.axes) - set(axes.values()):
        ax.remove()
    for title, ax in axes.items():
        ax.set_title(title, fontsize="medium")
    figure.supxlabel(labels[0], fontsize="medium")
    figure.supylabel(labels[1], fontsize="medium")
    return figure, axes


def save(figure: Figure, path: Path) -> Path:
    """Write a figure, with one legend for all of its panels."""
    handles = {}
    for ax in figure.axes:
        handles |= {label: h for h, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    if handles:
        figure.legend(handles.values(), handles, loc="outside upper center", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
    return path


def _sweep(results: Results, titles: Sequence[str], size: str, label: str) -> Figure:
    figure, axes = _panels(titles, 3, (label, "nanoseconds a step"), sharex=True, sharey=True)
    for (title, ax), (who, style) in product(axes.items(), _STYLES.items()):
        points = sorted(
            (getattr(CELLS[name].job.args[1], size), 1e9 * row[who.name].cost)
            for name, row in within(results, [f"*/{title}"]).items()
            if who.name in row
        )
        if points:
            ax.loglog(*zip(*points, strict=True), label=who.name, markersize=4, **style)
        ax.grid(alpha=0.3)
    return figure


def _grid(results: Results) -> Figure:
    labels = "states K", "fasthmm's speed-up on one core"
    figure, axes = _panels(_METHODS, 3, labels, sharex=True, sharey=True)
    rivals = {"hmmlearn's faster mode": by.HMMLEARN, "dynamax": [by.DYNAMAX]}
    for title, ax in axes.items():
        rows = [results.get(f"grid/{title}/K{k}", {}) for k in GRID_STEPS]
        for side, (label, slow) in zip((-0.21, 0.21), rivals.items(), strict=True):
            bars = {i + side: ratio for i, row in enumerate(rows) if (ratio := speedup(row, slow))}
            if bars:
                colour = _STYLES[slow[0]]["color"]
                drawn = ax.bar([*bars], [*bars.values()], 0.4, color=colour, label=f"over {label}")
                ax.bar_label(drawn, fmt=lambda x: f"{x:.{0 if x >= 10 else 1}f}", fontsize=8)
        ax.set(yscale="log", ymargin=0.15, xlim=(-0.6, len(GRID_STEPS) - 0.4))
        ax.set_xticks(range(len(GRID_STEPS)), labels=map(str, GRID_STEPS))
        ax.axhline(1, color="0.3", linewidth=0.8)
        ax.yaxis.set(major_formatter=StrMethodFormatter("{x:g}×"), minor_formatter=NullFormatter())
    return figure


def _taggers(results: Results) -> Figure:
    labels = "tokens a second: a first pass over Python lists, one core", "UPOS accuracy, %"
    figure, axes = _panels(TREEBANKS, 4, labels, sharex=True)
    for treebank, ax in axes.items():
        speeds, scores = (results.get(f"{g}/{treebank}", {}) for g in ("lists", "accuracy/upos"))
        for i, (who, marker) in enumerate(zip((by.OURS, *by.TAGGERS), "*os^", strict=True)):
            if who.name in speeds and who.name in scores:
                point = 1 / speeds[who.name].cost, scores[who.name].best
                ax.semilogx(*point, f"C{i}{marker}", markersize=8 if i else 16, label=who.name)
        ax.margins(0.15)
        ax.grid(alpha=0.3)
    return figure


# By file name: the cells that a plot shows, and what draws their results.
PLOTS = {
    "performance-grid.png": (["grid"], _grid),
    "performance-length.png": (["length"], lambda r: _sweep(r, OPERATIONS, "n_steps", "steps T")),
    "performance-states.png": (
        ["states", "grid"],
        lambda r: _sweep(r, _METHODS, "n_states", "states K"),
    ),
    "tagger.png": (["lists", "accuracy/upos"], _taggers),
}


def draw_latest(runs: Sequence[Run], folder: Path) -> list[Path]:
    """Draw the docs' plots, each from the last run to measure any of the first group it shows."""
    written = []
    for name, (patterns, draw) in PLOTS.items():
        if measured := [run for run in runs if any(matches(c, patterns[:1]) for c in run.results)]:
            results = max(measured, key=lambda run: run.measured_at).results
            figure = draw({c.name: results[c.name] for c in select(patterns) if c.name in results})
            if any(ax.get_legend_handles_labels()[0] for ax in figure.axes):
                written.append(save(figure, folder / name))
    return written


def draw_history(runs: Sequence[Run], group: str, folder: Path) -> list[Path]:
    """Draw each of a group's cells over one machine's runs; a dotted line marks new libraries."""
    names = [c.name for c in select([group]) if any(c.name in run.results for run in runs)]
    if not names:
        return []
    figure, axes = _panels(names, min(len(names), _HISTORY_COLUMNS), (str(runs[0].machine), ""))
    ticks = range(len(runs) - 1, -1, -math.ceil(len(runs) / 12))
    for name, ax in axes.items():
        scale, unit = _AXES[CELLS[name].unit]
        costs = {
            i: scale * run.results[name][by.OURS.name].best
            for i, run in enumerate(runs)
            if name in run.results
        }
        ax.plot(list(costs), list(costs.values()), **_STYLES[by.OURS])
        for i in range(1, len(runs)):
            if runs[i].versions != runs[i - 1].versions:
                ax.axvline(i - 0.5, color="0.5", linestyle=":")
        ax.set(ylabel=unit, ylim=(0, 1.15 * max(costs.values())), xlim=(-0.5, len(runs) - 0.5))
        ax.set_xticks(ticks, [runs[i].label for i in ticks], rotation=40, ha="right", fontsize=7)
    return [save(figure, folder / f"history-{group}.png")]
