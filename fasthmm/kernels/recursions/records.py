"""The arguments that the recursions share. A row holds K states, padded to `width`.

Beside these, a kernel may take `start` (width,), the prediction for each sequence's first step,
and `work` (WORK_ROWS, width), which is scratch space. An array with no rows is not used.

The scaled kernels for groups also take one group of equal stretches, with a row for each in
`start`, `carry` and `later`.
"""

from typing import NamedTuple

from fasthmm.arrays import Floats, Ints
from fasthmm.kernels.recursions.products import Matrix


class Chain(NamedTuple):
    """The transitions, in the form that the kernel names."""

    matrix: Matrix
    n_states: int
    #: The underflow guard's level, 0 to turn it off, or `LIFTED`.
    fade_level: float


class GuardedChain(NamedTuple):
    """The transitions for smoothing in log space; `log_step` describes `columns`."""

    matrix: Matrix
    transposed: Matrix
    columns: Matrix
    n_states: int


class Steps(NamedTuple):
    """The n steps of some sequences."""

    #: (m, width). Step t has the emission values ``table[rows[t]]``.
    table: Floats
    #: (m,). The logarithm of the factor that was divided out of each row of `table`.
    shifts: Floats
    #: (n,).
    rows: Ints
    #: The sequences to visit. They are not empty, and come longest first.
    order: Ints
    #: (n_sequences + 1,). Sequence s is the steps ``bounds[s]:bounds[s + 1]``.
    bounds: Ints


class Forward(NamedTuple):
    """What a forward pass fills."""

    #: (n, stride), with ``stride >= width``: a row for each step.
    lattice: Floats
    #: (n,). How each row of the lattice was scaled or shifted.
    scales: Floats
    #: (n_sequences,). With a carry, the logarithm of the factor that was divided out of it.
    scores: Floats
    #: (width,). The prediction for the step after the last, where one sequence goes on.
    carry: Floats


class Backward(NamedTuple):
    """What a backward pass begins with, and what it fills."""

    #: (n_sequences,). A factor of either sign for each sequence's results.
    weights: Floats
    #: (width,). What the step after the last hands back, where one sequence goes on.
    later: Floats
    #: (n, width).
    posteriors: Floats
    #: (n, stride). ``lattice[t, i] * A[i, j] * onward[t, j]`` is the posterior of a move after t.
    onward: Floats
