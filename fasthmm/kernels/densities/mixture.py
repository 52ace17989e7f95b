"""Mixtures of densities. `parts` is (n_mix, n * width): each component's flattened table."""

import math

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel
from fasthmm.jit.vector import Vector, load, maximum, select, splat, store
from fasthmm.jit.vector_math import exp, log

#: Flattened tables must be padded to a multiple of this many values.
MIX_LANES = 8


@inline
def _weighted(parts: Floats, log_weights: Floats, m: int, place: int, phase: int) -> Vector:
    weights = load(log_weights, m * log_weights.shape[1] + phase, MIX_LANES)
    return load(parts, m * parts.shape[1] + place, MIX_LANES) + weights


@kernel
def mix(parts: Floats, log_weights: Floats, posteriors: Floats, table: Floats) -> None:
    """Set the flat `table` to the logarithm of the weighted sum of the components' densities.

    `log_weights` (n_mix, period) repeats along the tables. If `posteriors` is not empty, `table`
    is left alone and `parts` becomes each component's share of them.
    """
    n_mix, size = parts.shape
    phase = 0
    for place in range(0, size, MIX_LANES):
        top = splat(-math.inf, MIX_LANES)
        for m in range(n_mix):
            top = maximum(top, _weighted(parts, log_weights, m, place, phase))
        mass = splat(0.0, MIX_LANES)
        for m in range(n_mix):
            share = exp(_weighted(parts, log_weights, m, place, phase) - top)
            store(parts, m * size + place, share)
            mass += share
        if len(posteriors):
            factor = select(mass > 0.0, load(posteriors, place, MIX_LANES) / mass, 0.0)
            for m in range(n_mix):
                store(parts, m * size + place, load(parts, m * size + place, MIX_LANES) * factor)
        else:
            store(table, place, select(mass > 0.0, top + log(mass), -math.inf))
        phase = 0 if phase + MIX_LANES == log_weights.shape[1] else phase + MIX_LANES
