"""Time calls, and let the contenders of a cell take turns."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

from benchmarks.cells import Cell
from benchmarks.contenders import OURS, Contender
from benchmarks.jobs.job import Call, disagreement, one_core, resources
from benchmarks.tracker.store import Measurement

# A turn repeats a quick call for this long. A slow one sits out once it has had its share.
_TURN_SECONDS = 0.03
_SHARE_A_TURN = 0.1


def cpu_seconds() -> float:
    """Count this process and its children, but not the time that other programs take from them."""
    if sys.platform == "win32":  # its CPU clock is coarse, and leaves children out
        return time.perf_counter()
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def once(call: Call, clock: Callable[[], float]) -> tuple[float, Any]:
    """Return the cost and the result of one call."""
    call.reset()
    start = clock()
    result = call.run()
    seconds = clock() - start
    return call.figure(result) if call.figure else seconds, result


def repeat(call: Call, who: Contender, seconds: float, clock: Callable[[], float]) -> list[float]:
    """Return the costs of the calls that fit in so many seconds; of one at least.

    What needs one core always gets the same one, since cores differ in clock and in neighbours.
    What needs more is timed by the wall clock.
    """
    alone = who.threads == 1 and not call.remote
    clock = clock if alone else time.perf_counter
    with one_core() if alone else nullcontext():
        costs, deadline = [], clock() + seconds
        while not costs or clock() < deadline:
            costs.append(once(call, clock)[0])
    return costs


def _first_calls(calls: dict[Contender, Call]) -> dict[Contender, float]:
    """Return the first calls' costs, and hold each answer against ours on the same inputs."""
    costs, answers = {}, {}
    for who, call in calls.items():
        costs[who], result = once(call, time.perf_counter)
        answers[who], reference = call.answer(result), answers.get(OURS)
        if ours := call.same_as and call.same_as(OURS):
            reference = ours.answer(ours.run())
        checked = who != OURS and answers[who] is not None
        # No bit may depend on the number of threads.
        tolerance = 0 if who.threads > 1 else call.tolerance + who.tolerance
        if checked and (fault := disagreement(answers[who], reference, tolerance)):
            raise AssertionError(f"{who.name} disagrees with fasthmm: {fault}")
    return costs


def measure(cell: Cell, rivals: Sequence[Contender]) -> dict[str, Measurement]:
    """Return the best and the first call of fasthmm, and of those rivals that the cell has."""
    with resources:
        calls = {who: cell.job(who) for who in cell.contenders if who in (OURS, *rivals)}
        first = _first_calls(calls)
        best = dict(first)
        # A first call may have compiled, which is no part of a contender's share.
        spent = {who: first[who] if who.least_calls == 1 else 0.0 for who in calls}
        for turn in range(1, cell.turns):
            for who, call in calls.items():
                if turn >= who.least_calls and spent[who] > _SHARE_A_TURN * cell.turns:
                    continue
                wall, cpu = time.perf_counter(), time.process_time()
                best[who] = min(best[who], *repeat(call, who, _TURN_SECONDS, time.perf_counter))
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                if cpu > 1.2 * who.threads * wall + 0.02:
                    raise AssertionError(f"{who.name} kept {cpu / wall:.1f} cores busy")
                spent[who] += wall
    return {who.name: Measurement(best[who], first[who], calls[who].size) for who in calls}
