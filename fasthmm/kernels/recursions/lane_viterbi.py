"""Viterbi's algorithm with a sequence in each lane; see `lanes`, `viterbi` and `backtrace`."""

import functools
import math
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, variant
from fasthmm.jit.gather import LANES, load_states
from fasthmm.jit.vector import at, load, local, maximum, select, splat, store
from fasthmm.kernels.recursions.backtrace import first_best
from fasthmm.kernels.recursions.lanes import enter_group, lane_product, states_used
from fasthmm.kernels.recursions.records import Chain, Steps


@functools.cache
def viterbi_in_lanes(width: int) -> Callable[..., None]:
    """Make the kernel that fills `path` and `scores`. `work` is (longest * width, LANES)."""
    multiply = lane_product(width, tropical=True, backward=False)
    size = width * LANES

    @kernel
    @variant(width)
    def viterbi_lanes(
        chain: Chain, start: Floats, steps: Steps, scores: Floats, path: Ints, work: Floats
    ) -> None:
        (columns, n_states, _), (table, _, rows, order, bounds) = chain, steps
        firsts, lasts = local(LANES, np.int64), local(LANES, np.int64)
        lengths, best = local(LANES, np.float64), local(size, np.float64)
        offsets, states = local(LANES, np.int64), local(LANES, np.int32)
        used = states_used(width, n_states)
        for head in range(0, len(order), LANES):
            longest = enter_group(order, head, bounds, firsts, lasts, lengths)
            for j in range(used):
                store(best, j * LANES, splat(start[j], LANES))
            for step in range(longest):
                delta = at(work, step * size)
                for lane in range(LANES):
                    offsets[lane] = at(rows, min(firsts[lane] + step, lasts[lane]))[0] * width
                for j in range(0, used, 2):
                    first, second = load_states(table, offsets, j)
                    store(delta, j * LANES, load(best, j * LANES, LANES) + first)
                    store(delta, (j + 1) * LANES, load(best, (j + 1) * LANES, LANES) + second)
                if step + 1 < longest:
                    multiply(at(columns, 0), delta, best, n_states)
            # `states` holds each state times the width, which is the offset of its column.
            store(states, 0, splat(0.0, LANES))
            n_members, begun = min(LANES, len(order) - head), 0
            for step in range(longest - 1, -1, -1):
                delta = at(work, step * size)
                top, sources = splat(-math.inf, LANES), splat(0.0, LANES)
                for i in range(0, used, 2):
                    first, second = load_states(columns, states, i)
                    first += load(delta, i * LANES, LANES)
                    second += load(delta, (i + 1) * LANES, LANES)
                    sources = select(first >= top, i * width, sources)
                    top = maximum(first, top)
                    sources = select(second >= top, (i + 1) * width, sources)
                    top = maximum(second, top)
                store(states, 0, sources)
                while begun < n_members and firsts[begun] + step == lasts[begun]:
                    state = first_best(at(delta, begun), n_states, LANES)
                    at(scores, order[head + begun])[0] = delta[state * LANES + begun]
                    states[begun] = state * width
                    begun += 1
                if begun == LANES:
                    for lane in range(LANES):
                        at(path, firsts[lane])[step] = np.uint32(states[lane]) // np.uint32(width)
                else:
                    for lane in range(begun):
                        at(path, firsts[lane])[step] = np.uint32(states[lane]) // np.uint32(width)

    return viterbi_lanes
