"""Runs of steps that take turns in a scaled kernel, so that none waits for its own last product.

The members of a group are short sequences, or the stretches of a long one. All stretches but one
begin from a guess. Each is then run again from its neighbour's end, until the two runs `agree`; a
chain that never forgets is simply run twice.
"""

from typing import NamedTuple

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import inline
from fasthmm.jit.vector import Pointer, at
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.records import Forward, Steps
from fasthmm.kernels.stepwise.products import Matrices
from fasthmm.kernels.stretches.seams import TOLERANCE

MOST_MEMBERS = 4
#: Runs are compared once in so many steps.
PATIENCE = 4
# A sequence with fewer steps is not worth cutting.
_LONG = 512


class Place(NamedTuple):
    """What a step works on. Unlike arrays, pointers cost nothing to hand to a subroutine."""

    #: The fields of `Matrices`.
    matrices: Pointer
    picks: Pointer
    #: Those of `Steps` and of `Forward`.
    table: Pointer
    rows: Pointer
    lattice: Pointer
    scales: Pointer
    #: Two rows of scratch space: one for the step, and one for the row that a rerun replaces.
    spare: Pointer
    old: Pointer
    n_states: int
    width: int


@inline
def place_of(matrices: Matrices, steps: Steps, done: Forward, work: Floats) -> Place:
    """The place of a kernel's arguments. The rows of `work` from the third are the members'."""
    width = work.shape[1]
    return Place(
        at(matrices.table, 0),
        at(matrices.rows, 0),
        at(steps.table, 0),
        at(steps.rows, 0),
        at(done.lattice, 0),
        at(done.scales, 0),
        at(work, 0),
        at(work, width),
        matrices.table.shape[1],
        width,
    )


def group_size(layout: Layout) -> int:
    """The members of a group. A wide row's product has enough to do without waiting."""
    return MOST_MEMBERS if layout.narrow and layout.lanes <= 8 else 1


@inline
def enter_group(order: Ints, bounds: Ints, size: int, firsts: Pointer, ends: Pointer) -> int:
    """Set the ranges of `size` members, from the first sequences of `order`; return how many.

    That is 0 for the stretches of one. No member is longer than the one before; some may be empty.
    """
    first = bounds[order[0]]
    length = bounds[order[0] + 1] - first
    if length >= _LONG:
        # An odd length keeps the stretches out of each other's sets of the cache.
        share = -(-length // size) | 1
        for g in range(size):
            firsts[g], ends[g] = first + g * share, first + min((g + 1) * share, length)
        return 0
    count = min(size, len(order))
    for g in range(size):
        s = order[min(g, count - 1)]
        firsts[g], ends[g] = bounds[s], bounds[s + 1] if g < count else bounds[s]
    return count


@inline
def shared_steps(size: int, firsts: Pointer, ends: Pointer) -> int:
    """How many of their first steps the members take in turns. None is a member's last."""
    return int(max(0, ends[size - 1] - firsts[size - 1] - 1)) if size > 1 else 0


@inline
def agree(new: Pointer, old: Pointer, ratio: float, n_states: int) -> bool:
    """Whether the row `new` is `old` times `ratio`, in every component; see `seams`."""
    same = True
    for j in range(n_states):
        same &= abs(new[j] - old[j] * ratio) <= TOLERANCE * abs(new[j])
    return same
