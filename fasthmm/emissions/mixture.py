"""A mixture of several distributions for each state."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.emissions.categorical import Categorical
from fasthmm.emissions.family import Compiled, Family, Sums
from fasthmm.emissions.probabilities import n_free, steps_by_state, thresholds, updated_rows
from fasthmm.inference import checks
from fasthmm.inference.scratch import NO_VALUES, scratch
from fasthmm.kernels.densities.mixture import MIX_LANES, mix
from fasthmm.kernels.recursions.layout import padded_width

# The values of all the components' tables that are held at a time.
_PART_CELLS = 2**16


def _kind(family: Family) -> tuple[Any, ...]:
    values = family.parameters.values()
    return type(family), *(value if isinstance(value, str) else np.shape(value) for value in values)


class Mixture(Compiled):
    """Each step picks one of M components, and emits from that.

    Parameters
    ----------
    components : sequence of Family
        M families of one class and shape. Each gives one component of every state.
    weights : array-like of shape (K, M)
        Each state's distribution of components.
    """

    components: tuple[Family, ...]
    weights: Floats

    def __init__(self, components: Sequence[Family], weights: ArrayLike) -> None:
        parts = tuple(components)
        if not all(isinstance(part, Family) for part in parts) or len(set(map(_kind, parts))) != 1:
            raise ValueError("components must list families of one class, shape and settings")
        if isinstance(parts[0], Mixture | Categorical):
            raise ValueError(f"a mixture of {type(parts[0]).__name__}s is no richer than one alone")
        shares = checks.distributions("weights", weights, (parts[0].n_states, len(parts)))
        super().__init__(components=parts, weights=shares)

    @functools.cached_property
    def n_states(self) -> int:
        """K."""
        return len(self.weights)

    @functools.cached_property
    def n_features(self) -> int:
        """D, the columns of an observation."""
        return self.components[0].n_features

    @property
    def n_mix(self) -> int:
        """M."""
        return int(self.weights.shape[1])

    @functools.cached_property
    def cost(self) -> int:
        """See `Family.cost`."""
        return self.n_mix * (self.components[0].cost + 20)

    @functools.cached_property
    def _log_weights(self) -> Floats:
        width, weights = padded_width(self.n_states), self.weights.T
        logs = np.full((self.n_mix, width), -np.inf)
        np.log(weights, out=logs[:, : self.n_states], where=weights > 0)
        return np.tile(logs, MIX_LANES // math.gcd(width, MIX_LANES))

    def _stretches(self, table: Floats) -> list[slice]:
        size = max(256, _PART_CELLS // (self.n_mix * table.shape[1]))
        return [slice(lo, lo + size) for lo in range(0, len(table), size)]

    def _parts(self, X: Floats, gaps: bool, width: int) -> tuple[Floats, list[Floats]]:
        """The components' flat tables of log-densities, padded for `mix`, and each as a table."""
        size = len(X) * width
        parts = scratch("components", self.n_mix, size + -size % MIX_LANES)
        parts[:, size:] = -np.inf
        tables = [part[:size].reshape(len(X), width) for part in parts]
        for component, table in zip(self.components, tables, strict=True):
            component.fill_logs(X, gaps, table)
        return parts, tables

    def read(self, X: Any) -> Observations:
        """See `Family.read`."""
        return self.components[0].read(X)

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`."""
        for steps in self._stretches(table):
            parts, tables = self._parts(X[steps], gaps, table.shape[1])
            mix(parts, self._log_weights, NO_VALUES, parts[0])
            table[steps] = tables[0]

    def new_sums(self) -> Sums:
        """Each component's sums under its number, and its ``weights`` (K, M)."""
        parts = enumerate(component.new_sums() for component in self.components)
        return Sums([*parts, ("weights", np.zeros(self.weights.shape))])

    def added(self, sums: Sums, X: Floats, gaps: bool, posteriors: Floats) -> Sums:
        """See `Family.added`."""
        for steps in self._stretches(posteriors):
            parts, shares = self._parts(X[steps], gaps, posteriors.shape[1])
            padded = np.zeros(parts.shape[1])
            padded[: shares[0].size] = posteriors[steps].ravel()
            mix(parts, self._log_weights, padded, NO_VALUES)
            for m, share in enumerate(shares):
                sums[m] = self.components[m].added(sums[m], X[steps], gaps, share)
                if "weights" in sums:
                    sums["weights"][:, m] += np.einsum("tk->k", share)[: self.n_states]
        return sums

    def totals(self, sums: Sums) -> Sums:
        """See `Family.totals`."""
        return Sums(sums | {m: part.totals(sums[m]) for m, part in enumerate(self.components)})

    def updated(self, statistics: dict[Any, Any], prior: Any = None) -> Self:
        """See `Family.updated`. `prior` is that of each component."""
        parts = tuple(part.updated(statistics[m], prior) for m, part in enumerate(self.components))
        weights = updated_rows(self.weights, statistics["weights"], None)
        return self.unchecked(components=parts, weights=weights)

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """See `Family.mended`."""
        pairs = enumerate(zip(self.components, old.components, strict=True))
        parts, notes = zip(*(a.mended(b, statistics[m], prior) for m, (a, b) in pairs), strict=True)
        return self.unchecked(components=parts), next(filter(None, notes), None)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        uniforms = generator.random((len(states), 1))
        chosen = (thresholds(self.weights)[states] <= uniforms).sum(axis=1)
        groups = dict(steps_by_state(chosen))
        drawn = np.concatenate(
            [self.components[m].sample(states[groups[m]], generator) for m in groups]
        )
        X = np.empty_like(drawn)
        X[np.concatenate([*groups.values()])] = drawn
        return X

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        limits = thresholds(self.weights)
        draws = [component.sampler(stream) for component in self.components]
        return lambda k: draws[limits[k].searchsorted(stream.random_sample(), "right")](k)

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        n_values = sum(sum(part.free_values().values()) for part in self.components)
        return {"components": n_values, "weights": n_free(self.weights)}
