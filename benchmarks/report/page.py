"""Fill the marked blocks of the performance page."""

import re
from pathlib import Path

from benchmarks.cells import CELLS, GROUPS
from benchmarks.report.figures import headline
from benchmarks.report.groups import compilation_table, group_table
from benchmarks.report.plots import draw_latest
from benchmarks.report.tables import Table
from benchmarks.tracker.store import Run

_BLOCK = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def tables(run: Run) -> dict[str, Table]:
    """Return every table that has a row, by the name of its block."""
    results = {name: row for name, row in run.results.items() if name in CELLS}
    found = {group: group_table(group, results) for group in GROUPS}
    found |= {"compilation": compilation_table(results), "figures": headline(results)}
    return {name: table for name, table in found.items() if table.rows}


def hardware(run: Run) -> str:
    """Say what a run was measured on."""
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    return f"Measured on {run.machine}, with {versions}."


def fill_blocks(page: Path, blocks: dict[str, str], absent: str | None = None) -> None:
    """Write `blocks` into a page. Any other block becomes `absent`, or by default stays."""

    def fill(block: re.Match[str]) -> str:
        text = blocks.get(block[2], absent)
        return block[0] if text is None else f"{block[1]}{text}\n{block[3]}"

    page.write_text(_BLOCK.sub(fill, page.read_text(encoding="utf-8")), encoding="utf-8")


def publish(run: Run, page: Path) -> None:
    """Replace every generated block and plot, so that the page holds one run alone."""
    blocks = {name: table.markdown() for name, table in tables(run).items()}
    fill_blocks(page, blocks | {"hardware": hardware(run)}, absent="Not measured.")
    images = page.with_name("images")
    for stale in {*images.glob("performance-*.png")} - {*draw_latest([run], images)}:
        stale.unlink()
