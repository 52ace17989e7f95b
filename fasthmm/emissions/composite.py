"""What the families that hold other families share."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints
from fasthmm.data.table import Table
from fasthmm.emissions.family import Compiled, Family, Range, Sums


class Held(NamedTuple):
    """The prior of a fit in which the arrays with these `paths` stay as they are."""

    paths: frozenset[str]


def refuse_to_hold(holder: str, family: Any) -> None:
    """Refuse a `family` that the class called `holder` cannot take as a part."""
    if isinstance(family, dict) or type(family).__name__ == "Columns":
        example = f"{{'step': {holder}(...)}}"
        raise ValueError(f"{holder} takes no dictionary; put it in one instead, as in {example}")
    if not isinstance(family, Family):
        raise ValueError(f"{holder} takes a family, such as emissions.Gamma(), not {family!r}")
    if family.covariates or family.lags:
        raise ValueError(f"{holder} takes no family that has covariates or lags")


class Composite(Compiled):
    """A family of `parts`, and of one array of weights, by state, that is called `_own`.

    Its sums and statistics have those of each part under the part's number.
    """

    _own: str

    @property
    def parts(self) -> dict[str, Family]:
        """The families that it holds, by their paths."""
        raise NotImplementedError

    def _with(self, parts: Sequence[Family], weights: Floats) -> Self:
        """The family with other parts and weights, which are checked."""
        raise NotImplementedError

    @property
    def _first(self) -> Family:
        return next(iter(self.parts.values()))

    @property
    def _weights(self) -> Floats:
        return self.__dict__[self._own]  # type: ignore[no-any-return]

    discrete = property(lambda self: self._first.discrete)

    @property
    def is_blank(self) -> bool:
        """See `Family.is_blank`."""
        return self._first.is_blank

    @functools.cached_property
    def n_states(self) -> int:
        """K."""
        return len(self._weights)

    @functools.cached_property
    def n_features(self) -> int:
        """D, the columns of an observation."""
        return self._first.n_features

    def _each(self, method: Callable[[int, Family], dict[str, Any]]) -> dict[str, Any]:
        """What `method` gives for each part, under paths such as "components.0.means"."""
        return {
            f"{path}.{name}": value
            for m, (path, part) in enumerate(self.parts.items())
            for name, value in method(m, part).items()
        }

    def arrays(self) -> dict[str, Floats]:
        """See `Family.arrays`."""
        return {self._own: self._weights} | self._each(lambda _, part: part.arrays())

    def with_arrays(self, arrays: dict[str, Floats]) -> Self:
        """See `Family.with_arrays`."""
        arrays = self.arrays() | arrays
        parts = [
            part.with_arrays({name: arrays[f"{path}.{name}"] for name in part.arrays()})
            for path, part in self.parts.items()
        ]
        return self._with(parts, arrays[self._own])

    def flat(self) -> Floats:
        """The weights, and then each part's values, of which all have equally many."""
        return np.concatenate([self._weights.ravel(), *(p.flat() for p in self.parts.values())])

    def from_flat(self, values: Floats) -> Self:
        """See `Family.from_flat`."""
        n_weights = self._weights.size
        pairs = zip(
            self.parts.values(), values[n_weights:].reshape(len(self.parts), -1), strict=True
        )
        parts = [part.from_flat(own) for part, own in pairs]
        return self._with(parts, values[:n_weights].reshape(self._weights.shape))

    def permuted(self, order: Ints) -> Self:
        """See `Family.permuted`."""
        return self._with([p.permuted(order) for p in self.parts.values()], self._weights[order])

    def ranges(self) -> dict[str, Range]:
        """Those of the parts."""
        return self._each(lambda _, part: part.ranges())

    def free_values(self) -> dict[str, int]:
        """Those of the parts."""
        return self._each(lambda _, part: part.free_values())

    def at_limit(self) -> dict[str, Bools]:
        """See `Family.at_limit`."""
        return self._each(lambda _, part: part.at_limit())

    def pivots(self, statistics: Sums) -> dict[str, tuple[str, Floats]]:
        """Those of the parts."""
        return {
            f"{path}.{name}": (f"{path}.{other}", rates)
            for m, (path, part) in enumerate(self.parts.items())
            for name, (other, rates) in part.pivots(statistics[m]).items()
        }

    def gradient(self, statistics: Sums) -> dict[str, Floats] | None:
        """That of the parts."""
        return self._each(lambda m, part: part.gradient(statistics[m]) or {})

    def coded(self, table: Table) -> Any:
        """See `Family.coded`."""
        return self._first.coded(table)

    def prior_fixing(self, fixed: frozenset[str]) -> Any:
        """See `Family.prior_fixing`."""
        self._priors(held := Held(fixed))  # a part may refuse
        return held

    def _priors(self, prior: Any) -> dict[int, Any]:
        """The prior of each part that is not wholly held. Any but a `Held` goes to all alike."""
        if not isinstance(prior, Held):
            return dict.fromkeys(range(len(self.parts)), prior)
        priors = {}
        for m, (path, part) in enumerate(self.parts.items()):
            held = frozenset(name for name in part.arrays() if f"{path}.{name}" in prior.paths)
            if len(held) < len(part.arrays()):
                priors[m] = part.prior_fixing(held) if held else None
        return priors

    def _updated_weights(self, statistics: dict[Any, Any]) -> Floats:
        raise NotImplementedError

    def updated(self, statistics: dict[Any, Any], prior: Any = None) -> Self:
        """See `Family.updated`."""
        parts = list(self.parts.values())
        for m, own in self._priors(prior).items():
            parts[m] = parts[m].updated(statistics[m], own)
        held = isinstance(prior, Held) and self._own in prior.paths
        return self._with(parts, self._weights if held else self._updated_weights(statistics))

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """See `Family.mended`."""
        parts, before, first_note = list(self.parts.values()), list(old.parts.values()), None
        for m, own in self._priors(prior).items():
            parts[m], note = parts[m].mended(before[m], statistics[m], own)
            first_note = first_note or note
        return (self._with(parts, self._weights) if first_note else self), first_note
