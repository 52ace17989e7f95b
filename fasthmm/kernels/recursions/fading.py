"""Choose how a chain is guarded against underflow, which `underflow` describes."""

import sys

from fasthmm.arrays import Floats
from fasthmm.jit import kernel
from fasthmm.kernels.recursions.underflow import FAINT, LIFTABLE, LIFTED, MIXING

_LEAST_NORMAL = sys.float_info.min


@kernel
def fade_level_for(lowest: float, moves: Floats, start: Floats, lift: bool) -> float:
    """The level for `start` (K,) and transitions that go down to `lowest`.

    `moves` (m,) has all of those that are not 0.
    """
    if lowest >= MIXING:
        return 0.0
    for probability in start:
        lift &= not 0.0 < probability < _LEAST_NORMAL
    if lift and lowest >= LIFTABLE:
        return LIFTED
    least_possible = 1.0
    for probability in moves:
        least_possible = min(least_possible, probability if probability > 0.0 else 1.0)
    return FAINT / least_possible
