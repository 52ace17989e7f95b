"""Single passes that check observations."""

import math

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import kernel

#: Beyond this, float64 does not hold every whole number.
MAX_COUNT = 2.0**53


@kernel
def all_finite(values: Floats) -> bool:
    """Whether `values` (m, n) holds neither NaN nor an infinity."""
    flat, bad = values.reshape(-1), False
    for k in range(len(flat)):
        bad |= not abs(flat[k]) < math.inf
    return not bad


@kernel
def all_counts(values: Floats) -> bool:
    """Whether `values` (m, n) holds only whole numbers from 0 to `MAX_COUNT`."""
    flat, good = values.reshape(-1), True
    for k in range(len(flat)):
        good &= (flat[k] >= 0.0) & (flat[k] <= MAX_COUNT) & (flat[k] == np.floor(flat[k]))
    return good
