"""A mixture of several distributions for each state."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.data.table import Table
from fasthmm.emissions.categorical import Categorical
from fasthmm.emissions.family import Compiled, Family, Range, Sums
from fasthmm.emissions.marginals import Mixed
from fasthmm.emissions.probabilities import n_free, slopes, steps_by_state, thresholds, updated_rows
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
    components : sequence of Family, or a blank Family
        M families of one class and shape. Each gives one component of every state.
    weights : array-like of shape (K, M), or M for a blank family
        Each state's distribution of components.
    """

    components: tuple[Family, ...]
    weights: Floats

    def __init__(self, components: Sequence[Family] | Family, weights: Any) -> None:
        blank = isinstance(components, Family) and components.is_blank
        parts: Any = (components,) if isinstance(components, Family) else tuple(components)
        if not all(isinstance(part, Family) for part in parts) or len(set(map(_kind, parts))) != 1:
            raise ValueError("components must list families of one class, shape and settings")
        if isinstance(parts[0], Mixture | Categorical):
            raise ValueError(f"a mixture of {type(parts[0]).__name__}s is no richer than one alone")
        if blank:
            super().__init__(
                components=components,
                weights=checks.count_argument("the number of components", weights, 1),
            )
        elif parts[0].is_blank:
            raise ValueError("to have a mixture estimated, give one blank family and a number")
        else:
            shares = checks.distributions("weights", weights, (parts[0].n_states, len(parts)))
            super().__init__(components=parts, weights=shares)

    @property
    def is_blank(self) -> bool:
        """See `Family.is_blank`."""
        return isinstance(self.weights, int)

    @property
    def _first(self) -> Any:
        return self.components if self.is_blank else self.components[0]

    discrete = property(lambda self: self._first.discrete)

    def _each(self, method: Callable[[int, Family], dict[str, Any]]) -> dict[str, Any]:
        """What `method` gives for each component, under names such as "components.0.means"."""
        found = (method(m, part).items() for m, part in enumerate(self.components))
        return {
            f"components.{m}.{name}": value
            for m, items in enumerate(found)
            for name, value in items
        }

    def arrays(self) -> dict[str, Floats]:
        """See `Family.arrays`."""
        return {"weights": self.weights} | self._each(lambda _, part: part.arrays())

    def with_arrays(self, arrays: dict[str, Floats]) -> Self:
        """See `Family.with_arrays`."""
        arrays = self.arrays() | arrays
        parts = [
            part.with_arrays({name: arrays[f"components.{m}.{name}"] for name in part.arrays()})
            for m, part in enumerate(self.components)
        ]
        return type(self)(parts, arrays["weights"])

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"weights": "probabilities", **self._each(lambda _, part: part.ranges())}

    def gradient(self, statistics: Sums) -> dict[str, Floats] | None:
        """See `Family.gradient`."""
        parts = self._each(lambda m, part: part.gradient(statistics[m]) or {})
        return {"weights": slopes(statistics["weights"], self.weights)} | parts if parts else None

    def permuted(self, order: Ints) -> Self:
        """See `Family.permuted`."""
        return type(self)([part.permuted(order) for part in self.components], self.weights[order])

    def sorted(self) -> Self:
        """The same mixture, with each state's components in the order of their first mean."""
        means = [part.expected() for part in self.components]
        if means[0] is None or getattr(self._first, "covariance_type", "") == "tied":
            return self
        order, states = np.argsort(np.array(means)[..., 0], axis=0), np.arange(self.n_states)
        stacks = {
            k: np.array([part.arrays()[k] for part in self.components])
            for k in self._first.arrays()
        }
        parts = [
            self._first.with_arrays({k: v[chosen, states] for k, v in stacks.items()})
            for chosen in order
        ]
        return type(self)(parts, self.weights.T[order, states].T)

    def uninformed(self, table: Table, n_states: int) -> "Mixture":
        """See `Family.uninformed`."""
        n_mix = self.parameters["weights"]
        return Mixture(
            [self._first.uninformed(table, n_states)] * n_mix, np.full((n_states, n_mix), 1 / n_mix)
        )

    def started(self, X: Any, posteriors: Floats, generator: np.random.Generator) -> "Mixture":
        """Cut each state's steps into slices along a random direction, or into shells."""
        rows = self._first.features(self.read(X))
        keys, states = rows @ generator.normal(size=rows.shape[1]), posteriors.argmax(axis=1)
        shells, ranks = generator.random() < 0.3, np.empty(len(rows))
        for _, steps in steps_by_state(states):
            key = abs(keys[steps] - keys[steps].mean()) if shells else keys[steps]
            ranks[steps[np.argsort(key)]] = np.arange(len(steps)) / len(steps)
        chosen = (ranks * self.n_mix).astype(int)[:, np.newaxis]
        shares = (posteriors * np.where(chosen == m, 1.0, 0.02) for m in range(self.n_mix))
        return Mixture([self._first.started(X, share, generator) for share in shares], self.weights)

    def has_collapsed(self, n_steps: Floats) -> bool:
        """See `Family.has_collapsed`."""
        shares = zip(self.components, self.weights.T * n_steps + 1e-300, strict=True)
        return any(part.has_collapsed(share) for part, share in shares)

    def marginals(self, X: Floats | None) -> Mixed:
        """See `Family.marginals`."""
        return Mixed([part.marginals(X) for part in self.components], self.weights)

    def expected(self) -> Floats | None:
        """See `Family.expected`."""
        means = [part.expected() for part in self.components]
        return None if means[0] is None else np.einsum("km,mkd->kd", self.weights, np.array(means))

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
        return self._first.read(X)  # type: ignore[no-any-return]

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
