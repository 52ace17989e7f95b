"""The lattice of a second-order model, and the score of a step in it.

A token's entry is ``first << 4 | count``: its candidates are ``pool[first : first + count]``. A
node is a pair of candidates of two neighbouring tokens; with nb candidates before, the pair (b, c)
is node ``c * nb + b`` of its column. A sentence has the boundary on either side.

Scores are logarithms in integer units, so that sums are exact and the best path does not depend on
the order in which they are taken.
"""

from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel

UNIT = 256  # in one nat
MAX_CANDIDATES = 8
LANES = 8
BOUNDARY = 1  # the entry of pool[0], which stands for the sentence boundary

CANDIDATE = np.dtype(
    [
        ("pairs", "u4"),  # where its state's row starts in Steps.states
        ("context", "u4"),  # where its word's scores start in Steps.contexts
        ("state", "u2"),
        ("group", "u2"),
        ("tag", "u2"),
        ("score", "i2"),
    ]
)


class Steps(NamedTuple):
    """The scores of moving from states a, b to state c, as flat int16 tables."""

    width: int  # the number of groups, rounded up to whole vectors
    groups: Array  # (n_states, width, width): log P(group of c | group of a, b)
    states: Array  # [b, c] log P(c | its group, b)
    contexts: Array  # [word and tag, group, side] the word's score with that group before or after


@inline
def unpack(entry: int) -> tuple[int, int]:
    """Return the first candidate of an entry, and how many it has."""
    return entry >> 4, entry & 15


@inline
def entry_at(entries: Array, i: int, first: int, last: int) -> int:
    """Return token i's entry, or the boundary's outside ``first <= i < last``. There is a token."""
    # With a branch here Numba would count references to `entries`, at a cost for every token.
    inside = (first <= i) & (i < last)
    return int(entries[np.uint64(i * inside)] * inside + BOUNDARY * (1 - inside))


@inline
def row_after(a: Any, b: Any, width: int) -> Any:
    """Return where the scores of the groups that follow candidates a, b start."""
    return (b["state"] * width + a["group"]) * width


@inline
def triple_score(steps: Steps, a: Any, b: Any, c: Any) -> Any:
    """Return the part of a step's score that depends on the candidate two tokens back."""
    return np.int64(steps.groups[np.uint64(row_after(a, b, steps.width) + c["group"])])


@inline
def pair_score(steps: Steps, b: Any, c: Any) -> Any:
    """Return the rest of it: c's state and word after b, and b's word now that c follows."""
    return (
        c["score"]
        + steps.states[b["pairs"] + c["state"]]
        + steps.contexts[c["context"] + 2 * b["group"]]
        + steps.contexts[b["context"] + 2 * c["group"] + 1]
    )


@kernel
def most_nodes(entries: Array, bounds: Array) -> int:
    """Return the number of nodes in the largest of the sentences' lattices."""
    most = 0
    for sentence in range(len(bounds) - 1):
        total = before = 1
        for i in range(bounds[sentence], bounds[sentence + 1]):
            count = entries[np.uint64(i)] & 15
            total += before * count
            before = count
        most = max(most, total + before)
    return most
