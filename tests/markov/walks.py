"""Chains with known answers."""

import numpy as np
from scipy import sparse

TWO_STATES = [[0.7, 0.3], [0.4, 0.6]]
BOUNCE = [[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]]
TWO_TRAPS = [[1, 0, 0], [0.25, 0.5, 0.25], [0, 0, 1]]


def walk(up, absorbing=False):
    """A sparse walk on a line: state i goes up with up[i], else down. The ends stay put."""
    up, down = np.array(up, dtype=float), 1 - np.array(up, dtype=float)
    if absorbing:
        up[0], down[0], up[-1], down[-1] = 0, 1, 1, 0
    stay = np.zeros(len(up))
    stay[0], stay[-1] = down[0], up[-1]
    return sparse.diags_array([down[1:], stay, up[:-1]], offsets=[-1, 0, 1], format="csr")


def random_dense(n, seed=0):
    return np.random.default_rng(seed).dirichlet(np.ones(n), size=n)


def streaks(n):
    """The current run of wins (0 to n - 1) or losses, capped. Only one eigenvalue is not 0."""
    moves, runs = np.zeros((2 * n, 2 * n)), np.arange(n)
    longer = np.minimum(runs + 1, n - 1)
    moves[runs, longer] = moves[n + runs, 0] = 0.7
    moves[n + runs, n + longer] = moves[runs, n] = 0.3
    return moves
