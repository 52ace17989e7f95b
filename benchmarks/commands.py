"""The commands of ``python -m benchmarks``."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from benchmarks.cells import CELLS, GROUPS, QUICK, Cell, select, within
from benchmarks.contenders import Contender
from benchmarks.jobs.job import NoDataError, silence_libraries
from benchmarks.measure import measure
from benchmarks.report import overview, page, plots, tables
from benchmarks.tracker import bisection, store
from benchmarks.tracker.compare import compare_rows, comparison_table, rows_of
from benchmarks.tracker.git import Repository
from benchmarks.tracker.growth import grow
from benchmarks.tracker.history import worst_first
from benchmarks.tracker.steps import LEAST_RUNS

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".benchmarks"
PAGES = [
    path.name
    for path in sorted((ROOT / "docs").glob("*.md"))
    if "\nMeasured on " in path.read_text(encoding="utf-8")
]

Cells = Annotated[list[str], Argument(help="Groups, cells or globs, as in 'grid/*/short'.")]
Scale = Annotated[float, Option(min=0.001, max=1, help="Below 1: smaller inputs, and dev splits.")]
Seed = Annotated[int, Option(min=0, help="Above 0: other data for the whole jobs.")]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.info.help = "Measure fasthmm beside its peers, and track its speed across commits."
_notify = partial(typer.echo, err=True)


@app.command("list")
def list_cells(cells: Cells = ()) -> None:
    """List cells and their contenders."""
    for cell in select(cells):
        print(f"{cell.name}: {'; '.join(who.name for who in cell.contenders)}")


@app.command()
def run(
    cells: Cells = (),
    skip: Annotated[list[str], Option(help="Leave out the peers whose names hold this.")] = (),
    alone: Annotated[bool, Option("--alone", help="Leave out every peer.")] = False,
    publish: Annotated[bool, Option("--publish", help="Rewrite the fully measured pages.")] = False,
    scale: Scale = 1,
    seed: Seed = 0,
) -> None:
    """Measure cells, print the figures, and store the standard ones under the current commit."""
    standard = scale == 1 and seed == 0
    if publish and not standard:
        raise ValueError("only a run of full size, with the seed 0, can be published")
    chosen, current = select(cells, scale, seed), store.Run.begin(Repository(ROOT))
    rivals = [] if alone else available_rivals(chosen, skip, current.versions)
    failed = _each(chosen, partial(measure, rivals=rivals), current.results)
    for group in GROUPS:
        if rows := within(current.results, [group]):
            print(tables.summary(group, rows), end="\n\n")
    print(f"Measured on {current.machine}.")
    if current.results and standard:
        current, path = store.save(current, HOME / "runs")
        _notify(f"stored in {path}")
    if failed:
        raise typer.Exit(1)
    if publish and not sum(page.publish(current, ROOT / "docs" / name, _notify) for name in PAGES):
        raise ValueError("not published: every page shows cells that are unmeasured on this code")


def _each(cells: list[Cell], work: Callable[[Cell], Any], found: dict[str, Any]) -> bool:
    """Put what `work` finds for each cell into `found`, and return whether any cell failed."""
    silence_libraries()
    failed = False
    for i, cell in enumerate(cells, 1):
        _notify(f"{i}/{len(cells)} {cell.name}")
        try:
            found[cell.name] = work(cell)
        except NoDataError as reason:
            _notify(f"skipping {cell.name}: {reason}")
        except Exception as error:
            _notify(f"FAILED {cell.name}: {error!r}")
            failed = True
    return failed


def available_rivals(cells: list[Cell], skip: list[str], versions: dict) -> list[Contender]:
    """Return the cells' rivals that are wanted and installed, and report those that are missing."""
    names = sorted({who.name for cell in CELLS.values() for who in cell.rivals})
    rivals = list(dict.fromkeys(who for cell in cells for who in cell.rivals))
    for word in skip:
        if not any(word.lower() in name.lower() for name in names):
            raise ValueError(f"no contender is called {word!r}; they are {'; '.join(names)}")
        rivals = [who for who in rivals if word.lower() not in who.name.lower()]
    missing = [who for who in rivals if who.library not in {"fasthmm", *versions}]
    for who in missing:
        _notify(f"skipping {who.name}: {who.library} is not installed")
    return [who for who in rivals if who not in missing]


@app.command()
def growth(cells: Cells = (), scale: Scale = 1) -> None:
    """Run cells over a tenfold range of sizes; exit with 1 if a cost grows faster than it needs."""
    chosen, current = select(cells, scale), store.Run.begin(Repository(ROOT))
    for cell in chosen:
        if cell.sizeless:
            _notify(f"skipping {cell.name}: {cell.sizeless}")
    if not (chosen := [cell for cell in chosen if cell.sized]):
        raise ValueError("none of these cells is a time or a memory with a size")
    failed = _each(chosen, grow, current.growth)
    flagged = sum(any(found.flagged for found in row.values()) for row in current.growth.values())
    print(f"{tables.growth(current.growth)}\n\nFlagged: {flagged} of {len(current.growth)} cells.")
    if current.growth and scale == 1:
        _notify(f"stored in {store.save(current, HOME / 'runs')[1]}")
    if failed or flagged:
        raise typer.Exit(1)


@app.command()
def compare(
    revision: Annotated[str, Argument(help="The git revision to compare with.")] = "HEAD",
    cells: Cells = (),
    quick: Annotated[bool, Option("--quick", help="Take a few cells of every kind.")] = False,
    markdown: Annotated[Path | None, Option(help="Also write the table to this file.")] = None,
    scale: Scale = 0.1,
    seed: Seed = 0,
) -> None:
    """Hold the working tree against a revision; exit with 1 if it is slower or less accurate."""
    chosen, repository = select([*cells, *(QUICK if quick else [])], scale, seed), Repository(ROOT)
    commit = repository.resolve(f"{revision}^{{commit}}")
    evidence = compare_rows(
        repository.export(commit, HOME / "trees"), ROOT, rows_of(chosen), _notify
    )
    table = comparison_table(commit[:7], evidence)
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
def bisect(
    good: Annotated[str, Argument(help="A revision from before the cell got worse.")],
    bad: Annotated[str, Argument(help="A later one, in which it is worse.")],
    cell: Annotated[str, Argument(help="One cell, as compare's table names it.")],
    scale: Scale = 0.1,
    seed: Seed = 0,
) -> None:
    """Name the commit that made a cell slower, larger or less accurate."""
    rows, repository = rows_of(select([cell.partition(" (")[0]], scale, seed)), Repository(ROOT)
    if cell not in rows:
        raise ValueError(f"name one cell, such as {next(iter(rows))!r}")
    commits = repository.line(good, bad)
    _notify(f"commits that change the package: {len(commits) - 1}")
    probe = bisection.prober(repository, HOME / "trees", rows[cell])
    suspects, change, whole = bisection.search(commits, probe, _notify)
    subjects = repository.subjects(suspects)
    if not change.alarming or change.obstacle:
        print(f"No one commit is confirmed. Half of the change is reached at {suspects[-1][:7]}.")
        raise typer.Exit(1)
    overall, there = tables.change(whole.ratio), tables.change(change.ratio)
    print(f"{cell} changes by {overall} between the two ends, and by {there} at")
    print(*(f"{commit[:7]} {subjects[commit]}" for commit in suspects), sep="\nor ")


def _stored_runs() -> list[store.Run]:
    runs, here = store.history(HOME / "runs"), store.Machine.current()
    for machine in {run.machine for run in runs} - {here}:
        _notify(f"leaving out the runs of another machine: {machine}, host {machine.host}")
    if not (runs := [run for run in runs if run.machine == here]):
        raise ValueError("no run of this machine is stored; start with the run command")
    return runs


@app.command()
def steps(cells: Cells = ()) -> None:
    """List the lasting changes in this machine's stored runs."""
    chosen, runs = select(cells), _stored_runs()
    subjects = Repository(ROOT).subjects(run.commit for run in runs)
    none = f"No step. One needs {LEAST_RUNS} runs on each side; stored runs: {len(runs)}."
    print(tables.steps(worst_first(chosen, runs), subjects) or none)


@app.command()
def report(to: Annotated[Path, Option(help="The file to write.")] = HOME / "report.html") -> None:
    """Write one HTML page with every cell's latest figures and its history, worst first."""
    runs = _stored_runs()
    text = overview.render(runs, Repository(ROOT).subjects(run.commit for run in runs))
    to.parent.mkdir(parents=True, exist_ok=True)
    to.write_text(text, encoding="utf-8")
    print(to)


@app.command()
def plot(to: Annotated[Path, Option(help="The folder to write to.")] = HOME / "plots") -> None:
    """Draw the docs' plots, and each cell's history, from this machine's stored runs."""
    print(*plots.draw_stored(_stored_runs(), to), sep="\n")
