"""A step of Newton's method that never descends, for many small functions at once.

Each of G functions has p coordinates. An objective takes points (m, G, p) and gives values (m, G),
which are log-densities of one step, and so of about the size 1. Slopes and curvatures come from
differences. One such step for each M-step converges as fast as EM does (Lange, "A gradient
algorithm locally equivalent to the EM algorithm", 1995).
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from fasthmm.arrays import Bools, Floats

Objective: TypeAlias = Callable[[Floats], Floats]

# The usual spacing of differences bends the objective by about its square.
_SPACING, _WIDEST_SPACING, _LONGEST_MOVE = 1e-4, 0.1, 2.0
# The share of an objective's size that is rounding error.
_NOISE = 2e-15
_MOST_RESPACINGS, _MOST_RETREATS = 6, 25


@functools.cache
def _stencil(p: int) -> tuple[Floats, Floats]:
    """Offsets (m, p), and the weights (m, p + p²) that give the slopes and the second slopes."""
    axes, pairs = np.eye(p), list(itertools.combinations(range(p), 2))
    half = np.array([*axes, *(axes[i] + axes[j] for i, j in pairs)])
    bends = np.zeros((len(half), p, p))
    bends[range(p), range(p), range(p)] = 1.0
    for row, (i, j) in enumerate(pairs, p):
        bends[[row, i, j], i, j] = bends[[row, i, j], j, i] = 0.5, -0.5, -0.5
    odd, even = 0.5 * np.eye(len(half), p), bends.reshape(len(half), -1)
    weights = np.block([[np.zeros(p + p * p)], [odd, even], [-odd, even]])
    return np.vstack([np.zeros(p), half, -half]), weights


class Neighbourhood(NamedTuple):
    """The `values` (G,), `slopes` (G, p) and `bends` (G, p, p), in units of `spacings` (G, p)."""

    values: Floats
    slopes: Floats
    bends: Floats
    spacings: Floats


def neighbourhood(
    objective: Objective, point: Floats, units: Floats, plain: Bools
) -> Neighbourhood:
    """Measure the objective about `point` (G, p).

    The coordinates that are `plain` (p,) have the data's unit, of which `units` (G, p) is a guess.
    The others, such as logarithms, have none.
    """
    p, wanted = len(plain), _SPACING * np.where(plain, units, 1.0)
    offsets, weights = _stencil(p)
    for _ in range(_MOST_RESPACINGS):
        spacings = wanted
        values = objective(point + offsets[:, np.newaxis] * spacings)
        found = np.nan_to_num((values - values[0]).T, nan=-1e100, neginf=-1e100) @ weights
        factors = np.maximum(_SPACING / np.sqrt(abs(found[:, p :: p + 1]) + 1e-14), 1e-3)
        wanted = spacings * factors
        wanted = np.where(plain, wanted, np.minimum(np.maximum(wanted, _SPACING), _WIDEST_SPACING))
        if (abs(np.log(wanted / spacings)) < 4).all():
            break
    return Neighbourhood(values[0], found[:, :p], found[:, p:].reshape(-1, p, p), spacings)


def ascended(
    objective: Objective, point: Floats, units: Floats, plain: Bools, ceiling: Floats
) -> Floats:
    """A point (G, p) where no function is lower, and no coordinate has risen past `ceiling`."""
    values, slopes, bends, spacings = neighbourhood(objective, point, units, plain)
    noise, own = _NOISE * (1 + abs(values)), abs(bends.diagonal(axis1=1, axis2=2))
    # A coordinate stays at its ceiling, and beside values that are impossible.
    held = ((point > ceiling - 1e-6) & (slopes > 0)) | (own > 1e50)
    scales = np.where(held, 0.0, (own + _NOISE) ** -0.5)
    curvatures, axes = np.linalg.eigh(bends * scales[:, np.newaxis] * scales[..., np.newaxis])
    # With every curvature taken as downward, the step leads up from a saddle too.
    along = np.einsum("gij,gi->gj", axes, slopes * scales) / np.maximum(abs(curvatures), 1e-8)
    direction = scales * np.einsum("gij,gj->gi", axes, along)
    move, promise = direction * spacings, (direction * slopes).sum(axis=1)
    lengths = _LONGEST_MOVE / np.maximum(abs(move * ~plain).max(axis=1), _LONGEST_MOVE)
    best, ceiling = point.copy(), np.maximum(ceiling, point)
    for _ in range(_MOST_RETREATS):
        trial = np.minimum(point + lengths[:, np.newaxis] * move, ceiling)
        good = (objective(trial[np.newaxis])[0] >= values - noise) & (lengths > 0)
        best[good] = trial[good]
        lengths = np.where(good | (lengths * promise < noise), 0.0, lengths / 3)
        if not lengths.any():
            break
    return best
