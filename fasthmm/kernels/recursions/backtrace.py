"""The backtrace of Viterbi's algorithm, over the lattice of delta.

Among equal scores the lowest state wins at a sequence's last step and the highest before it, or
with `lowest_ties` the lowest throughout.

The chain's matrix is the logarithms of the transitions into each state: (width, width), or for the
sparse layout (starts, sources, values). `following` is the state after the last step, where one
sequence goes on, and otherwise -1. The kernels fill `path` (n,), and add a path's last delta to its
score.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Ints
from fasthmm.jit import inline, kernel, variant
from fasthmm.jit.instructions import pop_bit, prefetch
from fasthmm.jit.vector import (
    Pointer,
    at,
    bits_of,
    lane,
    last_of,
    load,
    local,
    maximum,
    peak,
    select,
    splat,
)
from fasthmm.kernels.recursions.layout import GROUP, LANE_NUMBERS, SPARSE, Layout
from fasthmm.kernels.recursions.products import Matrix
from fasthmm.kernels.recursions.records import Chain, Forward, Steps


@inline
def first_best(delta: Pointer, n_states: int, stride: int) -> int:
    """The lowest state with the highest score."""
    state, best = 0, delta[0]
    for i in range(1, n_states):
        state = i if delta[i * stride] > best else state
        best = max(best, delta[i * stride])
    return state


@inline
def sparse_predecessor(delta: Pointer, columns: Matrix, state: int, lowest_ties: bool) -> int:
    """The state from which `state` is best reached."""
    starts, sources, values = at(columns[0], 0), at(columns[1], 0), at(columns[2], 0)
    found, best = 0, -math.inf
    for k in range(starts[state], starts[state + 1]):
        score = delta[sources[k]] + values[k]
        if score > best if lowest_ties else score >= best:
            found, best = sources[k], score
    return found


@functools.cache
def dense_predecessor(
    layout: Layout, lowest_ties: bool = False
) -> Callable[[Pointer, Matrix, int, int], int]:
    """Make the search that does as `sparse_predecessor`, in a dense matrix."""
    lanes, narrow = layout.lanes, layout.narrow

    @inline
    @variant(*layout, lowest_ties)
    def predecessor(delta: Pointer, columns: Matrix, state: int, width: int) -> int:
        column = at(columns, state * width)
        scores = load(delta, 0, lanes) + load(column, 0, lanes)
        if narrow:
            best = scores >= peak(scores)
            return int(pop_bit(np.uint64(bits_of(best)))[0] if lowest_ties else last_of(best))
        # Each lane keeps its own best block, so that no branch depends on the scores.
        blocks = splat(0.0, lanes)
        for i in range(lanes, width, lanes):
            prefetch(delta, i - 2 * width)
            candidates = load(delta, i, lanes) + load(column, i, lanes)
            blocks = select(candidates > scores if lowest_ties else candidates >= scores, i, blocks)
            scores = maximum(candidates, scores)
        best, sources = scores >= peak(scores), blocks + load(LANE_NUMBERS, 0, lanes)
        if lowest_ties:
            return -int(lane(peak(select(best, 0.0 - sources, -width)), 0))
        return int(lane(peak(select(best, sources, 0.0)), 0))

    return predecessor


@functools.cache
def backtrace_in_groups(layout: Layout, lowest_ties: bool = False) -> Callable[..., None]:
    """Make the kernel that traces a group of sequences together, so that their searches overlap."""
    lanes, narrow = layout.lanes, layout.narrow
    sparse, predecessor = layout == SPARSE, dense_predecessor(layout, lowest_ties)

    @kernel
    @variant(*layout, lowest_ties)
    def backtrace_group(
        chain: Chain, steps: Steps, done: Forward, following: int, path: Ints
    ) -> None:
        (columns, n_states, _), (_, _, _, order, bounds) = chain, steps
        lattice, _, scores, _ = done
        width = lanes if narrow else n_states + -n_states % lanes
        stride = lanes if narrow else lattice.shape[1]
        lasts, lengths = local(GROUP, np.int64), local(GROUP, np.int64)
        states = local(GROUP, np.int64)
        for head in range(0, len(order), GROUP):
            active = min(GROUP, len(order) - head)
            for g in range(active):
                s = order[head + g]
                lasts[g], lengths[g] = bounds[s + 1] - 1, bounds[s + 1] - bounds[s]
                states[g] = following
                if following < 0:
                    states[g] = path[lasts[g]] = first_best(
                        at(lattice, lasts[g] * stride), n_states, 1
                    )
                    scores[s] += lattice[lasts[g], states[g]]
            for step in range(1 if following < 0 else 0, lengths[0]):
                while lengths[active - 1] == step:
                    active -= 1
                for g in range(active):
                    t = lasts[g] - step
                    delta = at(lattice, t * stride)
                    if sparse:
                        state = sparse_predecessor(delta, columns, states[g], lowest_ties)
                    else:
                        state = predecessor(delta, columns, states[g], width)
                    # Only on an impossible sequence can the padding tie with a state.
                    states[g] = at(path, t)[0] = min(state, n_states - 1)

    return backtrace_group


@functools.cache
def backtrace_by_table(layout: Layout) -> Callable[..., None]:
    """Make the kernel for a few states, which finds the predecessors of all of them at each step.

    That work does not wait for the step before, so only shifts are left in the chain: bit s of
    `odd` and of `high` are the two bits of the predecessor of state s.
    """
    width = layout.lanes

    @kernel
    @variant(width)
    def backtrace(chain: Chain, steps: Steps, done: Forward, following: int, path: Ints) -> None:
        (columns, n_states, _), (_, _, _, order, bounds) = chain, steps
        lattice, _, scores, _ = done
        matrix = local(16, np.float64)
        for i in range(width):
            for j in range(width):
                # NaN wins no comparison, so the padding is never a predecessor.
                matrix[i * width + j] = columns[j, i] if max(i, j) < n_states else math.nan
        for s in order:
            state, end = following, bounds[s + 1]
            if following < 0:
                end -= 1
                state = path[end] = first_best(at(lattice, end * width), n_states, 1)
                scores[s] += lattice[end, state]
            for t in range(end - 1, bounds[s] - 1, -1):
                delta = at(lattice, t * width)
                first = delta[0] + load(matrix, 0, width)
                second = delta[1] + load(matrix, width, width)
                odd, high = bits_of(second >= first), 0
                if width == 4:
                    third = delta[2] + load(matrix, 2 * width, width)
                    fourth = delta[3] + load(matrix, 3 * width, width)
                    high = bits_of(maximum(fourth, third) >= maximum(second, first))
                    odd = odd & ~high | bits_of(fourth >= third) & high
                state = at(path, t)[0] = odd >> state & 1 | high << 1 >> state & 2

    return backtrace
