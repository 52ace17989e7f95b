"""Measure two versions of fasthmm side by side, each in a process of its own."""

import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from statistics import mean

from benchmarks.cells import Cell
from benchmarks.contenders import OURS, TRACKED, Contender
from benchmarks.jobs import job
from benchmarks.measure import cpu_seconds, once, repeat
from benchmarks.report.tables import quantity, table
from benchmarks.tracker.verdict import Evidence

_SAMPLE_SECONDS, _TRIAL_SECONDS, _LEAST_TURNS = 0.004, 0.25, 3

Row = tuple[Cell, Contender]

# In a child: the call that is being measured.
_prepared: list[job.Call] = []


def _adopt(tree: Path) -> None:
    """Make this new interpreter import the fasthmm that lies in `tree`."""
    sys.path.insert(0, str(tree))
    if not Path(found := import_module("fasthmm").__file__).is_relative_to(tree):
        raise ImportError(f"{found} was imported in place of the one in {tree}")


def _warm_up(cell: Cell, who: Contender) -> tuple[float, job.Answer | None, float]:
    """Prepare the job and do it once; return that call's cost, its answer and their tolerance."""
    _prepared.append(call := cell.job(who))
    cost, result = once(call, cpu_seconds)
    return cost, call.answer(result), call.tolerance


def _sample(who: Contender) -> float:
    """Return the cost of one call of the prepared job."""
    return mean(repeat(_prepared[0], who, _SAMPLE_SECONDS, cpu_seconds))


def _finish() -> None:
    _prepared.clear()
    job.resources.close()


def _try(cell: Cell, who: Contender, old: Executor, new: Executor, evidence: Evidence) -> None:
    # Both warm up at once, so that they compile in parallel.
    before, after = (side.submit(_warm_up, cell, who) for side in (old, new))
    if isinstance(error := after.exception(), job.NoDataError):
        evidence.excuse = f"skipped: {error}"
    elif error:
        evidence.failure = repr(error)
    elif error := before.exception():
        evidence.excuse = f"not in the base: {error!r}"
    else:
        (old_cost, old_answer, _), (new_cost, answer, tolerance) = before.result(), after.result()
        if old_answer and answer:
            evidence.disagreement = job.disagreement(answer, old_answer, tolerance) or ""
        evidence.trials.append(turns := [(old_cost, new_cost)] if cell.turns == 1 else [])
        deadline = time.perf_counter() + _TRIAL_SECONDS
        while cell.turns > 1 and (len(turns) < _LEAST_TURNS or time.perf_counter() < deadline):
            order = (old, new) if (len(turns) + len(evidence.trials)) % 2 else (new, old)
            costs = {side: side.submit(_sample, who).result() for side in order}
            turns.append((costs[old], costs[new]))


def rows_of(cells: Sequence[Cell]) -> dict[str, Row]:
    """Name each cell, and each of its contenders that is a variant of fasthmm."""
    rows = [(cell, who) for cell in cells for who in cell.contenders if who in TRACKED]
    return {c.name if who == OURS else f"{c.name} ({who.name})": (c, who) for c, who in rows}


def compare_rows(
    base: Path,
    tree: Path,
    rows: dict[str, Row],
    notify: Callable[[str], None],
    unsettled: Callable[[Evidence], bool] = attrgetter("needs_trial"),
) -> dict[str, Evidence]:
    """Try every row in a pair of processes, then the unsettled ones in further pairs."""
    evidence = {name: Evidence(unit=cell.unit) for name, (cell, _) in rows.items()}
    while pending := [name for name, e in evidence.items() if not e.obstacle and unsettled(e)]:
        notify(f"measuring {len(pending)} of {len(rows)} cells in new processes")
        with job.child() as old, job.child() as new:
            for side, folder in (old, base), (new, tree):
                side.submit(_adopt, folder).result()
            for name in pending:
                _try(*rows[name], old, new, evidence[name])
                for finished in old.submit(_finish), new.submit(_finish):
                    finished.result()
    return evidence


def comparison_table(label: str, evidence: dict[str, Evidence]) -> str:
    """Lay the evidence out, with the alarms first."""
    rows = []
    for name, found in sorted(evidence.items(), key=lambda item: not item[1].alarming):
        numbers = ["", "", "", ""]
        if found.trials:
            numbers = [quantity(cost, found.unit) for cost in found.costs]
            numbers += [f"{found.ratio:.2f}", "{:.2f}–{:.2f}".format(*found.spread)]
        rows.append([name, *numbers, found.verdict])
    return table(["Cell", label, "Working tree", "Ratio", "Quartiles", "Verdict"], rows)
