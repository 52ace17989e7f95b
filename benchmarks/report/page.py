"""Write a stored run into the generated blocks and plots of the docs."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from benchmarks.cells import select
from benchmarks.report.blocks import BLOCKS
from benchmarks.report.plots import PLOTS, save
from benchmarks.tracker.store import Results, Run

_BLOCK = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def complete(run: Run, patterns: Sequence[str]) -> Results | None:
    """Return the results of those cells, provided that the run has every contender of each."""
    cells = select(patterns)
    if all(who.name in run.results.get(c.name, {}) for c in cells for who in c.contenders):
        return {cell.name: run.results[cell.name] for cell in cells}
    return None


def _provenance(run: Run, patterns: Sequence[str]) -> str:
    used = {"numba", *(who.library for cell in select(patterns) for who in cell.contenders)}
    versions = [f"{name} {version}" for name, version in run.versions.items() if name in used]
    return f"Measured on {run.machine}, with {', '.join(versions)}."


def publish(run: Run, cells: Collection[str], docs: Path) -> tuple[list[str], list[str]]:
    """Rewrite the tables and plots that show any of `cells`, and leave all others as they are.

    Returns the names of those written, and of those for which the run lacks a cell or a peer.
    """
    texts, written, lacking = {}, [], []
    for name, (patterns, make) in (BLOCKS | PLOTS).items():
        if not any(cell.name in cells for cell in select(patterns)):
            continue
        results = complete(run, patterns)
        (written if results else lacking).append(name)
        if results and name in PLOTS:
            save(make(results), docs / "images" / name)
        elif results:
            texts[name] = f"{make(results).markdown()}\n\n{_provenance(run, patterns)}\n"

    def fill(block: re.Match[str]) -> str:
        return block[1] + texts[block[2]] + block[3] if block[2] in texts else block[0]

    for page in docs.glob("*.md"):
        if (text := page.read_text(encoding="utf-8")) != (filled := _BLOCK.sub(fill, text)):
            page.write_text(filled, encoding="utf-8")
    return written, lacking
