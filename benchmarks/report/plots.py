"""Plots of one run, and of the history of many."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from benchmarks import contenders as by
from benchmarks.cells import CELLS, GRID_STEPS, OPERATIONS, SHAPES, Cell, select
from benchmarks.report.figures import speedup
from benchmarks.results import Results
from benchmarks.tracker.store import Run

_STYLES = {
    by.OURS: {"color": "#d55e00", "marker": "o", "linewidth": 2.2},
    by.SCALING: {"color": "#0072b2", "marker": "s"},
    by.LOG: {"color": "#56b4e9", "marker": "^"},
    by.DYNAMAX: {"color": "#009e73", "marker": "D"},
}
_HISTORY_COLUMNS = 5


def _panels(
    n_rows: int, n_columns: int, height: float, **sharing: bool
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3.4 * n_columns, height * n_rows + 0.6), layout="constrained")
    return figure, list(figure.subplots(n_rows, n_columns, squeeze=False, **sharing).flat)


def _save(figure: Figure, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
    return path


def _legend(figure: Figure) -> None:
    handles = {}
    for ax in figure.axes:
        handles |= {label: h for h, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=4, frameon=False)


def _curves(ax: Axes, cells: Sequence[Cell], results: Results, size: str) -> None:
    for name, style in _STYLES.items():
        points = sorted(
            (getattr(cell.job.data, size), 1e9 * results[cell.name][name].cost)
            for cell in cells
            if name in results.get(cell.name, {})
        )
        if points:
            ax.loglog(*zip(*points, strict=True), label=name, markersize=4, **style)
    ax.grid(alpha=0.3)


def _length(results: Results) -> Figure:
    figure, axes = _panels(1, 3, 3, sharey=True)
    for ax, operation in zip(axes, OPERATIONS, strict=True):
        _curves(ax, select([f"length/{operation}"]), results, "n_steps")
        ax.set(title=operation, xlabel="steps T")
    figure.supylabel("nanoseconds a step", fontsize="medium")
    return figure


def _states(results: Results) -> Figure:
    figure, axes = _panels(2, 3, 2.8, sharex=True, sharey=True)
    panels = [(operation, shape) for shape in SHAPES for operation in OPERATIONS]
    for ax, (operation, shape) in zip(axes, panels, strict=True):
        cells = select([f"{group}/{operation}/{shape}" for group in ("grid", "states")])
        _curves(ax, cells, results, "n_states")
        ax.set(title=f"{operation}, {shape}", xlabel="states K")
        ax.set_xticks([2, 4, 16, 64, 256, 1024], labels=["2", "4", "16", "64", "256", "1024"])
        ax.label_outer()
    figure.supylabel("nanoseconds a step", fontsize="medium")
    return figure


def _grid(results: Results) -> Figure:
    figure, axes = _panels(2, 3, 2.2, sharex=True, sharey=True)
    panels = [(operation, shape) for shape in SHAPES for operation in OPERATIONS]
    rivals = {"hmmlearn's faster mode": by.HMMLEARN, by.DYNAMAX: [by.DYNAMAX]}
    for ax, (operation, shape) in zip(axes, panels, strict=True):
        rows = [results.get(f"grid/{operation}/{shape}/K{k}", {}) for k in GRID_STEPS]
        for side, (label, slow) in zip((-0.21, 0.21), rivals.items(), strict=True):
            bars = {i + side: ratio for i, row in enumerate(rows) if (ratio := speedup(row, slow))}
            if bars:
                colour = _STYLES[slow[0]]["color"]
                drawn = ax.bar([*bars], [*bars.values()], 0.4, color=colour, label=f"over {label}")
                ax.bar_label(drawn, fmt=lambda x: f"{x:.{0 if x >= 10 else 1}f}", fontsize=8)
        ax.set(title=f"{operation}, {shape}", xlabel="states K", yscale="log")
        ax.set_xticks(range(len(GRID_STEPS)), labels=map(str, GRID_STEPS))
        ax.axhline(1, color="0.3", linewidth=0.8)
        ax.yaxis.set(major_formatter=StrMethodFormatter("{x:g}×"), minor_formatter=NullFormatter())
        ax.margins(y=0.15)
        ax.set_xlim(-0.6, len(GRID_STEPS) - 0.4)
        ax.label_outer()
    figure.supylabel("fasthmm's speed-up on one core", fontsize="medium")
    return figure


def draw_latest(runs: Sequence[Run], folder: Path) -> list[Path]:
    """Draw the grid's speed-ups, and time against T and K, each from the last run to measure it."""
    written = []
    for group, draw in ("grid", _grid), ("length", _length), ("states", _states):
        names = {cell.name for cell in select([group])}
        if measured := [run for run in runs if names & run.results.keys()]:
            figure = draw(max(measured, key=lambda run: run.measured_at).results)
            if any(ax.get_legend_handles_labels()[0] for ax in figure.axes):
                _legend(figure)
                written.append(_save(figure, folder / f"performance-{group}.png"))
    return written


def draw_history(runs: Sequence[Run], group: str, folder: Path) -> list[Path]:
    """Draw each of a group's cells over one machine's runs; a dotted line marks new libraries."""
    names = [c.name for c in select([group]) if any(c.name in run.results for run in runs)]
    if not names:
        return []
    n_columns = min(len(names), _HISTORY_COLUMNS)
    figure, axes = _panels(math.ceil(len(names) / n_columns), n_columns, 2.2)
    ticks = range(len(runs) - 1, -1, -math.ceil(len(runs) / 12))
    for ax, name in zip(axes, names, strict=False):
        scale, unit = (1e-6, "MB") if CELLS[name].job.unit == "B" else (1e3, "ms a call")
        costs = {
            i: scale * run.results[name][by.OURS].best
            for i, run in enumerate(runs)
            if name in run.results
        }
        ax.plot(list(costs), list(costs.values()), **_STYLES[by.OURS])
        for i in range(1, len(runs)):
            if runs[i].versions != runs[i - 1].versions:
                ax.axvline(i - 0.5, color="0.5", linestyle=":")
        ax.set(ylabel=unit, ylim=(0, 1.15 * max(costs.values())), xlim=(-0.5, len(runs) - 0.5))
        ax.set_title(name, fontsize="medium")
        ax.set_xticks(ticks, [runs[i].label for i in ticks], rotation=40, ha="right", fontsize=7)
    for ax in axes[len(names) :]:
        ax.remove()
    figure.suptitle(str(runs[0].machine), fontsize="small")
    return [_save(figure, folder / f"history-{group}.png")]
