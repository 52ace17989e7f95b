"""Measure two versions of fasthmm side by side."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path

from benchmarks.cells import Cell
from benchmarks.contenders import OURS, TRACKED, Contender
from benchmarks.jobs.job import NoDataError, disagreement
from benchmarks.report.tables import quantity, table
from benchmarks.tracker import worker
from benchmarks.tracker.verdict import Evidence

_TRIAL_SECONDS = 0.25
_LEAST_TURNS = 3


def compare_trees(
    base: Path, tree: Path, cells: Sequence[Cell], notify: Callable[[str], None]
) -> dict[str, Evidence]:
    """Try every cell in a pair of processes, then the suspect ones in further pairs."""
    rows = {
        cell.name if who == OURS else f"{cell.name} ({who.name})": (cell, who)
        for cell in cells
        for who in cell.contenders
        if who in TRACKED
    }
    evidence = {name: Evidence(unit=cell.unit) for name, (cell, _) in rows.items()}
    while pending := [name for name in rows if evidence[name].needs_trial]:
        notify(f"measuring {len(pending)} of {len(rows)} cells in new processes")
        with worker.start(base) as old, worker.start(tree) as new:
            for name in pending:
                try:
                    _try(*rows[name], old, new, evidence[name])
                finally:
                    for finished in [old.submit(worker.finish), new.submit(worker.finish)]:
                        finished.result()
    return evidence


def _try(cell: Cell, who: Contender, old: Executor, new: Executor, evidence: Evidence) -> None:
    # Both warm up at once, so that they compile in parallel.
    before, after = (side.submit(worker.warm_up, cell.job, who) for side in (old, new))
    if isinstance(after.exception(), NoDataError):
        evidence.excuse = f"skipped: {after.exception()}"
    elif error := after.exception():
        evidence.failure = repr(error)
    elif error := before.exception():
        evidence.excuse = f"not in the base: {error!r}"
    else:
        (old_cost, old_answer, _), (new_cost, answer, tolerance) = before.result(), after.result()
        if old_answer and answer:
            evidence.disagreement = disagreement(answer, old_answer, tolerance) or ""
        order = len(evidence.trials)
        turns = [(old_cost, new_cost)] if cell.turns == 1 else _take_turns(who, old, new, order)
        evidence.trials.append(turns)


def _take_turns(who: Contender, old: Executor, new: Executor, order: int) -> list[tuple]:
    turns, deadline = [], time.perf_counter() + _TRIAL_SECONDS
    while len(turns) < _LEAST_TURNS or time.perf_counter() < deadline:
        sides = (old, new) if (len(turns) + order) % 2 else (new, old)
        costs = {side: side.submit(worker.sample, who).result() for side in sides}
        turns.append((costs[old], costs[new]))
    return turns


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
