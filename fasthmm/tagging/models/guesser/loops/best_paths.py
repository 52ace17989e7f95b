"""The best path through each sentence's candidates."""

import functools
from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel, variant
from fasthmm.jit.instructions import prefetch, relax
from fasthmm.tagging.models.guesser.loops.step_scores import (
    BOUNDARY,
    MAX_CANDIDATES,
    Steps,
    pair_score,
    row_after,
    unpack,
)

OUTLOOK_ROWS = 2 * MAX_CANDIDATES + 1
_NEVER = -(2**31)
_LEVEL_EVERY = 256  # tokens; scores are then brought back to 0, long before int32 overflows
_NEAR, _FAR = 4, 12  # how many tokens ahead scores, and candidates, are fetched


@inline
def _fetch_ahead(entries: Array, i: int, pool: Array, steps: Steps, width: int) -> None:
    """Fetch what later tokens need: the tables outgrow the cache, and waiting doubles the time."""
    far, count = unpack(entries[np.uint64(i + _FAR)])
    prefetch(pool, far)
    prefetch(pool, far + count)
    before = pool[np.uint64(unpack(entries[np.uint64(i + _NEAR)])[0])]
    here = pool[np.uint64(unpack(entries[np.uint64(i + _NEAR + 1)])[0])]
    prefetch(steps.contexts, here["context"])
    prefetch(steps.states, before["pairs"] + here["state"])
    prefetch(steps.groups, row_after(before, here, width))


@functools.cache
def best_paths_kernel(width: int) -> Callable[..., None]:
    """Return the Viterbi kernel for steps of the given width."""

    @kernel
    @variant(width)
    def best_paths(
        entries: Array,
        bounds: Array,
        pool: Array,
        steps: Steps,
        outlook: Array,
        back: Array,
        ranks: Array,
        tags: Array,
    ) -> None:
        """Put the rank and the tag of each token's candidate on the best path in two (n,) arrays.

            delta(b, c) = outlook(b)[group of c] + pair_score(b, c)
            outlook(c)[g] = max over b of delta(b, c) + log P(g | group of b, c)

        An outlook covers every group g at once, in a vector, so the work is a loop over pairs of
        candidates and not over triples. It holds ``score << 3 | 7 - b``: one maximum finds both
        the score and the back-pointer.

        `outlook` is int32, OUTLOOK_ROWS * width; `back` has a byte for each node of a sentence.
        """
        never = (OUTLOOK_ROWS - 1) * width
        for g in range(width):
            outlook[never + g] = _NEVER
        for sentence in range(len(bounds) - 1):
            first, last = bounds[sentence], bounds[sentence + 1]
            now, later = 0, MAX_CANDIDATES * width
            relax(width, outlook, now, never, steps.groups, 0, 7)
            b0, nb = node, nc = 0, 1
            for i in range(first, last + 1):
                if i + _FAR < len(entries):
                    _fetch_ahead(entries, i, pool, steps, width)
                c0, nc = unpack(entries[np.uint64(i)] if i < last else BOUNDARY)
                if nb + nc == 2:  # every path takes this step, so its score does not matter
                    before, here = pool[np.uint64(b0)], pool[np.uint64(c0)]
                    back[np.uint64(node)] = outlook[np.uint64(now + here["group"])]
                    row = row_after(before, here, width)
                    relax(width, outlook, now, never, steps.groups, row, 7)
                    node, b0 = node + 1, c0
                    continue
                if i % _LEVEL_EVERY == 0:
                    level = outlook[np.uint64(now)] >> 3 << 3
                    for g in range(nb * width):
                        outlook[np.uint64(now + g)] -= level
                b = c = 0
                while c < nc:  # one flat loop is one branch to mispredict
                    before, here = pool[np.uint64(b0 + b)], pool[np.uint64(c0 + c)]
                    best = outlook[np.uint64(now + b * width + here["group"])]
                    back[np.uint64(node)] = best
                    node += 1
                    delta = (best | 7) + (pair_score(steps, before, here) << 3) - b
                    row = row_after(before, here, width)
                    target = later + c * width
                    relax(width, outlook, target, target if b else never, steps.groups, row, delta)
                    wraps = b + 1 == nb
                    b, c = (b + 1) * (1 - wraps), c + wraps
                now, later, b0, nb = later, now, c0, nc

            # The boundary's outlook names the best last candidate: its steps do not depend on it.
            b, c = 7 - (outlook[now] & 7), 0
            for i in range(last - 1, first - 1, -1):
                b0, nb = unpack(entries[np.uint64(i)])
                node -= nb * nc
                ranks[np.uint64(i)], tags[np.uint64(i)] = b, pool[np.uint64(b0 + b)]["tag"]
                b, c, nc = 7 - (back[np.uint64(node + c * nb + b)] & 7), b, nb

    return best_paths
