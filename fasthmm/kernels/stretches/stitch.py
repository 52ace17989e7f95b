"""Turn the drafts of `doubts` into Viterbi's own path and score, to the last bit.

Along a path that is certain, the running sum of its terms is the true delta. So the plain recursion
can begin again from any certain step, and its choices up to the next are the true ones. It runs
through every doubt, and into each stretch until the draft's deltas agree with its own.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import inline, kernel, uncounted, variant
from fasthmm.jit.vector import Pointer, at, load, store
from fasthmm.kernels.recursions.backtrace import dense_predecessor, first_best
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.products import Matrix, product
from fasthmm.kernels.recursions.records import Chain
from fasthmm.kernels.stretches.doubts import Draft, pitch_of, slack_for


class Progress(NamedTuple):
    """What is carried from piece to piece."""

    #: (m, width). The deltas since the last certain step.
    pending: Floats
    #: (2, width). The best scores before the next step's emission, and before the first pending.
    bests: Floats
    #: (3,). The steps that are done, those of them that are pending, and those run in full.
    counts: Ints
    #: (1,). The score, once the sequence has ended.
    score: Floats


@inline
def _joins(delta: Pointer, guessed: Pointer, draft: Draft, n_states: int) -> bool:
    """Whether the rows agree to a quarter of the slack, and that is enough at the true size."""
    low, high = math.inf, -math.inf
    for j in range(n_states):
        other = guessed[j * draft.n_stretches]
        if delta[j] > -math.inf or other > -math.inf:
            low, high = min(low, delta[j] - other), max(high, delta[j] - other)
    slack, size = draft.sizes[0], max(abs(low), abs(high)) + draft.sizes[1]
    return bool(high - low <= slack / 4 and slack_for(size, draft.length) <= slack < math.inf)


@functools.cache
def stitch(layout: Layout) -> Callable[..., bool]:
    """Make the kernel for the next piece. It returns False where too many steps are pending.

    The draft's path is a part of the sequence's, whose pending steps before it are filled too.
    """
    multiply, predecessor = product(layout, True), dense_predecessor(layout)
    lanes, narrow = layout.lanes, layout.narrow

    @uncounted
    @kernel
    @variant(*layout)
    def stitch_piece(
        chain: Chain,
        columns: Matrix,
        steps: tuple[Floats, Ints],
        draft: Draft,
        progress: Progress,
        ends: bool,
    ) -> bool:
        (matrix, n_states, _), (pending, bests, counts, score) = chain, progress
        width, n_steps = lanes if narrow else pending.shape[1], len(steps[1])
        table, rows, moves = at(steps[0], 0), at(steps[1], 0), at(columns, 0)
        path, doubts, best = at(draft.path, 0), at(draft.doubts, 0), at(bests, 0)
        t, n_pending, joined, stretch, begun = 0, counts[1], False, 0, 0
        while t < n_steps and n_pending < len(pending):
            if t == begun + draft.length and stretch < draft.n_stretches:
                joined, stretch, begun = False, stretch + 1, t
            delta, emission = at(pending, n_pending * width), at(table, rows[t] * width)
            for j in range(0, width, lanes):
                store(delta, j, load(best, j, lanes) + load(emission, j, lanes))
            if not joined and stretch < draft.n_stretches:
                guessed = at(draft.lattice, (t - begun) * pitch_of(draft, n_states) + stretch)
                joined = _joins(delta, guessed, draft, n_states)
            counts[2] += 1
            last = ends and t == n_steps - 1
            if not last and (not joined or doubts[t]):
                multiply(matrix, delta, best, 1, n_states, width, t)
                t, n_pending = t + 1, n_pending + 1
                continue
            state = following = path[t] = first_best(delta, n_states, 1) if last else path[t]
            for k in range(1, n_pending + 1):
                following = predecessor(at(delta, -k * width), columns, following, width)
                following = path[t - k] = min(following, n_states - 1)
            running, t, n_pending = delta[state], t + 1, 0
            if last:
                score[0] = running
                break
            # A stretch's last step is always in doubt.
            while not doubts[t]:
                running += moves[path[t] * width + state]
                state = path[t]
                running += table[rows[t] * width + state]
                t += 1
            for j in range(width):
                best[j] = best[width + j] = running + moves[j * width + state]
        counts[0], counts[1] = counts[0] + t, n_pending
        return t == n_steps

    return stitch_piece
