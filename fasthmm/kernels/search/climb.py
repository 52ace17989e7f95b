"""EM with jumps ahead, after Varadhan and Roland (2008), that never lets the likelihood fall.

From three iterates with the differences r and v, a jump of length a goes to
``first + 2 a r + a² v``. Its length comes from the rate at which the gains shrink, so it does not
depend on the parameters' units. A jump that loses is dropped.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import kernel, variant
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.updates.loop import em_iteration

#: The columns of a runner's record. Its reach is the longest jump that it may try.
SCORE, REACH, ITERATIONS, STATUS = range(4)
RUNNING, CONVERGED, COLLAPSED, NEEDS_LOGS = range(4)
NEW_RECORD = np.array([-math.inf, 4.0, 0.0, RUNNING])


def climbing(iteration: Callable[[Any, Floats], float]) -> Callable[..., None]:
    """Make ``climb``, as plain Python that Numba can compile, from an `em_iteration`."""

    def climb(
        problem: Any, thetas: Floats, records: Floats, chosen: Ints, n_iter: int, tol: float
    ) -> None:
        """Advance the `chosen` rows of `thetas`, until they have less than `tol` left to gain."""
        for s in chosen:
            theta, record, gain = thetas[s], records[s], math.nan
            first = second = third = theta
            end, n_plain, record[STATUS] = record[ITERATIONS] + n_iter, 0, RUNNING
            while record[ITERATIONS] < end and record[STATUS] == RUNNING:
                score = iteration(problem, theta)
                if not score > -math.inf:
                    record[STATUS] = COLLAPSED if score == -math.inf else NEEDS_LOGS
                    break
                rate = (score - record[SCORE]) / gain if gain > 0.0 else math.nan
                gain, record[SCORE] = score - record[SCORE], score
                first, second, third, n_plain = second, third, theta.copy(), n_plain + 1
                record[ITERATIONS] += 1
                if n_plain < 3:
                    continue
                if gain <= 4e-16 * abs(score) + 1e-5 * tol or gain < tol * (1.0 - rate):
                    record[STATUS] = CONVERGED
                    break
                length = min(
                    1.0 / (1.0 - math.sqrt(rate)) if rate < 1.0 else math.inf, record[REACH]
                )
                while length > 1.5 and record[ITERATIONS] + 2 <= end:
                    trial = first + length * (
                        2.0 * (second - first) + length * (third - second - (second - first))
                    )
                    landed = iteration(problem, trial)
                    if landed == -math.inf:
                        length = 0.5 * (length + 1.0)
                        continue
                    record[ITERATIONS] += 1
                    record[REACH] = (
                        max(record[REACH], 3.0 * length)
                        if landed >= score
                        else max(2.0, length / 3.0)
                    )
                    for k in range(len(theta) if landed >= score else 0):
                        theta[k] = trial[k]
                    n_plain = 0
                    break

    return climb


@functools.cache
def compiled_climb(layout: Layout, family: Callable[[Layout], Any]) -> Callable[..., None]:
    """Make the kernel of ``climb`` for a `Problem`."""
    return kernel(variant(layout.lanes, family.__name__)(climbing(em_iteration(layout, family))))
