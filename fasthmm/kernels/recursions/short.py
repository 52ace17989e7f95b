"""Whole recursions over a few steps, each in one call that makes its own lattice.

Numba takes longer to recognise a named record than to run 100 steps, so `chain` and `steps`
arrive as plain tuples of a `Chain`'s and a `Steps`' fields.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, variant
from fasthmm.kernels.recursions.backward import backward_in_registers
from fasthmm.kernels.recursions.forward import forward_in_registers
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.records import Backward, Chain, Forward, Steps
from fasthmm.kernels.recursions.viterbi import viterbi_in_registers


@functools.cache
def score_short(layout: Layout) -> Callable[..., int]:
    """Make the kernel that fills `scores`, and returns how many are NaN."""
    forward = forward_in_registers(layout)

    @kernel
    @variant(layout.lanes)
    def score(chain: Any, start: Floats, steps: Any, scores: Floats) -> int:
        unused = np.empty((0, 0))
        out = Forward(unused, scores[:0], scores, scores[:0])
        return forward(Chain(*chain), start, Steps(*steps), out, unused)

    return score


@functools.cache
def smooth_short(layout: Layout) -> Callable[..., int]:
    """Make the kernel that does the same, and fills `posteriors` (n, width) if no score is NaN."""
    forward, backward = forward_in_registers(layout), backward_in_registers(layout)

    @kernel
    @variant(layout.lanes)
    def smooth(
        chain: Any,
        transposed: Floats,
        start: Floats,
        steps: Any,
        scores: Floats,
        posteriors: Floats,
    ) -> int:
        unused = posteriors[:0]
        done = Forward(posteriors, np.empty(len(posteriors)), scores, scores[:0])
        n_untrusted = forward(Chain(*chain), start, Steps(*steps), done, unused)
        if not n_untrusted:
            out = Backward(scores[:0], scores[:0], posteriors, unused)
            backward(Chain(transposed, *chain[1:]), Steps(*steps), done, out, unused)
        return n_untrusted

    return smooth


@functools.cache
def decode_short(layout: Layout, trace: Callable[..., None]) -> Callable[..., None]:
    """Make the kernel that runs both of Viterbi's passes, and fills `scores` and `path` (n,)."""
    advance = viterbi_in_registers(layout)

    @kernel
    @variant(layout.lanes)
    def decode(
        chain: Any, columns: Floats, start: Floats, steps: Any, scores: Floats, path: Ints
    ) -> None:
        done = Forward(np.empty((len(path), len(start))), scores[:0], scores, scores[:0])
        advance(Chain(*chain), start, Steps(*steps), done, columns[:0])
        trace(Chain(columns, *chain[1:]), Steps(*steps), done, np.int64(-1), path)

    return decode
