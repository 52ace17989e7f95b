"""Runs of steps that take turns in a scaled kernel, so that none waits for its own last product.

The members of a group are short sequences, or the stretches of a long one. All stretches but one
begin from a guess. Each is then run again from its neighbour's end, until the two runs `agree`; a
chain that never forgets is simply run twice.
"""

from fasthmm.arrays import Ints
from fasthmm.jit import inline
from fasthmm.jit.vector import Pointer
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.stretches.seams import TOLERANCE

MOST_MEMBERS = 4
#: Runs are compared once in so many steps.
PATIENCE = 4
# A sequence with fewer steps is not worth cutting.
_LONG = 512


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
def agree(new: Pointer, old: Pointer, ratio: float, n_states: int) -> bool:
    """Whether the row `new` is `old` times `ratio`, in every component; see `seams`."""
    same = True
    for j in range(n_states):
        same &= abs(new[j] - old[j] * ratio) <= TOLERANCE * abs(new[j])
    return same
