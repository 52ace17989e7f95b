"""Move a strip of steps between rows of steps and the vectors that run along them."""

import math

from fasthmm.arrays import Floats
from fasthmm.jit import inline
from fasthmm.jit.vector import Pointer, Vector, at, lane

#: The steps in one vector.
LANES = 16


@inline
def read_strip(X: Floats, first: int, strip: Pointer) -> int:
    """Set `strip` (D, LANES) to ``X[first : first + LANES].T``, and return how many steps exist."""
    n_steps, n_features = min(LANES, len(X) - first), X.shape[1]
    for d in range(n_features):
        column = at(X, first * n_features + d)
        for t in range(LANES):
            strip[d * LANES + t] = column[min(t, n_steps - 1) * n_features]
    return n_steps


@inline
def write_column(table: Floats, first: int, n_steps: int, state: int, values: Vector) -> None:
    """Set ``table[first : first + n_steps, state]`` to the first lanes of `values`."""
    width = table.shape[1]
    column = at(table, first * width + state)
    if n_steps == LANES:
        for t in range(LANES):
            column[t * width] = lane(values, t)
    else:
        for t in range(n_steps):
            column[t * width] = lane(values, t)


@inline
def write_padding(table: Floats, first: int, n_steps: int, n_states: int) -> None:
    """Set ``table[first : first + n_steps, n_states:]`` to -inf."""
    for state in range(n_states, table.shape[1]):
        for t in range(first, first + n_steps):
            table[t, state] = -math.inf
