"""Chain answers in rational arithmetic, by plain Gaussian elimination, and chains to ask about."""

import sys
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st


@st.composite
def chains(draw, decades=(1, 30, 250), irreducible=False):
    """Chains of up to 7 states, with zeros, whose entries span up to 250 orders of magnitude."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(1, 7))
    linked = rng.random((n, n)) < draw(st.sampled_from([0.15, 0.35, 1]))
    cycle = rng.permutation(n)
    linked[cycle, np.roll(cycle, 1) if irreducible else rng.integers(n, size=n)] = True
    weights = linked * 10 ** -rng.uniform(0, draw(st.sampled_from(decades)), (n, n))
    return weights / weights.sum(axis=1, keepdims=True)


def rational(matrix):
    rows = [[Fraction(entry) for entry in row] for row in matrix]
    return [[entry / sum(row) for entry in row] for row in rows]


def to_floats(values):
    return np.array([float(value) if value <= sys.float_info.max else np.inf for value in values])


def solve(a, b):
    rows = [[*row, value] for row, value in zip(a, b, strict=True)]
    for k in range(len(rows)):
        rows[k:] = sorted(rows[k:], key=lambda row: row[k] == 0)
        pivot = [entry / rows[k][k] for entry in rows[k]]
        rows = [[x - row[k] * y for x, y in zip(row, pivot, strict=True)] for row in rows]
        rows[k] = pivot
    return [row[-1] for row in rows]


def reachable(p, state):
    seen = [state]
    for i in seen:
        seen.extend([j for j, entry in enumerate(p[i]) if entry and j not in seen])
    return set(seen)


def closed_classes(p):
    reach = [reachable(p, i) for i in range(len(p))]
    closed = {tuple(sorted(r)) for i, r in enumerate(reach) if all(i in reach[j] for j in r)}
    return sorted(map(list, closed))


def total_reward(p, inside, reward):
    a = [[(i == j) - p[i][j] for j in inside] for i in inside]
    return dict(zip(inside, solve(a, [reward(i) for i in inside]), strict=True))


def stationary(p, members):
    balance = [[(i == j) - p[i][j] for i in members] for j in members[1:]]
    shares = solve([[Fraction(1)] * len(members), *balance], [1] + [0] * len(balance))
    return [shares[members.index(i)] if i in members else 0 for i in range(len(p))]


def hitting_probabilities(p, targets):
    inside = [i for i in range(len(p)) if i not in targets and reachable(p, i) & set(targets)]
    found = total_reward(p, inside, lambda i: sum(p[i][j] for j in targets))
    return [found.get(i, int(i in targets)) for i in range(len(p))]


def hitting_times(p, targets):
    odds = hitting_probabilities(p, targets)
    found = total_reward(p, [i for i, x in enumerate(odds) if x == 1 and i not in targets], _one)
    return [found.get(i, 0 if i in targets else np.inf) for i in range(len(p))]


def _one(_):
    return 1


def assert_exact(actual, expected):
    """Hold every component to 1e-12, down to where float64 runs out of digits."""
    np.testing.assert_allclose(actual, to_floats(expected), rtol=1e-12, atol=1e-280)
