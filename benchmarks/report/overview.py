"""One HTML page, which needs no other file, with every cell's latest figures and its history."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks.cells import CELLS
from benchmarks.report import tables
from benchmarks.tracker.history import worst_first
from benchmarks.tracker.store import Run

_WIDTH, _HEIGHT = 240, 40
# The least range of a chart, as a ratio, so that noise looks as small as it is.
_LEAST_RANGE = {"s": 1.5, "B": 1.5, "%": 1.01}


def _points(costs: Sequence[float], unit: str) -> list[tuple[float, float]]:
    """Place a history in its chart: the last run at the right edge, on a logarithmic scale."""
    logs = np.log(costs)
    span = max(np.ptp(logs), np.log(_LEAST_RANGE[unit]))
    heights = 0.5 + (logs - (logs.min() + logs.max()) / 2) / span
    xs, ys = np.linspace(_WIDTH, 0, len(logs))[::-1], _HEIGHT * (1 - heights)
    return list(zip(xs.round(1), ys.round(1), strict=True))


def render(runs: Sequence[Run], subjects: Mapping[str, str]) -> str:
    """Write the page of one machine's runs, oldest first; `subjects` are by commit."""
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return templates.get_template("overview.html").render(
        runs=runs,
        records=worst_first([*CELLS.values()], runs),
        retired=sorted({name for run in runs for name in run.results} - CELLS.keys()),
        subjects=subjects,
        tables=tables,
        points=_points,
        width=_WIDTH,
        height=_HEIGHT,
    )
