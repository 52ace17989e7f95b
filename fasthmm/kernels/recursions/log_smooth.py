"""Posteriors and expected moves from a forward lattice in log space.

    posterior[t] = filter[t] * (A @ (posterior[t + 1] / (filter[t] @ A)))

This form needs no emissions, and only moves probability around, so nothing in it can overflow.
The kernel leaves `lattice`, `posteriors` and `onward` as the scaled recursions do, with zeros for
an impossible sequence. `later` is a posterior.
"""

import functools
import math
from collections.abc import Callable

from fasthmm.arrays import Floats
from fasthmm.jit import flushing_kernel, variant
from fasthmm.jit.vector import at, fma, lane, load, splat, store, total
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.recursions.log_step import log_step
from fasthmm.kernels.recursions.records import Backward, Forward, GuardedChain, Steps


@functools.cache
def log_smooth(layout: Layout) -> Callable[..., None]:
    """Make the kernel for `layout`."""
    lanes, narrow = layout.lanes, layout.narrow
    _, exponentiate, _, smooth = log_step(layout)

    @flushing_kernel
    @variant(*layout)
    def smooth_from_logs(
        chain: GuardedChain,
        steps: Steps,
        done: Forward,
        out: Backward,
        faint_counts: Floats,
        work: Floats,
    ) -> None:
        (_, _, _, order, bounds), (lattice, _, scores, _) = steps, done
        weights, later, posteriors, onward = out
        width = lanes if narrow else posteriors.shape[1]
        stride = lattice.shape[1]
        values, ratios = at(work, 0), at(work, width)
        for s in order:
            weight = weights[s] if len(weights) else 1.0
            if scores[s] == -math.inf:
                weight = 0.0
            following = at(later, 0)
            for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
                logs, posterior = at(lattice, t * stride), at(posteriors, t * width)
                exponentiate(logs, values, width)
                if t + 1 < bounds[s + 1] or len(later):
                    smooth(chain, logs, values, following, posterior, ratios, faint_counts, width)
                else:
                    for j in range(0, width, lanes):
                        store(posterior, j, load(values, j, lanes))
                        store(ratios, j, splat(0.0, lanes))
                masses = splat(0.0, lanes)
                for j in range(0, width, lanes):
                    masses += load(posterior, j, lanes)
                mass = lane(total(masses), 0)
                factor = weight / mass if mass else 0.0
                for j in range(0, width, lanes):
                    store(posterior, j, fma(load(posterior, j, lanes), factor, 0.0))
                    store(logs, j, load(values, j, lanes))
                    if len(onward):
                        store(onward, t * stride + j, load(ratios, j, lanes))
                following = posterior

    return smooth_from_logs
