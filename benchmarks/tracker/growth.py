"""Find how a job's time and memory grow with its size.

Sizes are a factor of √10 apart. For a cost of ``a + b * n**p``, each rise from one size to the next
is ``√10**p`` times the rise before it, so three sizes give the power whatever the fixed cost.

Leaving a cache, or changing to another method, makes one steep rise, and a higher power makes them
all steep. So a job that seems too steep is run at one more size, and judged on the last three.
"""

import math
import tracemalloc
from collections.abc import Sequence
from functools import cache

from benchmarks.cells import Cell
from benchmarks.contenders import OURS
from benchmarks.jobs.job import Call, resources
from benchmarks.measure import cpu_seconds, once, repeat
from benchmarks.tracker.store import Growth

# Midway between a power that is needed and one that is a half higher.
MARGIN = 0.25

_RUNG = math.sqrt(10)
# A job beyond either of these is shrunk, not enlarged.
_LARGE = {"s": 0.25, "B": 50e6}
_TURNS, _TURN_SECONDS, _ENOUGH_SECONDS = 3, 0.01, 0.5
# Smaller peaks are a few buffers, which a job may or may not have kept from an earlier call.
_NEGLIGIBLE = {"s": 0, "B": 1e6}
_LEAST_GROWTH, _NOISE = 1.5, 0.05


def power(costs: Sequence[float], negligible: float = 0) -> float:
    """Return the power of the size that the last three costs follow; 0 if they hardly grow."""
    small, middle, large = costs[-3:]
    if small <= 0 or large < max(negligible, _LEAST_GROWTH * small):
        return 0
    first, second = (max(rise, _NOISE * small) for rise in (middle - small, large - middle))
    return max(0, math.log(second / first, _RUNG))


def _costs(cell: Cell, factor: float) -> dict[str, float]:
    """Return the seconds and the bytes of a call, or the bytes alone if the cell measures those."""
    with resources:
        call = cell.resized(factor)(OURS)
        first = once(call, cpu_seconds)[0]
        if cell.unit == "B":
            return {"B": first}
        seconds = []
        while len(seconds) < _TURNS and sum(seconds) < _ENOUGH_SECONDS:
            seconds.append(min(repeat(call, OURS, _TURN_SECONDS, cpu_seconds)))
        return {"s": min(seconds), "B": _peak(call)}


def _peak(call: Call) -> int:
    call.reset()
    tracemalloc.start()
    try:
        call.run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def grow(cell: Cell) -> dict[str, Growth]:
    """Measure a cell over a tenfold range that begins or ends at its usual size; by unit."""
    costs_at = cache(lambda rung: _costs(cell, _RUNG**rung))
    needs, found = dict(zip("sB", cell.powers, strict=True)), {}

    def judge(unit: str, rungs: list[int]) -> Growth:
        costs = [costs_at(rung)[unit] for rung in rungs]
        seen = power(costs, _NEGLIGIBLE[unit])
        return Growth([_RUNG**rung for rung in rungs], costs, seen, seen > needs[unit] + MARGIN)

    large = any(cost > _LARGE[unit] for unit, cost in costs_at(0).items())
    for unit in costs_at(0):
        rungs = [-2, -1, 0] if large else [0, 1, 2]
        found[unit] = judge(unit, rungs)
        if found[unit].flagged:
            found[unit] = judge(unit, [*rungs, rungs[-1] + 1])
    return found
