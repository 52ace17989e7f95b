"""What every emission family provides."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints, frozen, unflattened
from fasthmm.data.observations import Observations, read_reals
from fasthmm.data.sequences import Sequences
from fasthmm.data.table import Table
from fasthmm.emissions.labels import Entry, array_entries
from fasthmm.emissions.marginals import by_state
from fasthmm.inference import checks
from fasthmm.inference.evidence import Evidence, GivenLogs
from fasthmm.inference.scratch import counting, scratch
from fasthmm.kernels.recursions.tables import pad_logs
from fasthmm.kernels.search.features import standardise
from fasthmm.storage.immutable import Immutable

#: "probabilities" are rows that sum to 1, and "symmetric" are matrices. "rates" may be 0, unlike
#: what is "positive". A "unit" runs from 0 to 1, ends included, and an "angle" wraps around.
Range: TypeAlias = Literal[
    "real", "probabilities", "rates", "symmetric", "positive", "unit", "angle"
]

# The values of X that are converted to float64 at a time.
_BLOCK_CELLS = 2**20


class Sums(dict[Any, Any]):
    """Named sums over steps. Those of different data add up, name by name."""

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self | other | {name: self[name] + other[name] for name in self.keys() & other})


class Resident(NamedTuple):
    """A family and its data in the form that `em_iteration` takes; see `kernels.updates`."""

    kernels: Callable[..., Any]
    emissions: tuple[Any, ...]
    #: The row of the table for each step (n,), and how many it has, unless it has one a step.
    rows: tuple[Ints, int] | None = None


class Family(Immutable):
    """What each of K states emits. Subclass it for a family of your own, with NumPy alone.

    Hand every argument of your constructor to this one, by name: each becomes a read-only
    attribute. Then define `log_density` to score and decode, `statistics` and `updated` to fit, and
    `sample` to draw. They are given blocks of float64 rows without the missing ones, perhaps on
    several threads at once. Define `marginals` for forecasts and residuals. For independent
    columns, `Univariate` asks for less.

    With None for its parameters, a family is *blank*: it tells `fasthmm.fit` what to estimate.

    Parameters
    ----------
    **parameters : array-like, number or str
        The first has the shape (K,) if an observation is one number, or else (K, ..., D).
    """

    #: Whether observations are whole numbers.
    discrete = False

    @property
    def is_blank(self) -> bool:
        """Whether it has no parameters yet."""
        return self.__dict__[self._names[0]] is None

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
        raise NotImplementedError(
            f"{type(self).__name__} must define statistics to be fitted, or be a Univariate"
        )

    def updated(self, statistics: dict[str, Any], prior: Any = None) -> "Family":
        """Make the family that best fits the `statistics` of all the data: EM's M-step.

        What a `prior` is, the family decides. With None, the result has the greatest likelihood.
        """
        raise NotImplementedError(f"{type(self).__name__} must define updated, to be fitted")

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """Draw an observation for each of `states` (n,): an array (n, D), or (n,) if D is 1."""
        raise NotImplementedError(f"{type(self).__name__} must define sample")

    def marginals(self, X: Floats | None) -> Any:
        """Give each feature's distribution in each state, as SciPy's with parameters (K, D).

        `X` (n, D) holds the rows in question, or None for a forecast; few families need it.
        """
        raise NotImplementedError(f"{type(self).__name__} must define marginals")

    def expected(self) -> Floats | None:
        """Compute each state's mean observation (K, D), or None if there is no such thing."""
        try:
            return np.reshape(self.marginals(None).mean(), (self.n_states, -1))
        except NotImplementedError:
            return None

    def ranges(self) -> dict[str, Range]:
        """Give the range of each of the `arrays`. One that is left out is "real"."""
        return {}

    def free_values(self) -> dict[str, int]:
        """Count the free values in each parameter, for `aic` and `bic`; by default all."""
        return {name: values.size for name, values in self.arrays().items()}

    # What follows is the library's side. Its defaults rest on the methods above.

    #: The columns that it reads besides its observations, and how many earlier steps. Its coded
    #: rows hold those `n_inputs` values after the first `n_features`.
    covariates: tuple[str, ...] = ()
    lags = 0
    n_inputs = 0
    #: Whether there is a mixture anywhere inside.
    has_components = False
    #: Whether its columns are independent, given the state.
    independent = False

    @property
    def title(self) -> str:
        """What a summary calls it."""
        return type(self).__name__

    def entries(self, names: Sequence[Any] | None) -> Iterator[Entry]:
        """The rows of a summary, for the features called `names`."""
        for path, values in self.arrays().items():
            shared = values.shape[:1] != (self.n_states,)
            yield from array_entries(path, values.shape[not shared :], names, shared)

    def atoms(self, X: Floats) -> Floats:
        """The probability (n, K, D) of exactly each value of `X` (n, D)."""
        if self.discrete:
            return by_state(self.marginals(X), "pmf", X)
        return np.zeros((len(X), self.n_states, self.n_features))

    def first_moments(self) -> Array | None:
        """What mixes linearly (K, D): the means or, for angles, those of exp(i x)."""
        return self.expected()

    def mixed_mean(self, shares: Floats) -> Floats | None:
        """The mean (m, D) where the states have the `shares` (m, K); for angles, the circular."""
        moments = self.first_moments()
        return None if moments is None else mean_of(shares @ moments)

    def at_limit(self) -> dict[str, Bools]:
        """Which values of the `arrays` stand at a cap, and so have no standard error."""
        return {}

    def pivots(self, statistics: Sums) -> dict[str, tuple[str, Floats]]:
        """For standard errors: arrays, each with another that must fall so much as it rises by 1.

        A slope and its intercept then turn about the input's mean, and not along a narrow ridge.
        """
        return {}

    def sorted(self) -> Self:
        """The same family, with any components in their order."""
        return self

    def arrays(self) -> dict[str, Floats]:
        """The parameters that a fit estimates."""
        items = self.parameters.items()
        return {k: v for k, v in items if isinstance(v, np.ndarray) and v.dtype.kind == "f"}

    def with_arrays(self, arrays: dict[str, Floats]) -> Self:
        """The family with other values, which are checked, for those."""
        return type(self)(**self.parameters | arrays)

    def flat(self) -> Floats:
        """The `arrays` as one vector."""
        return np.concatenate([values.ravel() for values in self.arrays().values()])

    def from_flat(self, values: Floats) -> Self:
        """The inverse of `flat`."""
        return self.with_arrays(unflattened(values, self.arrays()))

    def permuted(self, order: Ints) -> Self:
        """The family whose state k is this one's ``order[k]``."""
        by_state = {k: v for k, v in self.arrays().items() if v.shape[:1] == order.shape}
        return self.with_arrays({name: values[order] for name, values in by_state.items()})

    def softened(self, n_steps: float) -> Self:
        """The family with one step's doubt, so that nothing unseen in `n_steps` is impossible."""
        arrays = self.arrays()
        for path, kind in self.ranges().items():
            if kind in ("probabilities", "unit"):
                even = 0.5 if kind == "unit" else 1 / arrays[path].shape[-1]
                arrays[path] = (n_steps * arrays[path] + even) / (n_steps + 1)
            elif kind == "rates":
                arrays[path] = np.maximum(arrays[path], 1 / n_steps)
        return self.with_arrays(arrays)

    def coded(self, table: Table) -> Any:
        """The table's values as `read` takes them."""
        return table.numbers()

    def named(self, codes: Array) -> Array:
        """The inverse of `coded`, for what `sample` draws."""
        return codes

    def uninformed(self, table: Table, n_states: int) -> "Family":
        """From a blank family, one whose states are alike and suit all the data."""
        X = self.read(self.coded(table)).floats(slice(None))
        X = X[~np.isnan(X[:, 0])]
        return self.updated(self.statistics(X, np.ones((len(X), n_states))))

    def features(self, data: Observations) -> Floats:
        """Rows (n, F) on a common scale, which lie close together where the state is the same."""
        rows = np.array(data.floats(slice(None)))
        standardise(np.sqrt(abs(rows), out=rows) if self.discrete else rows)
        return rows

    def started(self, X: Any, posteriors: Floats, generator: np.random.Generator) -> "Family":
        """From an `uninformed` family, a start that suits `X` with the `posteriors` (n, K)."""
        seen = ~np.ma.getmaskarray(X)[:, 0]
        return self.updated(self.statistics(np.ma.getdata(X)[seen].astype(float), posteriors[seen]))

    def prior_fixing(self, fixed: frozenset[str]) -> Any:
        """The `prior` under which `updated` leaves some of the `arrays` as they are."""
        raise ValueError(f"a {type(self).__name__}'s parameters can only be fixed all together")

    def has_collapsed(self, n_steps: Floats) -> bool:
        """Whether a state, which explains `n_steps` (K,), owes its fit to a few close points."""
        return False

    def gradient(self, statistics: Sums) -> dict[str, Floats] | None:
        """The log-likelihood's slope in each of the `arrays`; None to have it found numerically."""
        return None

    def read(self, X: Any) -> Observations:
        """Check observations, as far as that needs no parameter's values."""
        return read_reals(X).whole_steps("a custom emission model")

    def evidence(self, shard: Sequences, n_jobs: int | None = 1) -> Evidence:
        """Check that the observations fit the parameters, on `n_jobs` threads, and bind them."""
        found, wanted = shard.data.values.shape[1], self.n_features + self.n_inputs
        if found != wanted:
            raise ValueError(f"X has {found} feature(s), but the model has {wanted}")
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
        """The form for the compiled loop of small fits, if there are kernels for that."""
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

    def started(self, X: Any, posteriors: Floats, generator: np.random.Generator) -> Family:
        """See `Family.started`."""
        return self.updated(self.statistics(X, posteriors))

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
        self.most_steps = max(1, _BLOCK_CELLS // data.values.shape[1])

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        table = scratch("logs", hi - lo, self.width)
        self._family.fill_logs(self._data.floats(slice(lo, hi)), self._gaps, table)
        return table, counting(hi - lo)

    def new_statistics(self) -> Any:
        return self._family.new_sums()

    def added(self, statistics: Any, lo: int, hi: int, posteriors: Floats) -> Any:
        X = self._data.floats(slice(lo, hi))
        return self._family.added(statistics, X, self._gaps, posteriors)


def mean_of(first_moments: Array) -> Floats:
    """The means that `Family.first_moments` stand for."""
    return np.angle(first_moments) if np.iscomplexobj(first_moments) else first_moments


def with_features(name: str, values: Any, n_owner_axes: int = 1) -> Floats:
    """Check finite numbers with a last axis of features, which may be left out if there is one."""
    array = checks.real_array(name, values)
    array = array[..., np.newaxis] if array.ndim == n_owner_axes else array
    return checks.finite_parameter(name, array, (None,) * (n_owner_axes + 1))
