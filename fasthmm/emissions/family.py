"""What every emission family provides."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from fasthmm.arrays import Array, Floats, Ints, frozen
from fasthmm.data.observations import Observations, read_reals
from fasthmm.data.sequences import Sequences
from fasthmm.inference import checks
from fasthmm.inference.evidence import Evidence, GivenLogs
from fasthmm.inference.scratch import counting, scratch
from fasthmm.kernels.recursions.tables import pad_logs
from fasthmm.storage.immutable import Immutable

# The values of X that are converted to float64 at a time.
_BLOCK_CELLS = 2**20


class Sums(dict[Any, Any]):
    """Named sums over steps. Those of different data add up, name by name."""

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self | other | {name: self[name] + other[name] for name in self.keys() & other})


class Resident(NamedTuple):
    """A family and its data in the form that `em_loop` iterates on; see `kernels.updates`."""

    kernels: Callable[..., Any]
    emissions: tuple[Any, ...]
    #: Gives the family that `emissions` holds now.
    family: Callable[[], "Family"]
    #: The row of the table for each step (n,), and how many it has, unless it has one a step.
    rows: tuple[Ints, int] | None = None


class Family(Immutable):
    """What each of K states emits. Subclass it for a family of your own, with NumPy alone.

    Hand every argument of your constructor to this one, by name: each becomes a read-only
    attribute. Then define `log_density` to score and decode, `statistics` and `updated` to fit, and
    `sample` to draw. They are given blocks of float64 rows without the missing ones, perhaps on
    several threads at once.

    Parameters
    ----------
    **parameters : array-like, number or str
        The first has the shape (K,) if an observation is one number, or else (K, ..., D).
    """

    @functools.cached_property
    def n_states(self) -> int:
        """K."""
        return len(self.__dict__[self._names[0]])

    @functools.cached_property
    def n_features(self) -> int:
        """D, the columns of an observation."""
        shape = np.shape(self.__dict__[self._names[0]])
        return shape[-1] if len(shape) > 1 else 1

    def log_density(self, X: Floats) -> Floats:
        """Compute the log-density (n, K) of each row of `X` (n, D) in each state."""
        raise NotImplementedError(f"{type(self).__name__} must define log_density")

    def statistics(self, X: Floats, posteriors: Floats) -> dict[str, Any]:
        """Sum what `updated` needs over the rows of `X` (n, D), weighted by `posteriors` (n, K)."""
        raise NotImplementedError(f"{type(self).__name__} must define statistics, to be fitted")

    def updated(self, statistics: dict[str, Any], prior: Any = None) -> "Family":
        """Make the family that best fits the `statistics` of all the data: EM's M-step.

        What a `prior` is, the family decides. With None, the result has the greatest likelihood.
        """
        raise NotImplementedError(f"{type(self).__name__} must define updated, to be fitted")

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """Draw an observation for each of `states` (n,): an array (n, D), or (n,) if D is 1."""
        raise NotImplementedError(f"{type(self).__name__} must define sample")

    def free_values(self) -> dict[str, int]:
        """Count the free values in each parameter, for `aic` and `bic`; by default all."""
        return {k: v.size for k, v in self.parameters.items() if isinstance(v, np.ndarray)}

    # What follows is the library's side. Its defaults rest on the methods above.

    def read(self, X: Any) -> Observations:
        """Check observations, as far as that needs no parameter's values."""
        return read_reals(X).whole_steps("a custom emission model")

    def evidence(self, shard: Sequences) -> Evidence:
        """Check that the observations fit the parameters, and bind the two."""
        if (found := shard.data.values.shape[1]) != self.n_features:
            raise ValueError(f"X has {found} feature(s), but the model has {self.n_features}")
        return _Densities(self, shard.data)

    @property
    def cost(self) -> int:
        """Roughly the multiply-adds for one step and state."""
        return 4 * self.n_features

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """Fill `table` (n, width) for `X` (n, D), which has NaN only if there are `gaps`."""
        seen = ~np.isnan(X[:, 0]) if gaps else slice(None)
        logs, name = np.zeros((len(X), self.n_states)), f"{type(self).__name__}.log_density(X)"
        found = GivenLogs.checked(name, self.log_density(X[seen]), self.n_states).values
        if len(found) != len(X[seen]):
            raise ValueError(
                f"{name} must have a row for each of X's {len(X[seen])}, not {len(found)}"
            )
        logs[seen] = found
        pad_logs(frozen(logs, np.float64), table)

    def new_sums(self) -> Any:
        """Empty running sums, which support ``+``."""
        return Sums()

    def added(self, sums: Any, X: Floats, gaps: bool, posteriors: Floats) -> Any:
        """`sums`, perhaps in place, plus `X` (n, D) with its `posteriors` (n, width)."""
        seen = ~np.isnan(X[:, 0]) if gaps else slice(None)
        return sums + Sums(self.statistics(X[seen], posteriors[seen, : self.n_states]))

    def totals(self, sums: Any) -> Sums:
        """Running sums as the statistics that `updated` takes."""
        return Sums(sums)

    def resident(self, data: Observations, prior: Any) -> Resident | None:
        """A copy for the compiled loop of small fits, if there are kernels for that."""
        return None

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """Repair this update of `old` if it collapsed, and say what to tell the user then."""
        return self, None

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """Make a function that draws one observation from a state, as hmmlearn would."""
        generator = np.random.default_rng(stream.randint(2**31, size=4))
        return lambda state: self.sample(np.array([state]), generator)[0]

    def signature(self) -> Floats | None:
        """(K, m) numbers in which a difference under 1e-6 between two states is no difference."""
        return None


class Compiled(Family):
    """A family that defines the library's side on kernels, and derives the user's side from it."""

    def log_density(self, X: Any) -> Floats:
        """See `Family.log_density`. Masked entries are left out."""
        evidence = self.evidence(Sequences.whole(self.read(X)))
        table, rows = evidence.logs(0, evidence.n_steps)
        return table[rows, : self.n_states]

    def statistics(self, X: Any, posteriors: Floats) -> Sums:
        """See `Family.statistics`."""
        evidence = self.evidence(Sequences.whole(self.read(X)))
        padded = np.zeros((evidence.n_steps, evidence.width))
        padded[:, : self.n_states] = posteriors
        return self.totals(evidence.added(evidence.new_statistics(), 0, len(padded), padded))


class _Densities(Evidence):
    def __init__(self, family: Family, data: Observations) -> None:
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

    def added(self, statistics: Any, lo: int, hi: int, posteriors: Floats) -> Any:
        X = self._data.floats(slice(lo, hi))
        return self._family.added(statistics, X, self._gaps, posteriors)


def with_features(name: str, values: Any, n_owner_axes: int = 1) -> Floats:
    """Check finite numbers with a last axis of features, which may be left out if there is one."""
    array = checks.real_array(name, values)
    array = array[..., np.newaxis] if array.ndim == n_owner_axes else array
    return checks.finite_parameter(name, array, (None,) * (n_owner_axes + 1))
