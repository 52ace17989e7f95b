"""Viterbi's path through a stretch that began from a guess, and the steps where it is in doubt.

The guess's deltas are rounded otherwise than the true ones, so a choice is certain only if it wins
by a `slack`. From all the states at the stretch's end, every choice within that slack is followed
back. A step is in doubt unless one state alone is left. `stitch` settles the rest.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import inline, kernel, subroutine, uncounted, variant
from fasthmm.jit.gather import LANES, load_states
from fasthmm.jit.instructions import prefetch
from fasthmm.jit.vector import (
    Pointer,
    Vector,
    any_of,
    at,
    bits_of,
    fma,
    lane,
    load,
    local,
    maximum,
    peak,
    select,
    splat,
    store,
    total,
)
from fasthmm.kernels.recursions.lanes import lane_product, states_used
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.records import Chain

#: No transition's logarithm is larger in size.
LARGEST_LOG = 745.0
_AHEAD = 512


class Draft(NamedTuple):
    """Stretches of equal length, and a path through each. The steps after them are in doubt."""

    #: Step s of stretch g has its delta j at ``s * pitch + j * n_stretches + g``; see `pitch_of`.
    lattice: Floats
    n_stretches: int
    length: int
    #: (n,). 1 where the path is in doubt; it comes filled with 0.
    doubts: Array
    #: (n,).
    path: Ints
    #: (2,). The slack, and the size of the largest finite delta.
    sizes: Floats


@inline
def pitch_of(draft: Draft, n_states: int) -> int:
    """How far apart the lattice's steps are."""
    stride = draft.lattice.shape[1]
    return int(stride if draft.n_stretches == 1 else LANES * states_used(stride, n_states))


@inline
def slack_for(size: float, length: int) -> float:
    """What a choice must win by, in a stretch whose deltas have at most this size.

    Each step rounds twice, in both runs and for both rivals. That comes to two thirds of this.
    """
    return 6.0 * (length + 1) * 2.0**-52 * (size + LARGEST_LOG)


@inline
def _larger_square(delta: Vector, so_far: Vector) -> Vector:
    """The difference is NaN for -inf, which `maximum` then passes over."""
    return maximum(fma(delta, delta, delta - delta), so_far)


@inline
def _set_sizes(draft: Draft, squares: Vector, gain: float, n_so_far: int) -> float:
    """Choose a slack that will do if the steps so far gained about as much as these."""
    reach, per_step = math.sqrt(lane(peak(squares), 0)), abs(gain) / draft.length
    draft.sizes[0] = slack_for(2.0 * (reach + n_so_far * (0.25 + per_step)), draft.length)
    draft.sizes[1] = reach
    return float(draft.sizes[0])


@functools.cache
def _follow(layout: Layout) -> Callable[..., int]:
    """Make the walk back from `state`, or with -1 from every state, at a step of a stretch.

    Among several stretches it stops once one state is left. It returns the step that it reached.
    """
    lanes = layout.lanes

    @uncounted
    @subroutine
    @variant(*layout)
    def follow_choices(
        chain: Chain, draft: Draft, stretch: int, step: int, state: int, work: Floats
    ) -> int:
        (columns, n_states, _), width = chain, work.shape[1]
        (lattice, apart, length, doubts, path, sizes), pitch = draft, pitch_of(draft, n_states)
        copied, leads, members = at(work, 0), at(work, width), at(work, 2 * width)
        deltas, first, count = at(lattice, stretch), stretch * length, 0
        for j in range(width):
            copied[j] = -math.inf
        for j in range(n_states):
            if j == state or (state < 0 and deltas[step * pitch + j * apart] > -math.inf):
                members[count] = j
                count += 1
        if state < 0:
            doubts[first + step] = 1
        while step > 0:
            step -= 1
            delta = at(deltas, step * pitch)
            if apart > 1:
                for j in range(n_states):
                    copied[j] = delta[j * apart]
                delta = copied
            for k in range(count):
                column, top = at(columns, int(members[k]) * width), splat(-math.inf, lanes)
                for i in range(0, width, lanes):
                    prefetch(delta, i - 2 * width)
                    top = maximum(load(delta, i, lanes) + load(column, i, lanes), top)
                least = peak(top) - sizes[0]
                for i in range(0, width, lanes):
                    close = load(delta, i, lanes) + load(column, i, lanes) > least
                    store(leads, i, select(close, 1.0, load(leads, i, lanes) if k else least * 0.0))
            count, n_blocks = 0, width // lanes if count else 0
            for i in range(0, n_blocks * lanes, lanes):
                bits = bits_of(load(leads, i, lanes) == 1.0)
                for j in range(lanes if bits else 0):
                    members[count] = i + j
                    count += bits >> j & 1
            if count != 1:
                doubts[first + step] = 1
            elif apart > 1:
                break
            else:
                path[first + step] = int(members[0])
        return step

    return follow_choices


@functools.cache
def draft_from_rows(layout: Layout) -> Callable[..., None]:
    """Make the kernel for one stretch, whose lattice is filled. The chain is `backtrace`'s."""
    follow, lanes = _follow(layout), layout.lanes

    @kernel
    @variant(*layout)
    def draft_rows(chain: Chain, draft: Draft, n_so_far: int, work: Floats) -> None:
        lattice, last, squares = draft.lattice, draft.length - 1, splat(0.0, lanes)
        for t in range(draft.length):
            for j in range(0, work.shape[1], lanes):
                squares = _larger_square(load(lattice, t * lattice.shape[1] + j, lanes), squares)
        gain = -math.inf
        for j in range(chain.n_states):
            gain = max(gain, lattice[last, j])
        _set_sizes(draft, squares, gain, n_so_far)
        follow(chain, draft, np.int64(0), last, np.int64(-1), work)

    return draft_rows


@functools.cache
def draft_in_lanes(layout: Layout, width: int) -> Callable[..., None]:
    """Make the kernel for a stretch in each lane. It fills the lattice too, from even guesses."""
    multiply, follow = lane_product(width, tropical=True, backward=False), _follow(layout)
    size, n_moves = width * LANES, width * width

    @inline
    @variant(width)
    def moves_into(columns: Pointer, states: Vector, offsets: Pointer, i: int) -> Vector:
        """The transitions from i and i + 1 into each lane's state."""
        if width > 4:
            return load_states(columns, offsets, i)
        first, second = splat(columns[i], LANES), splat(columns[i + 1], LANES)
        for j in range(1, width):
            first = select(states == j, columns[j * width + i], first)
            second = select(states == j, columns[j * width + i + 1], second)
        return first, second

    @kernel
    @variant(width)
    def draft_lanes(
        chain: Chain, table: Floats, rows: Ints, draft: Draft, n_so_far: int, work: Floats
    ) -> None:
        n_states, lattice, length = chain.n_states, at(draft.lattice, 0), draft.length
        used, path, columns = (
            states_used(width, n_states),
            at(draft.path, 0),
            local(n_moves, np.float64),
        )
        best, offsets = local(size, np.float64), local(LANES, np.int64)
        chosen, followed = local(LANES, np.int64), local(LANES, np.int64)
        for k in range(n_moves):
            columns[k] = at(chain.matrix, k)[0]
        squares = states = splat(0.0, LANES)
        for j in range(used):
            store(best, j * LANES, states)
        for step in range(length):
            delta = at(lattice, step * used * LANES)
            for g in range(LANES):
                offsets[g] = at(rows, g * length + step)[0] * width
            for j in range(0, used, 2):
                pair = load_states(table, offsets, j)
                for k in range(2):
                    value = load(best, (j + k) * LANES, LANES) + (pair[1] if k else pair[0])
                    prefetch(delta, (j + k) * LANES + _AHEAD)
                    store(delta, (j + k) * LANES, value)
                    squares = _larger_square(value, squares)
            multiply(columns, delta, best, n_states)
        delta, top = at(lattice, (length - 1) * used * LANES), splat(-math.inf, LANES)
        for j in range(n_states):
            states = select(load(delta, j * LANES, LANES) > top, j, states)
            top = maximum(load(delta, j * LANES, LANES), top)
        slack = _set_sizes(draft, squares, lane(total(top), 0) / LANES, n_so_far)
        for g in range(LANES):
            followed[g] = follow(chain, draft, g, length - 1, np.int64(-1), work)
            if g == 1 and followed[0] == followed[1] == 0:
                # The chain does not forget, and the other lanes would only show the same.
                for t in range(LANES * length):
                    draft.doubts[t] = 1
                return
        store(chosen, 0, states)
        for step in range(length - 2, -1, -1):
            delta = at(lattice, step * used * LANES)
            for g in range(LANES):
                offsets[g] = chosen[g] * width
            top = second = splat(-math.inf, LANES)
            sources = splat(0.0, LANES)
            for i in range(0, used, 2):
                pair = moves_into(columns, states, offsets, i)
                for k in range(2):
                    prefetch(delta, (i + k) * LANES - _AHEAD)
                    score = load(delta, (i + k) * LANES, LANES) + (pair[1] if k else pair[0])
                    second = maximum(select(score < top, score, top), second)
                    sources = select(score > top, i + k, sources)
                    top = maximum(score, top)
            if any_of(second > top - slack):
                close = bits_of(second > top - slack)
                for g in range(LANES):
                    if close >> g & 1 and step < followed[g]:
                        followed[g] = follow(chain, draft, g, step + 1, chosen[g], work)
            states = sources
            store(chosen, 0, states)
            for g in range(LANES):
                path[g * length + step] = chosen[g]

    return draft_lanes
