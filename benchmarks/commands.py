"""The commands of ``python -m benchmarks``."""

import logging
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.cells import CELLS, GROUPS, QUICK, Cell, select
from benchmarks.contenders import CONTENDERS, OURS
from benchmarks.measure import measure
from benchmarks.report import page, plots
from benchmarks.tracker import compare as comparison
from benchmarks.tracker.git import Repository
from benchmarks.tracker.store import Machine, Run, Store

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".benchmarks"

Patterns = Annotated[
    list[str] | None,
    typer.Argument(metavar="[CELLS]...", help="Groups, cells or globs, as in 'grid/*/short'."),
]

app = typer.Typer(
    help="Measure fasthmm beside its peers, and track its speed across commits.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@app.command("list")
def list_cells(patterns: Patterns = None) -> None:
    """List cells and their contenders."""
    for cell in select(patterns or []):
        print(f"{cell.name}: {'; '.join(cell.contenders)}")


@app.command()
def run(
    patterns: Patterns = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="PEER", help="Leave out the contenders whose names hold this word."),
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="Leave out every peer.")] = False,
    publish: Annotated[
        bool, typer.Option("--publish", help="Rewrite docs/performance.md and its plots.")
    ] = False,
) -> None:
    """Measure cells, print the figures, and store them under the current commit."""
    cells = select(patterns or [])
    rivals = [] if alone else available_rivals(cells, skip or [])
    # hmmlearn logs a line for every short fit.
    logging.disable(logging.WARNING)
    described = Run.begin(Repository(ROOT))
    results, failures = measure(cells, [OURS, *rivals])
    current = replace(described, results=results)
    for name, table in page.tables(current).items():
        print(f"{name}\n{table.text()}\n")
    print(page.hardware(current))
    if results:
        stored, path = Store(HOME / "runs").save(current)
        _notify(f"stored in {path}")
    for failure in failures:
        _notify(f"FAILED {failure}")
    if failures:
        raise typer.Exit(1)
    if publish:
        if missing := CELLS.keys() - stored.results.keys():
            raise ValueError(f"not published: {len(missing)} cells are unmeasured on this code")
        page.publish(stored, ROOT / "docs" / "performance.md")


def available_rivals(cells: list[Cell], skip: list[str]) -> list[str]:
    """Name the cells' rivals that are wanted and installed, and report those that are missing."""
    wanted = {name for cell in cells for name in cell.rivals}
    for word in skip:
        if not any(word.lower() in name.lower() for name in CONTENDERS):
            raise ValueError(f"no contender is called {word!r}; they are {'; '.join(CONTENDERS)}")
    kept = sorted(name for name in wanted if not any(w.lower() in name.lower() for w in skip))
    for name in kept:
        if not CONTENDERS[name].installed:
            _notify(f"skipping {name}: {CONTENDERS[name].package} is not installed")
    return [name for name in kept if CONTENDERS[name].installed]


@app.command()
def compare(
    revision: Annotated[str, typer.Argument(help="The git revision to compare with.")] = "HEAD",
    patterns: Patterns = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Take a few cells of every kind, not all.")
    ] = False,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the table as Markdown.")
    ] = None,
) -> None:
    """Time the working tree against a revision, and exit with 1 if it is really slower."""
    cells = select([*(patterns or []), *(QUICK if quick else [])])
    repository = Repository(ROOT)
    commit = repository.resolve(f"{revision}^{{commit}}")
    evidence = comparison.compare(repository.export(commit, HOME / "trees"), ROOT, cells, _notify)
    table = comparison.comparison_table(commit[:7], cells, evidence)
    alarms = sum(found.alarming for found in evidence.values())
    compared = sum(bool(found.trials) for found in evidence.values())
    summary = f"Slower than {commit[:7]}, or failing: {alarms}. Cells compared: {compared}."
    print(f"{table.text()}\n\n{summary}")
    if markdown:
        markdown.write_text(f"**{summary}**\n\n{table.markdown()}\n", encoding="utf-8")
    if alarms:
        raise typer.Exit(1)
    if not compared:
        raise ValueError(f"{revision} can do none of these cells")


@app.command()
def plot(
    folder: Annotated[Path, typer.Option("--to", help="Where to write.")] = HOME / "plots",
) -> None:
    """Draw time against T and K, and each cell's history, from this machine's stored runs."""
    runs, foreign = Store(HOME / "runs").history(Machine.current())
    for machine in {run.machine for run in foreign}:
        _notify(f"leaving out the runs of another machine: {machine}, host {machine.host}")
    if not runs:
        raise ValueError("no run of this machine is stored; start with the run command")
    written = plots.draw_latest(runs, folder)
    for group in GROUPS:
        written += plots.draw_history(runs, group, folder)
    print(*written, sep="\n")


def main() -> None:
    """Run the command line. Status 1 is a slowdown or a failed cell, and 2 any other error."""
    try:
        app(prog_name="python -m benchmarks")
    except (ValueError, OSError) as error:
        _notify(f"error: {error}")
        sys.exit(2)
