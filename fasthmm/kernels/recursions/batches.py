"""Bookkeeping for ragged batches."""

import numpy as np

from fasthmm.arrays import Ints
from fasthmm.kernels.jit import kernel


@kernel
def accumulate_lengths(lengths: Ints, n_steps: int, bounds: Ints) -> int:
    """Fill `bounds` (n_sequences + 1,) with the running sums of `lengths`.

    Return the first sequence whose length is negative or runs past `n_steps`, or else -1.
    """
    end = bounds[0] = 0
    for s in range(len(lengths)):
        if not 0 <= lengths[s] <= n_steps - end:
            return s
        end += lengths[s]
        bounds[s + 1] = end
    return -1


@kernel
def order_longest_first(bounds: Ints, order: Ints) -> int:
    """Fill `order` (n_sequences,) by a stable counting sort; return how many are not empty."""
    longest = 0
    for s in range(len(order)):
        longest = max(longest, bounds[s + 1] - bounds[s])
    places = np.zeros(longest + 2, np.int64)
    for s in range(len(order)):
        places[longest - (bounds[s + 1] - bounds[s]) + 1] += 1
    for rank in range(longest):
        places[rank + 1] += places[rank]
    n_filled = int(places[longest])
    for s in range(len(order)):
        rank = longest - (bounds[s + 1] - bounds[s])
        order[places[rank]] = s
        places[rank] += 1
    return n_filled
