"""Filtering and fixed-lag smoothing of a stream, in log space.

`state` is (lag + STATE_ROWS, width) and holds all that the stream remembers: the next step's
prediction, the log-likelihood in two parts, some scratch rows, and a ring of the last lag + 1
filters. The arithmetic of a step does not depend on where a chunk begins.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import flushing_kernel, variant
from fasthmm.jit.vector import at
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.log_step import log_step
from fasthmm.kernels.recursions.records import GuardedChain

PREDICTION, SCORE, _VALUES, _RATIOS, _POSTERIORS, _, _RING = range(7)
STATE_ROWS = _RING + 1


class OnlineKernels(NamedTuple):
    """The kernels for one layout."""

    take_steps: Callable[..., int]
    smooth_window: Callable[..., None]


@functools.cache
def online_kernels(layout: Layout) -> OnlineKernels:
    """Make the kernels for `layout`."""
    absorb, exponentiate, predict, smooth = log_step(layout)

    @flushing_kernel
    @variant(*layout)
    def smooth_window(
        chain: GuardedChain, state: Floats, now: int, depth: int, out: Floats
    ) -> None:
        """Smooth the `depth` steps up to `now`, and fill `out` (m, K) with the oldest m of them."""
        n_states, width = chain.n_states, state.shape[1]
        values, ratios = at(state, _VALUES * width), at(state, _RATIOS * width)
        for age in range(depth):
            logs = at(state, (_RING + (now - age) % (len(state) - _RING)) * width)
            posterior = at(state, (_POSTERIORS + age % 2) * width)
            later = at(state, (_POSTERIORS + 1 - age % 2) * width)
            exponentiate(logs, values if age else posterior, width)
            if age:
                uncounted = state[SCORE, :0]
                smooth(chain, logs, values, later, posterior, ratios, uncounted, width)
            if depth - 1 - age < len(out):
                mass = 0.0
                for k in range(n_states):
                    mass += posterior[k]
                for k in range(n_states):
                    out[depth - 1 - age, k] = abs(posterior[k]) / mass

    @flushing_kernel
    @variant(*layout)
    def take_steps(
        chain: GuardedChain, table: Floats, rows: Ints, n_seen: int, state: Floats, out: Floats
    ) -> int:
        """Take in the steps `rows`, and fill `out` (m, K) with the posteriors that become final.

        Return the first of the steps that is impossible, or -1.
        """
        n_states, width = chain.n_states, state.shape[1]
        n_slots = len(state) - _RING
        predicted, values = at(state, PREDICTION * width), at(state, _VALUES * width)
        for t in range(len(rows)):
            logs = at(state, (_RING + (n_seen + t) % n_slots) * width)
            shift = absorb(predicted, at(table, rows[t] * width), logs, width)
            if shift == -math.inf:
                return t
            state[SCORE, 0] += shift
            state[SCORE, 1] = exponentiate(logs, values, width)
            predict(chain.matrix, chain.columns, logs, values, predicted, n_states, width, t)
            row = t - (len(rows) - len(out))
            if row >= 0:
                smooth_window(chain, state, n_seen + t, n_slots, out[row : row + 1])
        return -1

    return OnlineKernels(take_steps, smooth_window)
