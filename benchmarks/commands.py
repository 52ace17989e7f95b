"""The commands of ``python -m benchmarks``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.cells import CELLS, GROUPS, QUICK, Cell, select, within
from benchmarks.contenders import Contender
from benchmarks.jobs.job import NoDataError
from benchmarks.measure import measure, silence_libraries
from benchmarks.report import page, plots, tables
from benchmarks.tracker import compare as comparison
from benchmarks.tracker.git import Repository
from benchmarks.tracker.store import Machine, Run, Store

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".benchmarks"
PAGES = ("performance.md", "tagger-performance.md", "scale.md")

Patterns = Annotated[
    list[str] | None,
    typer.Argument(metavar="[CELLS]...", help="Groups, cells or globs, as in 'grid/*/short'."),
]
Scale = Annotated[
    float,
    typer.Option(min=0.001, max=1, help="Below 1, shrink the large cells and use the dev splits."),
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
        print(f"{cell.name}: {'; '.join(who.name for who in cell.contenders)}")


@app.command()
def run(
    patterns: Patterns = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="PEER", help="Leave out the contenders whose names hold this word."),
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="Leave out every peer.")] = False,
    publish: Annotated[
        bool, typer.Option("--publish", help="Rewrite the pages whose cells are all measured.")
    ] = False,
    scale: Scale = 1,
) -> None:
    """Measure cells, print the figures, and store those of full size under the current commit."""
    if publish and scale != 1:
        raise ValueError("only a run of full size can be published")
    cells, current, failed = select(patterns or [], scale), Run.begin(Repository(ROOT)), False
    rivals = [] if alone else available_rivals(cells, skip or [], current.versions)
    silence_libraries()
    for i, cell in enumerate(cells, 1):
        _notify(f"{i}/{len(cells)} {cell.name}")
        try:
            current.results[cell.name] = measure(cell, rivals)
        except NoDataError as reason:
            _notify(f"skipping {cell.name}: {reason}")
        except Exception as error:
            _notify(f"FAILED {cell.name}: {error!r}")
            failed = True
    for group in GROUPS:
        if rows := within(current.results, [group]):
            print(tables.summary(group, rows), end="\n\n")
    print(f"Measured on {current.machine}.")
    if current.results and scale == 1:
        current, path = Store(HOME / "runs").save(current)
        _notify(f"stored in {path}")
    if failed:
        raise typer.Exit(1)
    if publish:
        lacking = {name: page.publish(current, ROOT / "docs" / name) for name in PAGES}
        for name, cells in lacking.items():
            _notify(f"{name}: lacks {len(cells)}, first {cells[0]}" if cells else f"wrote {name}")
        if all(lacking.values()):
            raise ValueError("not published: every page has cells that are unmeasured on this code")


def available_rivals(cells: list[Cell], skip: list[str], versions: dict) -> list[Contender]:
    """Return the cells' rivals that are wanted and installed, and report those that are missing."""
    names = sorted({who.name for cell in CELLS.values() for who in cell.rivals})
    for word in skip:
        if not any(word.lower() in name.lower() for name in names):
            raise ValueError(f"no contender is called {word!r}; they are {'; '.join(names)}")
    kept = []
    for who in dict.fromkeys(who for cell in cells for who in cell.rivals):
        if who.library not in {"fasthmm", *versions}:
            _notify(f"skipping {who.name}: {who.library} is not installed")
        elif not any(word.lower() in who.name.lower() for word in skip):
            kept.append(who)
    return kept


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
    scale: Scale = 0.1,
) -> None:
    """Hold the working tree against a revision; exit with 1 if it is slower or less accurate."""
    cells = select([*(patterns or []), *(QUICK if quick else [])], scale)
    repository = Repository(ROOT)
    commit = repository.resolve(f"{revision}^{{commit}}")
    evidence = comparison.compare(repository.export(commit, HOME / "trees"), ROOT, cells, _notify)
    table = comparison.comparison_table(commit[:7], evidence)
    alarms = sum(found.alarming for found in evidence.values())
    compared = sum(bool(found.trials) for found in evidence.values())
    summary = f"Worse than {commit[:7]}, or failing: {alarms}. Cells compared: {compared}."
    print(f"{table}\n\n{summary}")
    if markdown:
        markdown.write_text(f"**{summary}**\n\n{table}\n", encoding="utf-8")
    if alarms:
        raise typer.Exit(1)
    if not compared:
        raise ValueError(f"none of these cells could be compared with {revision}")


@app.command()
def plot(
    folder: Annotated[Path, typer.Option("--to", help="Where to write.")] = HOME / "plots",
) -> None:
    """Draw the docs' plots, and each cell's history, from this machine's stored runs."""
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
    """Run the command line. Status 1 is a worse or a failed cell, and 2 any other error."""
    try:
        app(prog_name="python -m benchmarks")
    except (ValueError, OSError) as error:
        _notify(f"error: {error}")
        sys.exit(2)
