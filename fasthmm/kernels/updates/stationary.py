"""The M-step for transitions whose stationary distribution is also the start.

It raises ``sum(moves * log A) + sum(starts * log pi(A))``, which has no closed maximum. States are
eliminated as by Grassmann, Taksar and Heyman (1985), so that no digits cancel.
"""

import math

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import kernel, subroutine
from fasthmm.kernels.updates.rows import update_rows


@subroutine
def _eliminated(transmat: Floats, pi: Floats) -> Floats:
    """Fill `pi` (K,), with NaN if it is not unique. The factors' diagonal has rates of leaving."""
    n_states, factors = len(pi), transmat.copy()
    for k in range(n_states - 1, 0, -1):
        factors[k, k] = 0.0
        for j in range(k):
            factors[k, k] += factors[k, j]
        for i in range(k):
            factors[i, k] /= factors[k, k]
            for j in range(k):
                factors[i, j] += factors[i, k] * factors[k, j]
    mass = pi[0] = 1.0
    for k in range(1, n_states):
        pi[k] = 0.0
        for i in range(k):
            pi[k] += pi[i] * factors[i, k]
        mass += pi[k]
    for k in range(n_states):
        pi[k] /= mass
    return factors


@kernel
def stationary(transmat: Floats, pi: Floats) -> bool:
    """Fill `pi` (K,) with the stationary distribution, and say whether that could be done."""
    _eliminated(transmat, pi)
    return bool(pi[0] > 0.0)


@kernel
def start_gradient(transmat: Floats, starts: Floats, slopes: Floats) -> None:
    """Fill `slopes` (K, K) with those of ``sum(starts * log pi)``, up to a constant a row."""
    n_states, total = len(starts), 0.0
    pi, values = np.empty(n_states), np.empty(n_states)
    factors = _eliminated(transmat, pi)
    for k in range(n_states):
        total += starts[k]
    # Solve (I - A) values = starts / pi - total, with values[0] = 0.
    for k in range(n_states):
        values[k] = (starts[k] / pi[k] if pi[k] > 0.0 else 0.0) - total
    for k in range(n_states - 1, 0, -1):
        for i in range(k):
            values[i] += factors[i, k] * values[k]
    values[0] = 0.0
    for k in range(1, n_states):
        for j in range(k):
            values[k] += factors[k, j] * values[j]
        values[k] /= factors[k, k]
    for i in range(n_states):
        for j in range(n_states):
            slopes[i, j] = pi[i] * values[j]


@subroutine
def _gain(counts: Floats, new: Floats, old: Floats) -> float:
    gain = 0.0
    for k in range(len(counts)):
        gain += counts[k] * math.log(new[k] / old[k]) if counts[k] > 0.0 else 0.0
    return gain


@kernel
def update_stationary(starts: Floats, moves: Floats, pi: Floats, transmat: Floats) -> None:
    """Improve `transmat` (K, K) and its `pi` (K,) in place, for expected `starts` and `moves`.

    The start's slope is added to the counts, whose proportions are then a fixed point exactly at a
    maximum. A step that would lose is halved.
    """
    n_states, counts = len(pi), np.empty(transmat.shape)
    start_gradient(transmat, starts, counts)
    for i in range(n_states):
        # Any constant may be added to a row's slopes; the least that keeps the counts positive.
        level = 0.0
        for j in range(n_states):
            level += transmat[i, j] * counts[i, j]
        for j in range(n_states):
            if transmat[i, j] > 0.0:
                level = min(level, counts[i, j] + 0.5 * moves[i, j] / transmat[i, j])
        for j in range(n_states):
            counts[i, j] = moves[i, j] + transmat[i, j] * (counts[i, j] - level)
    new, new_pi = transmat.copy(), np.empty(n_states)
    update_rows(counts, np.ones((1, 1)), True, new)
    for _ in range(8):
        if stationary(new, new_pi):
            gain = _gain(starts, new_pi, pi) + _gain(moves.ravel(), new.ravel(), transmat.ravel())
            if gain >= 0.0:
                for i in range(n_states):
                    pi[i] = new_pi[i]
                    for j in range(n_states):
                        transmat[i, j] = new[i, j]
                return
        for i, j in np.ndindex(new.shape):
            new[i, j] = 0.5 * (new[i, j] + transmat[i, j])
