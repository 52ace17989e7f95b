"""A mixture of several distributions for each state."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.data.table import Table
from fasthmm.emissions.bernoulli import Bernoulli
from fasthmm.emissions.categorical import Categorical
from fasthmm.emissions.composite import Composite, refuse_to_hold
from fasthmm.emissions.family import Family, Range, Sums, mean_of
from fasthmm.emissions.labels import Entry
from fasthmm.emissions.marginals import Mixed
from fasthmm.emissions.probabilities import n_free, slopes, steps_by_state, thresholds, updated_rows
from fasthmm.inference import checks
from fasthmm.inference.scratch import NO_VALUES, scratch
from fasthmm.kernels.densities.mixture import MIX_LANES, mix
from fasthmm.kernels.recursions.layout import padded_width

# The values of all the components' tables that are held at a time.
_PART_CELLS = 2**16


def _kind(value: Any) -> Any:
    if isinstance(value, Family):
        return type(value), *map(_kind, value.parameters.values())
    return value if isinstance(value, str) else np.shape(value)


class Mixture(Composite):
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
    has_components = True
    _own = "weights"

    def __init__(self, components: Sequence[Family] | Family, weights: Any) -> None:
        blank = isinstance(components, Family) and components.is_blank
        alone = isinstance(components, Family | dict | type)
        parts: Any = (components,) if alone else tuple(components)  # type: ignore[arg-type]
        for part in parts:
            refuse_to_hold("Mixture", part)
        if len(set(map(_kind, parts))) != 1:
            raise ValueError("components must list families of one class, shape and settings")
        if parts[0].has_components or isinstance(parts[0], Categorical):
            raise ValueError(f"a mixture of {parts[0].title}s is no richer than one alone")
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

    @functools.cached_property
    def parts(self) -> dict[str, Family]:
        """See `Composite.parts`."""
        given: Any = self.components
        listed = [given] if isinstance(given, Family) else given
        return {f"components.{m}": part for m, part in enumerate(listed)}

    def _with(self, parts: Sequence[Family], weights: Floats) -> Self:
        shares = checks.distributions("weights", weights, self.weights.shape)
        return self.unchecked(components=tuple(parts), weights=shares.copy())

    @property
    def title(self) -> str:
        """See `Family.title`."""
        return f"{self._first.title} mixture"

    def entries(self, names: Sequence[Any] | None) -> Iterator[Entry]:
        """See `Family.entries`."""
        for m, (prefix, part) in enumerate(self.parts.items()):
            yield Entry(f"component {m}: weight", "weights", (m,), False)
            for label, path, index, shared in part.entries(names):
                yield Entry(f"component {m}: {label}", f"{prefix}.{path}", index, shared)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"weights": "probabilities", **super().ranges()}

    def gradient(self, statistics: Sums) -> dict[str, Floats] | None:
        """See `Family.gradient`."""
        own = {"weights": slopes(statistics["weights"], self.weights)}
        return own | (super().gradient(statistics) or {})

    def sorted(self) -> Self:
        """The same mixture, with each state's components in the order of their first mean."""
        means = [part.expected() for part in self.components]
        if means[0] is None or any(entry.shared for entry in self._first.entries(None)):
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
        n_mix, part = self.parameters["weights"], self._first.uninformed(table, n_states)
        if n_mix > 1 and isinstance(part, Bernoulli) and part.n_features == 1:
            raise ValueError("on one column, a mixture of Bernoullis is no richer than one alone")
        return Mixture([part] * n_mix, np.full((n_states, n_mix), 1 / n_mix))

    def features(self, data: Observations) -> Floats:
        """See `Family.features`."""
        return self._first.features(data)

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
        moments = self.first_moments()
        return None if moments is None else mean_of(moments)

    def first_moments(self) -> Array | None:
        """See `Family.first_moments`."""
        each = [part.first_moments() for part in self.components]
        return None if each[0] is None else np.einsum("km,mkd->kd", self.weights, np.array(each))

    def atoms(self, X: Floats) -> Floats:
        """See `Family.atoms`."""
        each = np.array([part.atoms(X) for part in self.components])
        return np.asarray(np.einsum("km,mtkd->tkd", self.weights, each))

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

    def _tables(self, X: Floats, gaps: bool, width: int) -> tuple[Floats, list[Floats]]:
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
        return self._first.read(X)

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`."""
        for steps in self._stretches(table):
            parts, tables = self._tables(X[steps], gaps, table.shape[1])
            mix(parts, self._log_weights, NO_VALUES, parts[0])
            table[steps] = tables[0]

    def new_sums(self) -> Sums:
        """Each component's sums under its number, and its ``weights`` (K, M)."""
        parts = enumerate(component.new_sums() for component in self.components)
        return Sums([*parts, ("weights", np.zeros(self.weights.shape))])

    def added(self, sums: Sums, X: Floats, gaps: bool, posteriors: Floats) -> Sums:
        """See `Family.added`."""
        for steps in self._stretches(posteriors):
            parts, shares = self._tables(X[steps], gaps, posteriors.shape[1])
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

    def _updated_weights(self, statistics: dict[Any, Any]) -> Floats:
        return updated_rows(self.weights, statistics["weights"], None)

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
        return {"weights": n_free(self.weights), **super().free_values()}
