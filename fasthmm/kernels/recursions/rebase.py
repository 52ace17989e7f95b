"""Add two rows of logarithms without losing their small differences to their size."""

import math

import numpy as np

from fasthmm.jit import subroutine
from fasthmm.jit.vector import Pointer


@subroutine
def rebase(before: Pointer, emission: Pointer, out: Pointer, width: int) -> float:
    """Set `out` to ``before + emission - shift``, whose peak is near 0, and return the shift.

    Each row first gives up the leading state's own term, so the full sum is never formed. The
    shift is a whole number. Some state must be possible.
    """
    leader = 0
    for j in range(width):
        if before[j] + emission[j] > before[leader] + emission[leader]:
            leader = j
    first, second, top = np.ceil(before[leader]), np.ceil(emission[leader]), -math.inf
    for j in range(width):
        possible = before[j] > -math.inf
        out[j] = (before[j] - first) + (emission[j] - second) if possible else -math.inf
        top = max(top, out[j])
    for j in range(width):
        out[j] -= np.ceil(top)
    return float(first + second + np.ceil(top))
