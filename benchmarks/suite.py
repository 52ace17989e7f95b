"""The pytest-benchmark suite: one test for each turn of each contender in each cell."""

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pytest

from benchmarks.cells import Cell
from benchmarks.contenders import CONTENDERS, OURS
from benchmarks.jobs.job import Answer, Call, Job, disagreement

TURNS = 5

# A turn repeats a quick call for this long. A slow one sits out once it has had its share.
_TURN_SECONDS = 0.03
_SHARE_SECONDS = 0.5
_MAX_ROUNDS = 300


@dataclass
class Entrant:
    """A contender's state in the cell that is being measured."""

    call: Call
    turns: int = 0
    spent: float = 0
    best: float = float("inf")


class Heat:
    """The contenders of one cell, prepared on first use."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.entrant = functools.cache(lambda name: Entrant(CONTENDERS[name].prepare(cell.job)))
        self._references: dict[Job, Answer | None] = {}

    def check(self, name: str, result: Any) -> None:
        """Hold a contender's result against fasthmm's on the same inputs."""
        call = self.entrant(name).call
        job, answer = call.same_as or self.cell.job, call.answer(result)
        if name == OURS:
            self._references[job] = answer
        elif answer is not None:
            if job not in self._references:
                ours = job.fasthmm()
                self._references[job] = ours.answer(ours.run())
            tolerance = job.tolerance + CONTENDERS[name].tolerance
            if fault := disagreement(answer, self._references[job], tolerance):
                pytest.fail(f"it disagrees with fasthmm: {fault}", False)


class Schedule:
    """The pytest plugin that lines up the turns."""

    def __init__(self, cells: Sequence[Cell], contenders: Sequence[str]) -> None:
        self._turns = [
            pytest.param(cell, name, id=f"{cell.name}-{name}-{turn}")
            for cell in cells
            for turn in range(TURNS * cell.patience if cell.job.repeatable else 1)
            for name in cell.contenders
            if name in contenders
        ]
        self._heat = functools.lru_cache(maxsize=1)(Heat)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        metafunc.parametrize(("cell", "name"), self._turns)

    @pytest.fixture
    def heat(self, cell: Cell) -> Heat:
        return self._heat(cell)


def test_turn(benchmark: Any, heat: Heat, name: str) -> None:
    contender, entrant = CONTENDERS[name], heat.entrant(name)
    share = _SHARE_SECONDS * heat.cell.patience
    if entrant.turns >= contender.least_calls and entrant.spent > share:
        pytest.skip("a slow contender has had its share")
    rounds = max(1, min(_MAX_ROUNDS, int(_TURN_SECONDS / entrant.best)))
    wall, cpu = time.perf_counter(), time.process_time()
    result = benchmark.pedantic(entrant.call.run, rounds=rounds)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu

    job = entrant.call.same_as or heat.cell.job
    benchmark.extra_info.update(cell=heat.cell.name, contender=name, size=job.size)
    if job.unit == "B":
        benchmark.extra_info["bytes"] = result["bytes"]
    if entrant.turns == 0:
        heat.check(name, result)
    elif cpu > 1.2 * contender.threads * wall + 0.02:
        pytest.fail(f"it kept {cpu / wall:.1f} cores busy", False)
    # The first call may have compiled, which is no part of a contender's share.
    entrant.spent += wall if entrant.turns or contender.least_calls == 1 else 0
    entrant.turns += 1
    entrant.best = min(entrant.best, benchmark.stats["min"])
