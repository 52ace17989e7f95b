"""Plots of one run, and of the history of many."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from benchmarks import contenders as by
from benchmarks.cells import CELLS, GROUPS, within
from benchmarks.cells.cell import OPERATIONS, SHAPES
from benchmarks.cells.kernels import GRID_STEPS
from benchmarks.jobs.corpora import TREEBANKS
from benchmarks.report.tables import speedup
from benchmarks.tracker.store import Results, Run

_STYLES = [("#d55e00", "o"), ("#0072b2", "s"), ("#56b4e9", "^"), ("#009e73", "D")]
_AXES = {"s": (1e3, "ms a call"), "B": (1e-6, "MB"), "%": (1, "%")}
_METHODS = [f"{operation}/{shape}" for shape, operation in product(SHAPES, OPERATIONS)]


class Plot(NamedTuple):
    """Panels that show the cells of `patterns`; `fill` draws one from its title and the data."""

    patterns: Sequence[str]
    titles: Sequence[str]
    fill: Callable[[Axes, str, Any], None]
    x_label: str
    y_label: str = "nanoseconds a step"
    n_columns: int = 3
    same_y: bool = True

    def save(self, data: Any, path: Path) -> list[Path]:
        """Write the panels under one legend, unless they are all empty."""
        n_rows, key = math.ceil(len(self.titles) / self.n_columns), {}
        figure = Figure(figsize=(3.4 * self.n_columns, 2.5 * n_rows + 0.9), layout="constrained")
        grid = figure.subplots(n_rows, self.n_columns, squeeze=False, sharey=self.same_y)
        for title, ax in zip(self.titles, grid.flat, strict=False):
            ax.set_title(title, fontsize="medium")
            self.fill(ax, title, data)
            key |= {label: h for h, label in zip(*ax.get_legend_handles_labels(), strict=True)}
        for ax in figure.axes[len(self.titles) :]:
            ax.remove()
        if not key:
            return []
        figure.supxlabel(self.x_label, fontsize="medium")
        figure.supylabel(self.y_label, fontsize="medium")
        figure.legend(key.values(), key, loc="outside upper center", ncols=4, frameon=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=100)
        return [path]


def _sweep(size: str, groups: Sequence[str], ax: Axes, title: str, results: Results) -> None:
    cells = within(CELLS, [f"{group}/{title}" for group in groups]).values()
    rows = {getattr(cell.job.args[1], size): results.get(cell.name, {}) for cell in cells}
    for who, (colour, marker) in zip((by.OURS, *by.PEERS), _STYLES, strict=True):
        if sizes := sorted(x for x in rows if who.name in rows[x]):
            costs = [1e9 * rows[x][who.name].cost for x in sizes]
            ax.loglog(sizes, costs, color=colour, marker=marker, markersize=4, label=who.name)
    ax.grid(alpha=0.3)


def _gains(ax: Axes, title: str, results: Results) -> None:
    cells = [f"grid/{title}/K{k}" for k in GRID_STEPS]
    for side, rival, colour in (-0.21, by.FASTER_MODE, "#0072b2"), (0.21, "dynamax", "#009e73"):
        gains = (speedup(cell, results.get(cell, {}), rival) for cell in cells)
        if bars := {i + side: gain for i, gain in enumerate(gains) if gain}:
            drawn = ax.bar([*bars], [*bars.values()], 0.4, color=colour, label=f"over {rival}")
            ax.bar_label(drawn, fmt=lambda x: f"{x:.{0 if x >= 10 else 1}f}", fontsize=8)
    ax.set(yscale="log", ymargin=0.15, xticks=range(len(cells)), xticklabels=[*GRID_STEPS])
    ax.axhline(1, color="0.3", linewidth=0.8)
    ax.yaxis.set(major_formatter="{x:g}×", minor_formatter=NullFormatter())


def _taggers(ax: Axes, treebank: str, results: Results) -> None:
    speeds, scores = (results.get(f"{g}/{treebank}", {}) for g in ("lists", "accuracy/upos"))
    for who, (colour, marker) in zip((by.OURS, *by.TAGGERS), _STYLES, strict=True):
        if who.name in speeds and who.name in scores:
            point = 1 / speeds[who.name].cost, scores[who.name].best
            ax.semilogx(*point, marker, color=colour, markersize=9, label=who.name)
    ax.margins(0.15)
    ax.grid(alpha=0.3)


def _history(ax: Axes, cell: str, runs: Sequence[Run]) -> None:
    """Draw a cell over one machine's runs; a dotted line marks a new version of a library."""
    (scale, unit), ours = _AXES[CELLS[cell].unit], by.OURS.name
    costs = {i: scale * r.results[cell][ours].best for i, r in enumerate(runs) if cell in r.results}
    ax.plot([*costs], [*costs.values()], "o-", color=_STYLES[0][0], label=ours)
    for i in range(1, len(runs)):
        if any(runs[i - 1].versions.get(name, v) != v for name, v in runs[i].versions.items()):
            ax.axvline(i - 0.5, color="0.5", linestyle=":")
    limits = (None, None) if unit == "%" else (0, 1.15 * max(costs.values()))
    ax.set(ylabel=unit, ylim=limits, xlim=(-0.5, len(runs) - 0.5))
    ticks = range(len(runs) - 1, -1, -math.ceil(len(runs) / 12))
    ax.set_xticks(ticks, [runs[i].label for i in ticks], rotation=40, ha="right", fontsize=7)


_RATE = "tokens a second: a first pass over Python lists, one core"
_by_length = partial(_sweep, "n_steps", ["length"])
_by_states = partial(_sweep, "n_states", ["states", "grid"])
PLOTS = {
    "performance-grid.png": Plot(["grid"], _METHODS, _gains, "states K", "speed-up on one core"),
    "performance-length.png": Plot(["length"], OPERATIONS, _by_length, "steps T"),
    "performance-states.png": Plot(["states", "grid"], _METHODS, _by_states, "states K"),
    "tagger.png": Plot(["lists", "accuracy/upos"], TREEBANKS, _taggers, _RATE, "UPOS, %", 4, False),
}


def draw_stored(runs: Sequence[Run], folder: Path) -> list[Path]:
    """Draw the docs' plots, each from the last run to measure it, and every group's history."""
    written, machine = [], str(runs[0].machine)
    for name, plot in PLOTS.items():
        if measured := [run for run in runs if within(run.results, plot.patterns[:1])]:
            written += plot.save(max(measured, key=lambda r: r.measured_at).results, folder / name)
    for group in GROUPS:
        if cells := [c for c in within(CELLS, [group]) if any(c in run.results for run in runs)]:
            plot = Plot([group], cells, _history, machine, "", min(len(cells), 4), same_y=False)
            written += plot.save(runs, folder / f"history-{group}.png")
    return written
