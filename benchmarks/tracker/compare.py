"""Measure two versions of fasthmm side by side."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.cells import Cell
from benchmarks.jobs.job import Job, disagreement
from benchmarks.report.tables import Table, quantity
from benchmarks.tracker.verdict import Evidence
from benchmarks.tracker.worker import Worker

_TRIAL_SECONDS = 0.25
_LEAST_TURNS = 3


def compare(
    base: Path, tree: Path, cells: Sequence[Cell], notify: Callable[[str], None]
) -> dict[str, Evidence]:
    """Try every cell in a pair of processes, then the suspect ones in further pairs."""
    evidence = {cell.name: Evidence(exact=cell.job.unit == "B") for cell in cells}
    while pending := [cell for cell in cells if evidence[cell.name].needs_trial]:
        notify(f"measuring {len(pending)} of {len(cells)} cells in new processes")
        with Worker(base) as old, Worker(tree) as new:
            for cell in pending:
                _try(cell.job, old, new, evidence[cell.name])
    return evidence


def _try(job: Job, old: Worker, new: Worker, evidence: Evidence) -> None:
    # Both warm up at once, so that they compile in parallel.
    before, after = old.warm_up(job), new.warm_up(job)
    if before.exception() or after.exception():
        evidence.failure = _first_line(after.exception())
        evidence.absence = _first_line(before.exception())
        return
    (old_cost, old_answer), (new_cost, new_answer) = before.result(), after.result()
    if old_answer and new_answer:
        evidence.disagreement = disagreement(new_answer, old_answer, job.tolerance) or ""
    if not job.repeatable:
        evidence.trials.append([(old_cost, new_cost)])
        return
    turns: list[tuple[float, float]] = []
    deadline = time.perf_counter() + _TRIAL_SECONDS
    while len(turns) < _LEAST_TURNS or time.perf_counter() < deadline:
        order = (old, new) if (len(turns) + len(evidence.trials)) % 2 else (new, old)
        costs = {worker: worker.sample(job) for worker in order}
        turns.append((costs[old], costs[new]))
    evidence.trials.append(turns)


def _first_line(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0] if error else ""


def comparison_table(label: str, cells: Sequence[Cell], evidence: dict[str, Evidence]) -> Table:
    """Lay the evidence out, with the alarms first."""
    rows = []
    for cell in sorted(cells, key=lambda cell: not evidence[cell.name].alarming):
        found, numbers = evidence[cell.name], ["", "", "", ""]
        if found.trials:
            numbers = [quantity(cost, cell.job.unit) for cost in found.costs]
            numbers += [f"{found.ratio:.2f}", "{:.2f}–{:.2f}".format(*found.spread)]
        rows.append([cell.name, *numbers, found.verdict])
    return Table(["Cell", label, "Working tree", "Ratio", "Quartiles", "Verdict"], rows)
