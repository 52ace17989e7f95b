"""Translate between the names of states and their positions."""

import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints
from fasthmm.markov.matrix import near_one

_SCALARS = np.number, np.bool_, np.str_


def plain(labels: Iterable[Any]) -> list[Any]:
    """List labels, with NumPy's scalars turned into Python's so that they print as typed."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "biufU":
        return list(labels.tolist())
    items = list(labels)
    if not any(issubclass(kind, _SCALARS) for kind in set(map(type, items))):
        return items
    return [x.item() if isinstance(x, _SCALARS) else x for x in items]


def is_missing(label: Any) -> bool:
    """Tell whether a label is None, NaN, NaT, pandas' NA or masked, or a tuple with one of them."""
    if isinstance(label, tuple):
        return any(map(is_missing, label))
    same = label == label
    return label is None or not (same is True or same is np.True_)


class States:
    """The names of n states: 0 to n - 1 unless others are given."""

    def __init__(self, n: int, names: Iterable[Hashable] | None) -> None:
        if isinstance(names, set | frozenset):
            raise ValueError("states must be in the order of the rows, and a set has no order")
        self.names: Sequence[Hashable] = range(n) if names is None else tuple(plain(names))
        if len(self.names) != n:
            raise ValueError(f"states has {len(self.names)} names, but there are {n} rows")
        if names is not None and len(self._positions) < n:
            repeated, _ = Counter(self.names).most_common(1)[0]
            raise ValueError(f"the state {repeated!r} is named more than once")

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _name_array(self) -> Array:
        integers = all(type(name) is int and abs(name) < 2**63 for name in self.names)
        return np.fromiter(self.names, np.int64 if integers else object, len(self.names))

    def named(self, positions: Ints) -> Array:
        """Return the names at `positions`: int64 if all names are integers, else objects."""
        return positions if isinstance(self.names, range) else self._name_array[positions]

    def named_groups(self, groups: Iterable[Ints]) -> list[list[Hashable]]:
        """Return the names in each group of positions."""
        return [self.named(group).tolist() for group in groups]

    def _find(self, state: Any) -> int | None:
        try:
            if isinstance(self.names, range):
                position = self.names.index(operator.index(state))
            else:
                position = self._positions[state]
        except (TypeError, ValueError, KeyError):
            return None
        # True equals 1, but a mask must not pass for the states 0 and 1.
        same_kind = isinstance(state, bool | np.bool_) == isinstance(self.names[position], bool)
        return position if same_kind else None

    def position(self, state: Any) -> int:
        """Return the row of a state."""
        position = self._find(state)
        if position is None:
            known = ", ".join(map(repr, self.names[:8])) + (", ..." if self.names[8:] else "")
            raise ValueError(f"{plain([state])[0]!r} is not a state; the states are {known}")
        return position

    def mask(self, targets: Any) -> Bools:
        """Mark one state, or each of a collection of states."""
        several = isinstance(targets, Iterable) and not isinstance(targets, str | bytes)
        chosen = targets if several and self._find(targets) is None else [targets]
        mask = np.zeros(len(self.names), dtype=bool)
        mask[[self.position(state) for state in chosen]] = True
        if not mask.any():
            raise ValueError("targets must hold at least one state")
        return mask

    def distribution(self, start: Any) -> Floats:
        """Read a state, a mapping from states to probabilities, or a list or array of them."""
        weights = np.zeros(len(self.names))
        if isinstance(start, tuple) and self._find(start) is None:
            raise ValueError(f"{start!r} is not a state; a distribution is a list, array or dict")
        if isinstance(start, Hashable):
            weights[self.position(start)] = 1
            return weights
        if hasattr(start, "items"):
            for state, weight in start.items():
                weights[self.position(state)] = weight
        elif np.shape(start) == weights.shape:
            weights[:] = start
        else:
            raise ValueError(
                f"start must be a state or {len(weights)} probabilities; "
                f"its shape is {np.shape(start)}"
            )
        if not (weights >= 0).all():
            bad = int(np.argmin(weights >= 0))
            raise ValueError(f"start gives {self.names[bad]!r} the probability {weights[bad]}")
        if not near_one(weights.sum()):
            raise ValueError(f"start sums to {weights.sum():.10g}, not 1")
        weights /= weights.sum()
        return weights
