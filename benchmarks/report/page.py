"""Write a stored run into a page of the docs, whose generated blocks say which cells they show."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.cells import select, within
from benchmarks.report import plots, tables
from benchmarks.tracker.store import Run

# As in <!-- per call: training; lists --> or <!-- ratios: grid, dynamax; online, hmmlearn log -->.
_BLOCK = re.compile(r"(?s)(<!-- ([a-z ]+):\s(.*?) -->\n).*?(<!-- end -->)")
_MACHINE = re.compile(r"(?m)^Measured on .*")
_TABLES = {
    **{f"per {unit}": partial(tables.costs, per=unit) for unit in ("step", "call", "second")},
    "peak": tables.peak,
    "compilation": tables.compilation,
}


def _entries(block: re.Match[str]) -> list[list[str]]:
    return [entry.strip().split(", ", 1) for entry in block[3].split(";")]


def publish(run: Run, page: Path, notify: Callable[[str], None]) -> bool:
    """Replace every generated block and plot, or none, so that the page holds one run alone."""
    text = page.read_text(encoding="utf-8")
    images = {name: plot for name, plot in plots.PLOTS.items() if f"(images/{name})" in text}
    patterns = [entry[0] for block in _BLOCK.finditer(text) for entry in _entries(block)]
    cells = select(patterns + [pattern for plot in images.values() for pattern in plot.patterns])
    wanted = [(cell.name, who.name) for cell in cells for who in cell.contenders]
    if lacking := [f"{c} by {who}" for c, who in wanted if who not in run.results.get(c, {})]:
        notify(f"{page.name} stays as it is: {len(lacking)} results missing, first {lacking[0]}")
        return False
    results = {cell.name: run.results[cell.name] for cell in cells}

    def fill(block: re.Match[str]) -> str:
        if block[2] == "ratios":
            body = tables.ratios(results, _entries(block))
        else:
            body = _TABLES[block[2]](within(results, [entry[0] for entry in _entries(block)]))
        return f"{block[1]}{body}\n{block[4]}"

    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    text = _MACHINE.sub(lambda _: f"Measured on {run.machine}, with {versions}.", text)
    page.write_text(_BLOCK.sub(fill, text), encoding="utf-8")
    for name, plot in images.items():
        plot.save(results, page.with_name("images") / name)
    notify(f"published {page.name}")
    return True
