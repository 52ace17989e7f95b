"""What an M-step maximises, for a family whose states and columns each have their own values."""

from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.emissions.ascent import ascended, neighbourhood
from fasthmm.emissions.ranges import INTERVALS, Interval


class Surface:
    """Mean log-densities as a function of the parameters that are free.

    Parameters
    ----------
    mean_logs : callable
        From every parameter (m, K, D), by name, to the mean log-densities (m, K, D).
    arrays : dict of ndarray of shape (K, D)
        The present parameters.
    free : dict of Interval
        The range of each that may move.
    widths : ndarray of shape (K, D), or None
        About how far a real parameter must move to matter.
    """

    def __init__(
        self,
        mean_logs: Callable[[dict[str, Floats]], Floats],
        arrays: dict[str, Floats],
        free: dict[str, Interval],
        widths: Floats | None,
    ) -> None:
        self._mean_logs, self._arrays, self._free = mean_logs, arrays, free
        self._shape = next(iter(arrays.values())).shape
        self._point = self._coordinates(arrays)
        self._plain = np.array([interval is INTERVALS["real"] for interval in free.values()])
        self._units = 1 + abs(self._point) if widths is None else widths.reshape(-1, 1)

    def _coordinates(self, arrays: dict[str, Floats]) -> Floats:
        """The point (K D, p) of the free `arrays`. One that is left out is infinite."""
        point = np.full((*self._shape, len(self._free)), np.inf)
        for i, (name, interval) in enumerate(self._free.items()):
            if name in arrays:
                point[..., i] = interval.coordinate(arrays[name])
        return point.reshape(-1, len(self._free))

    def _values(self, points: Floats) -> dict[str, Floats]:
        shaped = points.reshape(*points.shape[:-2], *self._shape, -1)
        return {name: own.value(shaped[..., i]) for i, (name, own) in enumerate(self._free.items())}

    def _objective(self, points: Floats) -> Floats:
        held = {
            name: np.repeat(values[np.newaxis], len(points), axis=0)
            for name, values in self._arrays.items()
            if name not in self._free
        }
        return self._mean_logs(held | self._values(points)).reshape(len(points), -1)

    def ascended(self, caps: dict[str, Floats]) -> dict[str, Floats]:
        """Values of the free parameters that fit no worse, and have not risen past their `caps`."""
        ceiling = self._coordinates(caps)
        return self._values(
            ascended(self._objective, self._point, self._units, self._plain, ceiling)
        )

    def slopes(self) -> dict[str, Floats]:
        """The slopes (K, D) in each free parameter; 0 at an end of its range."""
        around = neighbourhood(self._objective, self._point, self._units, self._plain)
        slopes = (around.slopes / around.spacings).reshape(*self._shape, -1)
        return {
            name: np.nan_to_num(slopes[..., i] / interval.slope(self._arrays[name]))
            for i, (name, interval) in enumerate(self._free.items())
        }
