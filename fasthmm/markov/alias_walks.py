"""Random walks on a CSR matrix by Walker's alias method, in constant time a step.

A row of m nonzeros has m equally likely cells. A cell gives its own successor below its threshold,
and that of another entry above. `rows` is the (n + 1,) uint64 row pointer. `cells` is (nnz, 2)
uint64: the threshold, then the two successors in one word, so that a step misses the cache once.
Draws are uniform in [0, 1). Thresholds are fractions of 2^bits, and m · 2^bits fits in 63 bits.
"""

from typing import Any

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints
from fasthmm.jit import inline, kernel

_HALF = np.uint64(32)
_ONE = np.uint64(1)


@kernel
def tabulate(
    rows: Array, successors: Array, probabilities: Floats, bits: int, cells: Array
) -> None:
    """Fill `cells` from the (nnz,) uint32 successors and their probabilities."""
    whole = float(_ONE << np.uint64(bits))
    for state in range(len(rows) - 1):
        first, size = np.int64(rows[state]), np.int64(rows[state + 1] - rows[state])
        # Entries short of one cell's worth go to the front of `order`, the others to its back.
        order = np.empty(size, np.int64)
        n_short, donor = 0, size
        for entry in range(first, first + size):
            order[n_short] = order[donor - 1] = entry
            short = probabilities[entry] * size < 1
            n_short += short
            donor -= not short
            cells[entry, 0] = np.uint64(whole)
            cells[entry, 1] = np.uint64(successors[entry]) * ((_ONE << _HALF) + _ONE)
        given = 0.0
        for taker in order[:n_short]:
            share = probabilities[taker] * size
            # A donor that has fallen short itself is topped up by the next one.
            while share < 1 and donor < size:
                cells[taker, 0] = np.uint64(max(share, 0.0) * whole)
                alias = np.uint64(successors[order[donor]])
                cells[taker, 1] = alias << _HALF | np.uint64(successors[taker])
                given += 1 - share
                taker = order[donor]
                share = probabilities[taker] * size - given
                if share < 1:
                    donor, given = donor + 1, 0.0


@inline
def _step(rows: Array, cells: Array, bits: int, state: Any, draw: float) -> Any:
    shift = np.uint64(bits)
    point = np.uint64(np.int64(draw * (1 << bits))) * (rows[state + _ONE] - rows[state])
    cell = rows[state] + (point >> shift)
    aliased = (point & ((_ONE << shift) - _ONE)) >= cells[cell, 0]
    return np.uint64(np.uint32(cells[cell, 1] >> (_HALF * np.uint64(aliased))))


@kernel
def walk(rows: Array, cells: Array, bits: int, draws: Floats, path: Ints) -> None:
    """Continue from path[0], with one step for each of the (T,) draws; `path` is (T + 1,)."""
    state = np.uint64(path[0])
    for t in range(len(draws)):
        state = _step(rows, cells, bits, state, draws[t])
        path[t + 1] = state


@kernel
def walk_until(
    rows: Array,
    cells: Array,
    bits: int,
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
            states[walker] = _step(rows, cells, bits, np.uint64(states[walker]), draws[used])
            steps[walker] += 1
            used += 1
    return len(states)
