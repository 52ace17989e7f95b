"""What one machine's stored runs say about each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from benchmarks.cells import Cell
from benchmarks.contenders import ACCELERATED, OURS
from benchmarks.tracker.steps import Step, find_steps
from benchmarks.tracker.store import Growth, Measurement, Run

# The least change that is a step, as a share. An accuracy has no noise.
_LEAST_STEP = {"s": 0.05, "B": 0.05, "%": 0.0005}
# A process that only imports Numba is a floor, and does not do the job.
_NO_PEERS = "fasthmm", "numba"


class Gap(NamedTuple):
    """How many times worse we are than the best peer, in the last run that had any."""

    factor: float
    peer: str
    run: Run


@dataclass(frozen=True)
class Record:
    """A cell, and every stored run of a machine, oldest first."""

    cell: Cell
    stored: Sequence[Run]

    @cached_property
    def runs(self) -> list[Run]:
        """The runs that measured the cell. A difference of two timings may have come out at 0."""
        measured = (run for run in self.stored if self.cell.name in run.results)
        return [run for run in measured if self.row(run)[OURS.name].best > 0]

    def row(self, run: Run) -> dict[str, Measurement]:
        return run.results[self.cell.name]

    @property
    def costs(self) -> list[float]:
        return [self.row(run)[OURS.name].cost for run in self.runs]

    @cached_property
    def steps(self) -> list[Step]:
        return find_steps(self.costs, _LEAST_STEP[self.cell.unit])

    def harm(self, ratio: float) -> float:
        """Turn a ratio of this cell's figures into one for which above 1 is worse."""
        return 1 / ratio if self.cell.unit == "%" else ratio

    def upgrades(self, step: Step) -> list[str]:
        """Name the libraries whose versions changed with a step, and so may have caused it."""
        old, new = (run.versions for run in self.runs[step.at - 1 : step.at + 1])
        return [f"{name} {new[name]}" for name in new if old.get(name, new[name]) != new[name]]

    @property
    def regression(self) -> float:
        """How many times worse the present level is than the best that ever lasted."""
        factor = 1.0
        for step in self.steps:
            factor = max(1.0, factor * self.harm(step.ratio))
        return factor

    @cached_property
    def gap(self) -> Gap | None:
        rivals = (who for who in self.cell.rivals if who not in ACCELERATED)
        peers = [who.name for who in rivals if who.library not in _NO_PEERS]
        for run in reversed(self.runs):
            row = self.row(run)
            costs = {peer: row[peer].cost for peer in peers if peer in row and row[peer].best > 0}
            if gaps := [Gap(self.harm(row[OURS.name].cost / c), p, run) for p, c in costs.items()]:
                return max(gaps, key=lambda gap: gap.factor)
        return None

    @cached_property
    def growth(self) -> dict[str, Growth]:
        """The last measurement of it, by unit."""
        found = (run.growth.get(self.cell.name) for run in reversed(self.stored))
        return next(filter(None, found), {})

    @property
    def flagged(self) -> bool:
        return any(found.flagged for found in self.growth.values())

    @property
    def badness(self) -> tuple[bool, float]:
        """Steep growth is the worst. Then comes the larger of a regression and the gap."""
        gap = self.gap.factor if self.gap else 0
        # A narrow lead in accuracy is usual, and would crowd out the narrow leads in speed.
        if self.cell.unit == "%" and gap <= 1:
            gap = 0
        return self.flagged, max(gap, self.regression if self.regression > 1 else 0)


def worst_first(cells: Sequence[Cell], runs: Sequence[Run]) -> list[Record]:
    """Return the record of each cell that has one."""
    records = (Record(cell, runs) for cell in cells)
    known = [record for record in records if record.runs or record.growth]
    return sorted(known, key=lambda record: record.badness, reverse=True)
