"""What is taken out of log-scores before the recursions, and put back afterwards."""

import math

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, subroutine
from fasthmm.jit.vector import Pointer, at, lane, load, maximum, peak, splat, total

#: Adding a score of this size to another rounds that by about 1e-12.
LARGE = 2.0**12
_LANES = 4
_LEAST_POSITIVE = math.ulp(0.0)


@subroutine
def common_offset(scores: Pointer, count: int) -> float:
    """The score nearest to 0, if even that is `LARGE`; else 0. Subtracting it costs no digit."""
    nearest = math.inf
    for k in range(count):
        nearest = scores[k] if abs(scores[k]) < abs(nearest) else nearest
    return nearest if LARGE < abs(nearest) < math.inf else 0.0


@kernel
def measure_rows(scores: Floats, tops: Floats, offsets: Floats) -> None:
    """Fill `tops` and `offsets` (m,) for the rows of `scores` (m, size).

    A top is the largest score, NaN if there is a NaN or +inf, and 0 if all are -inf.
    """
    size = scores.shape[1]
    whole = size - size % _LANES
    for r in range(len(scores)):
        row, largest = at(scores, r * size), splat(-math.inf, _LANES)
        faults = splat(0.0, _LANES)
        for k in range(0, whole, _LANES):
            largest = maximum(load(row, k, _LANES), largest)
            # This is 0 for a number and for -inf, and else NaN.
            faults += maximum(0.0, load(row, k, _LANES)) * 0.0
        top, good = lane(peak(largest), 0), lane(total(faults), 0) == 0.0
        for k in range(whole, size):
            top, good = max(top, row[k]), good and row[k] < math.inf
        top = 0.0 if top == -math.inf else top
        tops[r] = top if good else math.nan
        offsets[r] = common_offset(row, size) if abs(top) > LARGE else 0.0


@kernel
def fill_weights(logs: Floats, flat: bool, out: Floats) -> None:
    """Set `out` (n,) to 0 where `logs` is -inf; else to at least a trace of exp, or if `flat` 1."""
    for k in range(len(logs)):
        out[k] = (
            0.0
            if logs[k] == -math.inf
            else 1.0
            if flat
            else max(math.exp(logs[k]), _LEAST_POSITIVE)
        )


@kernel
def add_to_steps(table: Floats, lo: int, steps: Ints, terms: Floats, offsets: Floats) -> None:
    """Add `terms` (K,) to those of the ascending `steps` (m,) that `table` has, from step `lo`.

    Each such row gives its common offset to `offsets` (m,).
    """
    first, end = 0, len(steps)
    while first < end:
        middle = (first + end) // 2
        first, end = (middle + 1, end) if steps[middle] < lo else (first, middle)
    while first < len(steps) and steps[first] < lo + len(table):
        row = at(table, (steps[first] - lo) * table.shape[1])
        offset = offsets[first] = common_offset(row, len(terms))
        for j in range(len(terms)):
            row[j] = row[j] - offset + terms[j]
        first += 1


@kernel
def add_running_sums(shifts: Floats, bounds: Ints, reverse: bool, lattice: Floats) -> None:
    """Add to row t of `lattice` (n, K) its sequence's `shifts` (n,) up to t, or those after t."""
    for s in range(len(bounds) - 1):
        running = 0.0
        for step in range(bounds[s + 1] - bounds[s]):
            t = bounds[s + 1] - 1 - step if reverse else bounds[s] + step
            running += shifts[t + 1] if reverse and step else 0.0 if reverse else shifts[t]
            for j in range(lattice.shape[1]):
                lattice[t, j] += running if lattice[t, j] > -math.inf else 0.0
