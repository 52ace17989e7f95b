"""The forms of a transition matrix, for kernels that are handed the plain (K, K) one each time.

A memo, (N_PARTS, width + n_ceilings, width), keeps the last matrix with the forms made of it so
far. Comparing and packing here costs a small part of what it would in Python.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, subroutine
from fasthmm.jit.vector import at
from fasthmm.kernels.recursions.fading import fade_level_for
from fasthmm.kernels.recursions.layout import SPARSE, Layout, pack, unpack_columns
from fasthmm.kernels.recursions.products import Matrix
from fasthmm.kernels.recursions.pruning import fill_ceilings
from fasthmm.kernels.recursions.scans import all_between, smallest

N_PARTS = 7
# NumPy's integers, because Numba would compile a function again for each of Python's.
PLAIN, TRANSPOSED, LOGS, LOG_COLUMNS, _MATRIX, _READY, _FADE_LEVEL = np.arange(N_PARTS)


def forget(memo: Floats) -> None:
    """Make a new memo match no matrix."""
    memo[_MATRIX, 0, 0] = math.nan


@subroutine
def remember(transmat: Floats, memo: Floats) -> bool:
    """Make `memo` that of `transmat`, unless it has NaN, +inf or a negative entry; say which."""
    given, known, same = transmat.ravel(), at(memo[_MATRIX], 0), True
    for k in range(len(given)):
        same &= given[k] == known[k]
    if same or not all_between(given, 0.0, math.inf):
        return same
    for k in range(len(given)):
        known[k] = given[k]
    for form in range(_MATRIX):
        at(memo[_READY], 0)[form] = 0.0
    memo[_FADE_LEVEL, 0, 0] = fade_level_for(smallest(transmat), given, given[:0], False)
    return True


@inline
def fade_level(memo: Floats) -> float:
    """The underflow guard's level for the remembered matrix."""
    return float(memo[_FADE_LEVEL, 0, 0])


@subroutine
def _packed(transmat: Floats, memo: Floats, form: Any) -> Floats:
    ready = at(memo[_READY], 0)
    if not ready[form]:
        if form == LOG_COLUMNS:  # it is asked for after `LOGS`
            unpack_columns(memo[LOGS], memo[form][: memo.shape[2]])
        else:
            pack(transmat, form == TRANSPOSED, form == LOGS, memo[form])
        if form == LOGS:
            fill_ceilings(memo[form])
        ready[form] = 1.0
    part: Floats = memo[form]
    return part


@subroutine
def _columns(transmat: Floats, transpose: bool, logs: bool, n_columns: int) -> Matrix:
    """The (starts, sources, values) of the nonzeros in the first columns."""
    count = 0
    for i in range(n_columns):
        for j in range(n_columns):
            count += transmat[i, j] != 0.0
    starts = np.zeros(n_columns + (n_columns > 0), np.int64)
    sources, values, count = np.empty(count, np.int64), np.empty(count), 0
    for j in range(n_columns):
        for i in range(n_columns):
            value = transmat[j, i] if transpose else transmat[i, j]
            if value:
                sources[count], values[count] = i, math.log(value) if logs else value
                count += 1
        starts[j + 1] = count
    return starts, sources, values


@inline
def _sparse(transmat: Floats, _: Floats, form: Any) -> Matrix:
    return _columns(transmat, form == TRANSPOSED, form >= LOGS, len(transmat))


def forms(layout: Layout) -> Callable[[Floats, Floats, Any], Matrix]:
    """The function from the remembered matrix, its memo and a form's number to that form."""
    return _sparse if layout == SPARSE else _packed


@inline
def guard_columns(transmat: Floats, memo: Floats, form: Any) -> Matrix:
    """The columns that `log_step` needs beside the `PLAIN` or the `TRANSPOSED` form."""
    return _columns(transmat, form == TRANSPOSED, True, len(transmat) if fade_level(memo) else 0)
