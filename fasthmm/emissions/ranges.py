"""The ranges of parameters that move one by one: their ends, and coordinates that have none."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.emissions.supports import TURN, wrapped
from fasthmm.inference import checks

_MOST, _LEAST = sys.float_info.max, sys.float_info.min


class Interval(NamedTuple):
    """The values from `low` to `high`, of which a search starts at the `neutral` one."""

    low: float
    high: float
    neutral: float
    words: str
    #: From values to coordinates and back, and the slope of a value in its coordinate.
    coordinate: Callable[[Floats], Floats] = np.asarray
    value: Callable[[Floats], Floats] = np.asarray
    slope: Callable[[Floats], Floats] = np.ones_like

    def checked(self, name: str, values: Any, shape: tuple[int, ...]) -> Floats:
        """Check a parameter (K, D). It may be (K,), or one number, if it is the same along axes."""
        array = np.asarray(checks.real_array(name, values), np.float64)
        inside = (array >= self.low) & (array <= self.high)
        checks.refuse_where(name, array, ~inside, f"it must be {self.words}")
        if array.shape not in (shape, shape[:1], ()):
            raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")
        return np.broadcast_to(array[:, np.newaxis] if array.ndim == 1 else array, shape)


INTERVALS = {
    "real": Interval(-_MOST, _MOST, 0.0, "a finite number"),
    "positive": Interval(_LEAST, _MOST, 1.0, "positive and finite", np.log, np.exp, np.asarray),
    "rates": Interval(0.0, _MOST, 1.0, "finite and not negative", np.log, np.exp, np.asarray),
    "unit": Interval(
        0.0,
        1.0,
        0.5,
        "from 0 to 1",
        lambda p: np.log(p) - np.log1p(-p),
        lambda logit: 1 / (1 + np.exp(-logit)),
        lambda p: p * (1 - p),
    ),
    "angle": Interval(-TURN, TURN, 0.0, "in radians, from -2π to 2π", value=wrapped),
}
