"""Another family, with zeros of its own.

The family sees a zero as missing. If it could have emitted the zero too, its share of that
depends only on the state and the column, so it is handed over once, with the totals.
"""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints, frozen
from fasthmm.data.observations import Observations, read_reals
from fasthmm.data.table import Table
from fasthmm.emissions.bernoulli import ZERO_OR_NOT, Bernoulli
from fasthmm.emissions.categorical import Categorical
from fasthmm.emissions.composite import Composite, refuse_to_hold
from fasthmm.emissions.family import Family, Range, Sums
from fasthmm.emissions.labels import Entry, array_entries
from fasthmm.emissions.marginals import WithZeros
from fasthmm.emissions.multinomial import Multinomial
from fasthmm.emissions.probabilities import slopes
from fasthmm.emissions.ranges import INTERVALS
from fasthmm.emissions.von_mises import VonMises
from fasthmm.inference.scratch import scratch
from fasthmm.kernels.recursions.layout import padded_width
from fasthmm.kernels.updates.rows import UNVISITED

# No family collapses while it explains this many values.
_FEW = 10


def _without_zeros(data: Observations) -> Observations:
    zeros = data.values == 0
    return Observations(data.values, zeros if data.missing is None else zeros | data.missing)


def _nan_for_zeros(X: Floats) -> Floats:
    return frozen(np.where(X == 0, np.nan, X), np.float64)


def _refuse_joint(family: Family, n_features: int) -> None:
    if n_features > 1 and not family.independent:
        raise ValueError(
            f"ZeroInflated takes several columns only if they are independent, and those of a "
            f"{family.title} are not; for a mixture, use Mixture(ZeroInflated(...), n)"
        )


class ZeroInflated(Composite):
    """Each of D independent columns is 0, or else drawn from `family`.

    Parameters
    ----------
    family : Family
        Such as ``Gamma()``, which has no zeros, or ``Poisson()``, which has too few.
    zero_weights : array-like of shape (K, D), or (K,) for one column, optional
        The probability of a zero that is not drawn from `family`. None for a blank family.
    """

    family: Family
    zero_weights: Floats
    independent = True
    _own = "zero_weights"

    def __init__(self, family: Family, zero_weights: ArrayLike | None = None) -> None:
        refuse_to_hold("ZeroInflated", family)
        inner = family._first if isinstance(family, Composite) and family.has_components else family
        if isinstance(inner, Bernoulli | Categorical | ZeroInflated):
            raise ValueError(f"a {family.title} already gives 0 any probability; use it alone")
        if isinstance(inner, Multinomial | VonMises):
            raise ValueError(f"ZeroInflated takes amounts and counts, not a {family.title}")
        if family.is_blank != (zero_weights is None):
            raise ValueError(
                "give both the family's parameters and zero_weights, or neither to have them "
                "estimated"
            )
        if zero_weights is not None:
            _refuse_joint(family, family.n_features)
            shape = family.n_states, family.n_features
            zero_weights = INTERVALS["unit"].checked("zero_weights", zero_weights, shape)
        super().__init__(family=family, zero_weights=zero_weights)

    @property
    def parts(self) -> dict[str, Family]:
        """See `Composite.parts`."""
        return {"family": self.family}

    def _with(self, parts: Sequence[Family], weights: Floats) -> Self:
        if not 0 <= weights.min() <= weights.max() <= 1:
            return type(self)(parts[0], weights)  # its checks
        return self.of(family=parts[0], zero_weights=weights.copy())

    has_components = property(lambda self: self.family.has_components)
    cost = property(lambda self: self.family.cost + 8 * self.n_features)

    @property
    def title(self) -> str:
        """See `Family.title`."""
        return f"zero-inflated {self.family.title}"

    def entries(self, names: Sequence[Any] | None) -> Iterator[Entry]:
        """See `Family.entries`."""
        for entry in self.family.entries(names):
            yield entry._replace(path=f"family.{entry.path}")
        yield from array_entries("zero_weights", (self.n_features,), names)

    def sorted(self) -> Self:
        """See `Family.sorted`."""
        return self._with([self.family.sorted()], self.zero_weights)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return {"zero_weights": "unit", **super().ranges()}

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`. EM cannot move a 0 or a 1."""
        n_free = int(np.count_nonzero(self.zero_weights % 1))
        return {"zero_weights": n_free, **super().free_values()}

    # Densities and statistics.

    def read(self, X: Any) -> Observations:
        """See `Family.read`."""
        data = read_reals(X)
        _refuse_joint(self.family, data.values.shape[1])
        self.family.read(_without_zeros(data).array())
        return data

    @functools.cached_property
    def _lone_zeros(self) -> Floats:
        """Rows (D, D) that each have a zero in one column, and nothing else."""
        return frozen(np.where(np.eye(self.n_features), 0.0, np.nan), np.float64)

    @functools.cached_property
    def _family_zero_logs(self) -> Floats:
        """The logarithm (K, D) of the probability that the family itself gives to 0."""
        table = np.full((self.n_features, padded_width(self.n_states)), -np.inf)
        if self.discrete:
            self.family.fill_logs(self._lone_zeros, True, table)
        return table[:, : self.n_states].T

    @functools.cached_property
    def _constants(self) -> Floats:
        """What (K, D, 2) a zero adds to the log-density, and what any other value does."""
        with np.errstate(divide="ignore", under="ignore"):
            drawn = np.log1p(-self.zero_weights)
            zero = np.logaddexp(np.log(self.zero_weights), drawn + self._family_zero_logs)
        return np.ascontiguousarray(np.stack([zero, drawn], axis=2))

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`."""
        self.family.fill_logs(_nan_for_zeros(X), True, table)
        ZERO_OR_NOT.fill_logs(X, self._constants, own := scratch("zeros", *table.shape))
        table += own

    def new_sums(self) -> Sums:
        """The family's sums, and the ``counts`` (3, K, D) of all values, of zeros and of others."""
        counts = np.zeros((3, *self.zero_weights.shape))
        return Sums({0: self.family.new_sums(), "counts": counts, "n_values": 0})

    def added(self, sums: Sums, X: Floats, gaps: bool, posteriors: Floats) -> Sums:
        """See `Family.added`."""
        ZERO_OR_NOT.add_terms(X, self._constants, posteriors, sums["counts"])
        sums["n_values"] += np.count_nonzero(X == X) if gaps else X.size
        sums[0] = self.family.added(sums[0], _nan_for_zeros(X), True, posteriors)
        return sums

    def totals(self, sums: Sums) -> Sums:
        """The family's statistics, and the weight (K, D) that is ``drawn`` or ``added``."""
        (_, zeros, others), inner, theirs = sums["counts"], sums[0], 0.0
        if self.discrete:
            zero, drawn = self._constants.transpose(2, 0, 1)
            # Where 0 is impossible, no zero has any weight.
            theirs = zeros * np.exp(drawn + self._family_zero_logs - np.maximum(zero, -1e300))
            shares = np.zeros((self.n_features, padded_width(self.n_states)))
            shares[:, : self.n_states] = np.transpose(theirs)
            inner = self.family.added(inner, self._lone_zeros, True, shares)
        own = Sums(added=zeros - theirs, drawn=others + theirs, n_values=sums["n_values"])
        return Sums({0: self.family.totals(inner), **own})

    # Fitting.

    def _updated_weights(self, statistics: dict[Any, Any]) -> Floats:
        seen: Floats = statistics["added"] + statistics["drawn"]
        return np.where(seen > UNVISITED, slopes(statistics["added"], seen), self.zero_weights)

    def updated(self, statistics: dict[Any, Any], prior: Any = None) -> Self:
        """See `Family.updated`. Where nearly all is zeros, the rest keeps what would collapse."""
        new = super().updated(statistics, prior)
        added, drawn = statistics["added"], statistics["drawn"]
        n_steps = drawn * (statistics["n_values"] / max((added + drawn).sum(), UNVISITED))
        held = (n_steps < _FEW) & (added > drawn)
        for k in np.flatnonzero(held.any(axis=1)).tolist():
            # The other states are given every step, so that the answer is about this one.
            alone = np.full(self.n_states, float(statistics["n_values"]))
            alone[k] = n_steps[k, held[k]].min()
            held[k] &= new.family.has_collapsed(alone)
        if not held.any():
            return new
        arrays, old = new.family.arrays(), self.family.arrays()
        for name, values in arrays.items():
            chosen = held if values.shape == held.shape else held.any(axis=1)
            arrays[name] = np.where(chosen.T, old[name].T, values.T).T
        return self._with([self.family.with_arrays(arrays)], new.zero_weights)

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`."""
        weights = self.zero_weights
        own = slopes(statistics["added"], weights) - slopes(statistics["drawn"], 1 - weights)
        return {"zero_weights": own} | (super().gradient(statistics) or {})

    def has_collapsed(self, n_steps: Floats) -> bool:
        """See `Family.has_collapsed`. Where most values are zeros, `updated` prevents it."""
        drawn = n_steps[:, np.newaxis] * (1 - self.zero_weights)
        drawn[(drawn < _FEW) & (self.zero_weights > 0.5)] = n_steps.sum()
        return self.family.has_collapsed(drawn.min(axis=1))

    def uninformed(self, table: Table, n_states: int) -> "ZeroInflated":
        """See `Family.uninformed`. A column without zeros gets no weight for them."""
        data = self.read(self.coded(table))
        rest = copy.copy(table)
        rest.missing = gaps = _without_zeros(data).missing
        assert gaps is not None
        if (empty := gaps.all(axis=0)).any():
            raise ValueError(f"{table.column_name(int(empty.argmax()))} is always 0; drop it")
        shares = np.ma.getdata((data.array() == 0).mean(axis=0))
        return ZeroInflated(self.family.uninformed(rest, n_states), np.tile(shares, (n_states, 1)))

    def features(self, data: Observations) -> Floats:
        """The family's and, unless those place a zero too, whether each value is one."""
        if self.discrete:
            return self.family.features(data)
        zeros = data.floats(slice(None)) == 0
        return np.hstack([self.family.features(_without_zeros(data)), 2.0 * zeros])

    def started(self, X: Any, posteriors: Floats, generator: np.random.Generator) -> Self:
        """See `Family.started`."""
        data = self.read(X)
        # Each state gets one step's worth of all the data, so that it has both zeros and others.
        posteriors = posteriors + posteriors.sum(axis=1, keepdims=True) / len(posteriors)
        rows = data.floats(slice(None))
        weights = slopes(posteriors.T @ (rows == 0), posteriors.T @ (rows == rows))
        family = self.family.started(_without_zeros(data).array(), posteriors, generator)
        return self._with([family], np.minimum(weights, 1))

    # The distribution.

    def marginals(self, X: Floats | None) -> WithZeros:
        """See `Family.marginals`."""
        return WithZeros(self.family.marginals(X), self.zero_weights)

    def atoms(self, X: Floats) -> Floats:
        """See `Family.atoms`."""
        added = self.zero_weights * (X[:, np.newaxis] == 0)
        return np.asarray(added + (1 - self.zero_weights) * self.family.atoms(X))

    def expected(self) -> Floats | None:
        """See `Family.expected`."""
        means = self.family.expected()
        return None if means is None else (1 - self.zero_weights) * means

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        drawn = np.reshape(self.family.sample(states, generator), (len(states), self.n_features))
        return np.where(generator.random(drawn.shape) < self.zero_weights[states], 0, drawn)
