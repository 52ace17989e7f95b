"""The loops of a family whose columns are independent, made from its formulas for one value.

The formulas work on vectors of steps. ``prepared(x)`` does what all states share, and its result
goes to ``density(values, c)`` and ``terms(values, c)``, where `c` points to the constants of one
state and column. `terms` gives a tuple.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import inline, kernel, variant
from fasthmm.jit.vector import Pointer, Vector, at, fma, lane, load, select, splat, store, total
from fasthmm.kernels.densities.strips import LANES, new_strip, read_strip, to_columns, write_strip

# The steps between two additions to the totals, which keeps those from gathering rounding error.
_STRETCH = 512


class Loops(NamedTuple):
    """The kernels of a family, which compile when they are first called."""

    fill_logs: Callable[..., None]
    add_terms: Callable[..., None]
    n_terms: int


def loops_of(prepared: Any, density: Any, terms: Any = None, n_terms: int = 0) -> Loops:
    """Make the kernels from `inline` formulas."""
    # The name tells the kernels apart in the cache.
    family = "_".join(f.__module__.rpartition(".")[2] for f in (prepared, density))

    @kernel
    @variant(family)
    def fill_logs(X: Floats, constants: Floats, table: Floats) -> None:
        """``table[t, k] = Σ_d density(X[t, d], constants[k, d])``, without what is NaN."""
        n_states, n_features, n_constants = constants.shape
        strip, out = np.empty((n_features, LANES)), new_strip(table, n_states)
        for first in range(0, len(X), LANES):
            read_strip(X, first, strip)
            for d in range(n_features):
                x = load(strip, d * LANES, LANES)
                values = prepared(x)
                for k in range(n_states):
                    own = at(constants, (k * n_features + d) * n_constants)
                    logs = select(x == x, density(values, own), 0.0)
                    store(out, k * LANES, logs + load(out, k * LANES, LANES) if d else logs)
            write_strip(out, first, table)

    @kernel
    @variant(family)
    def add_terms(X: Floats, constants: Floats, posteriors: Floats, sums: Floats) -> None:
        """``sums[:, k, d] += Σ_t posteriors[t, k] (1, *terms(X[t, d], constants[k, d]))``."""
        (n_states, n_features, n_constants), width = constants.shape, posteriors.shape[1]
        columns, shares = np.empty((n_features, _STRETCH)), np.empty((width, _STRETCH))
        running = np.zeros((n_states, 1 + n_terms, LANES))
        for first in range(0, len(X), _STRETCH):
            n_steps = min(_STRETCH, len(X) - first)
            to_columns(at(X, first * n_features), n_steps, n_features, at(columns, 0), _STRETCH)
            to_columns(at(posteriors, first * width), n_steps, width, at(shares, 0), _STRETCH)
            for d in range(n_features):
                for t in range(0, n_steps, LANES):
                    x = load(columns, d * _STRETCH + t, LANES)
                    # The terms of 0, which also pads a stretch, need only be finite.
                    values = prepared(select(x == x, x, 0.0))
                    for k in range(n_states):
                        w = select(x == x, load(shares, k * _STRETCH + t, LANES), 0.0)
                        row = at(running, k * (1 + n_terms) * LANES)
                        store(row, 0, load(row, 0, LANES) + w)
                        for term in terms(
                            values, at(constants, (k * n_features + d) * n_constants)
                        ):
                            row = at(row, LANES)
                            store(row, 0, fma(w, term, load(row, 0, LANES)))
                for k in range(n_states):
                    for f in range(1 + n_terms):
                        row = at(running, (k * (1 + n_terms) + f) * LANES)
                        sums[f, k, d] += lane(total(load(row, 0, LANES)), 0)
                        store(row, 0, splat(0.0, LANES))

    return Loops(fill_logs, add_terms, n_terms)


@inline
def _linear(values: tuple[Vector, Vector], c: Pointer) -> Vector:
    return fma(values[0], c[0], fma(values[1], c[1], c[2]))


@inline
def _themselves(values: tuple[Vector, Vector], _: Pointer) -> tuple[Vector, Vector]:
    return values


def linear_loops(terms: Any) -> Loops:
    """The kernels for a log-density that is linear in two `terms`, with three constants."""
    return loops_of(terms, _linear, _themselves, 2)
