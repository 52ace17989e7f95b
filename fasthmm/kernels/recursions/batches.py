"""Bookkeeping for ragged batches."""

import numpy as np

from fasthmm.arrays import Ints
from fasthmm.jit import kernel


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


@kernel
def cut_spans(bounds: Ints, n_shares: int, longest: int, spans: Ints) -> int:
    """Fill `spans` (2 * n_shares, 2) with ranges of sequences, and return how many there are.

    A range ends with the sequence that completes an equal share of the steps. If that sequence is
    longer than `longest`, it gets a range of its own. Ranges with no steps are left out.
    """
    count = first = 0
    for share in range(1, n_shares + 1):
        target = bounds[-1] if share == n_shares else int(bounds[-1] * (share / n_shares))
        below, end = first, len(bounds) - 1
        if bounds[first] >= target:
            continue
        while end - below > 1:
            middle = (below + end) // 2
            below, end = (middle, end) if bounds[middle] < target else (below, middle)
        if bounds[end] - bounds[below] > longest:
            if bounds[first] < bounds[below]:
                spans[count, 0], spans[count, 1] = first, below
                count += 1
            first = below
        spans[count, 0], spans[count, 1] = first, end
        count, first = count + 1, end
    return count
