"""The steps of a padded batch, where they lie: step t is the row ``places[t]`` of `values` (m, K).

The values are float32 or float64.
"""

import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import kernel
from fasthmm.jit.vector import at


@kernel
def fill_places(lengths: Ints, apart: int, step: int, places: Ints) -> None:
    """Fill `places` (n,), if the sequences' first rows are `apart`, and their steps `step`."""
    t = 0
    for s in range(len(lengths)):
        for k in range(lengths[s]):
            places[t + k] = s * apart + k * step
        t += lengths[s]


@kernel
def largest_at(values: Array, places: Ints) -> float:
    """The largest value of any step, if that is above 0; NaN if any is."""
    n_states = values.shape[1]
    tops = np.zeros(n_states, values.dtype)
    for place in places:
        row = at(values, place * n_states)
        for k in range(n_states):
            tops[k] = row[k] if (row[k] > tops[k]) | (row[k] != row[k]) else tops[k]
    largest = 0.0
    for top in tops:
        largest = top if top > largest or top != top else largest
    return largest


@kernel
def gather_logs(values: Array, places: Ints, table: Floats) -> None:
    """Copy the steps into `table` (n, width), with -inf as padding."""
    n_states, width = values.shape[1], table.shape[1]
    for t in range(len(places)):
        row, out = at(values, places[t] * n_states), at(table, t * width)
        for k in range(n_states):
            out[k] = row[k]
        for k in range(n_states, width):
            out[k] = -math.inf


@kernel
def scatter_steps(table: Floats, places: Ints, values: Array) -> None:
    """The reverse of `gather_logs`."""
    n_states = values.shape[1]
    for t in range(len(places)):
        row, out = at(table, t * table.shape[1]), at(values, places[t] * n_states)
        for k in range(n_states):
            out[k] = row[k]
