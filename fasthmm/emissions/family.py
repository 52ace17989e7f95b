"""What every emission family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.observations import Observations
from fasthmm.inference.evidence import Evidence
from fasthmm.inference.scratch import counting, scratch

#: Sums under hmmlearn's names. Those of different data add up, key by key.
Statistics: TypeAlias = dict[str, Any]

#: A state with less expected weight than this was never visited; its counts may have underflowed.
UNVISITED = 1e-280

#: Parameter arrays up to this size are kept ready between calls, which makes short calls quick.
REUSED_VALUES = 2**15

# The values of X that are converted to float64 at a time.
_BLOCK_CELLS = 2**20


class Family(ABC):
    """The checked emission parameters of `n_states` states, ready for use."""

    n_states: int
    n_features: int

    @abstractmethod
    def evidence(self, data: Observations) -> Evidence:
        """Check that `data` fits the parameters, and bind the two."""

    @abstractmethod
    def named(self, sums: Any) -> Statistics:
        """Give the evidence's statistics their names."""

    @abstractmethod
    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """Draw an observation for each of `states` (n,), all at once: (n, n_features)."""

    @abstractmethod
    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """Make a function that draws one observation, using `stream` as hmmlearn does."""

    @abstractmethod
    def signature(self) -> Floats:
        """(K, m) numbers in which a difference under 1e-6 between two states is no difference."""


class Density(Family):
    """A family whose likelihoods are computed from the observations, block by block."""

    #: Roughly the multiply-adds for one step and state.
    cost: int

    @abstractmethod
    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """Fill `table` (n, width) for `X` (n, D), which has NaN only if there are `gaps`."""

    @abstractmethod
    def new_sums(self) -> Any:
        """Empty statistics, which support ``+=``."""

    @abstractmethod
    def add_sums(self, sums: Any, X: Floats, gaps: bool, posteriors: Floats) -> None:
        """Add `X` (n, D) with its posteriors (n, width) to `sums`."""

    def evidence(self, data: Observations) -> Evidence:
        """See `Family.evidence`."""
        if data.values.shape[1] != self.n_features:
            raise ValueError(
                f"X has {data.values.shape[1]} feature(s), but the model has {self.n_features}"
            )
        return _Densities(self, data)


class _Densities(Evidence):
    def __init__(self, family: Density, data: Observations) -> None:
        super().__init__(len(data.values), family.n_states)
        self._family = family
        self._data = data
        self._gaps = data.missing is not None
        self.step_cost = family.cost * family.n_states
        self.most_steps = max(1, _BLOCK_CELLS // family.n_features)

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        table = scratch("logs", hi - lo, self.width)
        self._family.fill_logs(self._data.floats(slice(lo, hi)), self._gaps, table)
        return table, counting(hi - lo)

    def new_statistics(self) -> Any:
        return self._family.new_sums()

    def accumulate(self, statistics: Any, lo: int, hi: int, posteriors: Floats) -> None:
        self._family.add_sums(statistics, self._data.floats(slice(lo, hi)), self._gaps, posteriors)


def normalised(counts: Floats, old: Floats) -> Floats:
    """Make each row of `counts` sum to 1. A row with no counts keeps its `old` values."""
    sums = counts.sum(axis=-1, keepdims=True)
    visited = sums > UNVISITED
    rows: Floats = counts / np.where(visited, sums, 1.0)
    return rows if visited.all() else np.where(visited, rows, old)


def with_prior(counts: Floats, prior: Floats) -> Floats:
    """The counts whose proportions are the mode of the posterior under a Dirichlet `prior`."""
    return counts if not prior.ndim and prior == 1 else np.maximum(prior - 1 + counts, 0.0)


def weight_seen(by_feature: Floats, by_state: Floats) -> Floats:
    """The weight behind each feature's sums, (..., D).

    `by_state` is the mean of `by_feature`, unless a subclass filled or changed it; then it rules.
    """
    mean = by_feature.mean(axis=-1, keepdims=True)
    shares = np.divide(by_feature, mean, out=np.ones(by_feature.shape), where=mean > 0)
    weights: Floats = shares * by_state[..., np.newaxis]
    return weights


def steps_by_state(states: Ints) -> Iterator[tuple[int, Ints]]:
    """Each state that occurs in `states` (n,), with the steps at which it does."""
    counts = np.bincount(states)
    # A narrow dtype makes the stable sort a radix sort.
    order = np.argsort(states.astype(np.min_scalar_type(len(counts))), kind="stable")
    for state, steps in enumerate(np.split(order, np.cumsum(counts)[:-1])):
        if len(steps):
            yield state, steps


def thresholds(probabilities: Floats) -> Floats:
    """Running sums along the last axis, for drawing by ``searchsorted(uniform, side="right")``.

    The last possible outcome takes whatever a row lacks of 1, so no impossible one is ever drawn.
    """
    sums = np.cumsum(probabilities, axis=-1)
    return np.where(sums >= sums[..., -1:], np.inf, sums)
