"""Random walks on a CSR matrix, by inverting each row's cumulative sums through a guide table.

`rows` is the (n + 1,) row pointer. `successors`, `cumulative` and `guide` hold one entry a nonzero.
A row of m entries cuts [0, 1) into m equal cells, and `guide` holds the first entry that reaches
each cell, so that a step takes under two comparisons on average, whatever m is.
"""

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints
from fasthmm.kernels.jit import inline, kernel


@kernel
def tabulate(rows: Array, probabilities: Floats, cumulative: Floats, guide: Array) -> None:
    """Fill `cumulative` and `guide` from the rows' positive probabilities."""
    for state in range(len(rows) - 1):
        first, end = np.int64(rows[state]), np.int64(rows[state + 1])
        total = 0.0
        cell = 0
        for entry in range(first, end):
            # Rounding must not leave a gap below 1 for a draw to fall through.
            total = 1.0 if entry == end - 1 else total + probabilities[entry]
            cumulative[entry] = total
            while cell < end - first and cell <= total * (end - first):
                guide[first + cell] = entry
                cell += 1


@inline
def _step(
    rows: Array, successors: Array, cumulative: Floats, guide: Array, state: np.uint64, draw: float
) -> np.uint64:
    # Unsigned indices spare each load its test for a negative index.
    one = np.uint64(1)
    first = rows[state]
    cell = np.uint64(np.int64(draw * np.int64(rows[state + one] - first)))
    entry = np.uint64(guide[first + cell])
    entry += np.uint64(cumulative[entry] <= draw)
    while cumulative[entry] <= draw:
        entry += one
    return np.uint64(successors[entry])


@kernel
def walk(
    rows: Array, successors: Array, cumulative: Floats, guide: Array, draws: Floats, path: Ints
) -> None:
    """Continue from path[0], with one step for each of the (T,) uniform draws; path is (T + 1,)."""
    state = np.uint64(path[0])
    for t in range(len(draws)):
        state = _step(rows, successors, cumulative, guide, state, draws[t])
        path[t + 1] = state


@kernel
def walk_until(
    rows: Array,
    successors: Array,
    cumulative: Floats,
    guide: Array,
    draws: Floats,
    stops: Bools,
    max_steps: int,
    states: Ints,
    steps: Ints,
) -> int:
    """Advance each walker to a state in `stops`, (n,), or to `max_steps`, while the draws last.

    `states` and `steps` are (n_walks,) and updated in place. Returns how many walkers finished.
    """
    used = 0
    for walker in range(len(states)):
        while not stops[states[walker]] and steps[walker] < max_steps:
            if used == len(draws):
                return walker
            state = np.uint64(states[walker])
            states[walker] = _step(rows, successors, cumulative, guide, state, draws[used])
            steps[walker] += 1
            used += 1
    return len(states)
