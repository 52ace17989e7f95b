"""A distribution of one number for each state and column, and all that follows from its density."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints, frozen
from fasthmm.data.observations import Observations
from fasthmm.data.table import Table
from fasthmm.emissions.covariances import CollapseError
from fasthmm.emissions.family import Compiled, Family, Sums, with_features
from fasthmm.emissions.guessing import best_guess, starting_rows
from fasthmm.emissions.ranges import INTERVALS, Interval
from fasthmm.emissions.supports import SUPPORTS, SupportName, read_within, within_half_a_turn
from fasthmm.emissions.surface import Surface
from fasthmm.emissions.tally import Tally
from fasthmm.inference.evidence import GivenLogs
from fasthmm.kernels.densities.univariate import Loops
from fasthmm.kernels.recursions.layout import padded_width
from fasthmm.kernels.recursions.tables import pad_logs
from fasthmm.kernels.updates.rows import UNVISITED

# The log-densities that are computed at a time, when many parameters are tried on a tally.
_TRIAL_CELLS = 2**18
# The updates that fit all the data, and a guess at the states, where there is no formula.
_FIRST_UPDATES, _STARTING_UPDATES = 25, 4
# A relative width under this is rounding error.
_NO_WIDTH = 1e-6


class Univariate(Compiled):
    """A family of D independent columns. Subclass it for one of your own, with NumPy alone.

    Hand your constructor's arguments to this one, by name. Define `ranges`, which names the
    parameters, and `log_densities` or `marginals`. That is enough to fit it; `terms`, with
    `expected_logs` and perhaps `solved`, makes that faster.

    Parameters
    ----------
    **parameters : array-like of shape (K, D), or (K,) for one column
        The attributes are always (K, D). Any but the first may also be (K,), or one number, for
        the same values throughout. Those that `ranges` does not name are settings, and stay.
    """

    #: The values that it takes: "real", "positive", "fractions", "angles", "counts" or "binary".
    support: ClassVar[SupportName] = "real"
    #: Compiled forms of `log_densities` and `terms`, which read the `constants`.
    loops: ClassVar[Loops | None] = None
    independent = True

    def __init__(self, **parameters: Any) -> None:
        if not (names := [*self._intervals]) or not set(names) <= set(parameters):
            raise TypeError(f"{self.title}.ranges must name its parameters, and nothing else")
        given = [name for name in names if parameters[name] is not None]
        if given and given != names:
            raise ValueError(f"give {' and '.join(names)}, or none of them to have them estimated")
        shape = with_features(names[0], parameters[names[0]]).shape if given else ()
        for name in given:
            parameters[name] = self._intervals[name].checked(name, parameters[name], shape)
        super().__init__(**{name: parameters.pop(name) for name in names}, **parameters)

    # What a family declares.

    def log_densities(self, x: Floats) -> Floats:
        """Compute the log-density (n, K, D) of each value of `x` (n, 1, D) in each state."""
        marginals = self.marginals(x[:, 0])
        return np.asarray(marginals.logpmf(x) if self.discrete else marginals.logpdf(x))

    def terms(self, x: Floats) -> Sequence[Floats]:
        """The sufficient statistics of `x` (n, 1, D). Without any, a fit keeps each value."""
        return ()

    def expected_logs(self, averages: Floats, *parameters: Floats) -> Floats:
        """The mean log-density, but for a constant, from the `averages` (F, K, D) of the `terms`.

        The `parameters` are others than its own, in the order of `ranges`, and broadcast.
        """
        raise NotImplementedError(f"{self.title} has terms, and so must define expected_logs")

    def solved(self, averages: Floats) -> dict[str, Floats]:
        """The best values of those parameters that have a formula. The others are searched for."""
        return {}

    def caps(self) -> dict[str, Any]:
        """The most that a fit makes of each parameter whose best value may be infinite."""
        return {}

    def widths(self) -> Floats | None:
        """How wide (K, D) each distribution is, without a unit; for noticing a collapse."""
        return None

    def constants(self) -> Sequence[Floats]:
        """What the `loops` read, each (K, D)."""
        raise NotImplementedError

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`. By default it draws from the `marginals`."""
        each = self.unchecked(**{name: values[states] for name, values in self.arrays().items()})
        return np.asarray(each.marginals(None).rvs((len(states), self.n_features), generator))

    # Parameters.

    discrete = property(lambda self: self.support in ("counts", "binary"))
    cost = property(lambda self: 16 * self.n_features)

    @functools.cached_property
    def _intervals(self) -> dict[str, Interval]:
        if unknown := set(self.ranges().values()) - set(INTERVALS):
            kinds = ", ".join(map(repr, INTERVALS))
            raise TypeError(f"{self.title}.ranges holds {unknown.pop()!r}; the ranges are {kinds}")
        return {name: INTERVALS[kind] for name, kind in self.ranges().items()}

    def arrays(self) -> dict[str, Floats]:
        """See `Family.arrays`."""
        return {name: self.__dict__[name] for name in self.ranges()}

    @functools.cached_property
    def _ends(self) -> Floats:
        """The lowest and the highest values, (2, p, 1, 1)."""
        return np.array([own[:2] for own in self._intervals.values()]).T[..., None, None]

    def from_flat(self, values: Floats) -> Self:
        """See `Family.from_flat`. A jump past a cap ends there."""
        stacked = values.reshape(-1, self.n_states, self.n_features).copy()
        arrays = dict(zip(self._intervals, stacked, strict=True))
        if not ((stacked >= self._ends[0]) & (stacked <= self._ends[1])).all():
            return self.with_arrays(arrays)  # its checks
        family = self.unchecked(**arrays)
        capped = {
            name: np.minimum(arrays[name], np.maximum(cap, self.__dict__[name]))
            for name, cap in family.caps().items()
        }
        return family.unchecked(**capped) if capped else family

    def at_limit(self) -> dict[str, Bools]:
        """See `Family.at_limit`. So close to a cap, the likelihood no longer tells values apart."""
        return {name: self.__dict__[name] > cap / 10 for name, cap in self.caps().items()}

    # Densities and statistics.

    def coded(self, table: Table) -> Any:
        """See `Family.coded`. Angles come to lie from -π to π, where their distributions run."""
        return within_half_a_turn(table.numbers()) if self.support == "angles" else table.numbers()

    def read(self, X: Any) -> Observations:
        """See `Family.read`."""
        return read_within(X, self.support, self.title)

    @functools.cached_property
    def _constants(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.array(self.constants()).transpose(1, 2, 0).copy()

    def _filled(self, X: Floats) -> tuple[Floats, Bools]:
        """`X` as (n, 1, D), with a value of the support for each NaN; and where it has none."""
        x = X[:, np.newaxis]
        return np.where(seen := x == x, x, 1.0 if self.discrete else 0.5), seen

    def _logs(self, X: Floats) -> Floats:
        """Unchecked log-densities (n, K)."""
        if self.loops:
            table = np.empty((len(X), padded_width(self.n_states)))
            self.loops.fill_logs(X, self._constants, table)
            return table[:, : self.n_states]
        (x, seen), shape = self._filled(X), (len(X), self.n_states, self.n_features)
        with np.errstate(all="ignore"):
            logs = self.log_densities(x)
        if np.shape(logs) != shape:
            raise ValueError(f"{self.title}.log_densities(x) must be {shape}, not {np.shape(logs)}")
        return np.asarray((logs if seen.all() else np.where(seen, logs, 0.0)).sum(axis=2))

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`."""
        if self.loops:
            self.loops.fill_logs(X, self._constants, table)
        else:
            logs = GivenLogs.checked(f"{self.title}.log_densities(x)", self._logs(X), self.n_states)
            pad_logs(frozen(logs.values, np.float64), table)

    @property
    def _has_terms(self) -> bool:
        return self.loops.n_terms > 0 if self.loops else type(self).terms is not Univariate.terms

    def new_sums(self) -> Sums:
        """See `Family.new_sums`."""
        return Sums()

    def added(self, sums: Sums, X: Floats, gaps: bool, posteriors: Floats) -> Sums:
        """Add to a ``tally``, or to the ``terms`` (1 + F, K, D), of which the first is 1."""
        if not self._has_terms:
            return sums + Sums(tally=Tally.of(X, posteriors))
        if self.loops:
            terms = np.zeros((1 + self.loops.n_terms, self.n_states, self.n_features))
            self.loops.add_terms(X, self._constants, posteriors, terms)
        else:
            x, seen = self._filled(X)
            weights = posteriors[:, : self.n_states, np.newaxis] * seen
            each = (weights, *(weights * term for term in self.terms(x)))
            terms = np.array([values.sum(axis=0) for values in each])
        return sums + Sums(terms=terms)

    def _averages(self, statistics: dict[str, Any]) -> tuple[Floats, Floats]:
        """The weight (K, D) seen, and the averages (F, K, D) of the terms, or else the values."""
        if self._has_terms:
            sums = statistics["terms"]
        else:
            by_column = [(w.sum(axis=0), x @ w) for x, w in statistics["tally"].columns]
            sums = np.array(by_column).transpose(1, 2, 0)[:, : self.n_states]
        return sums[0], sums[1:] / np.maximum(sums[0], UNVISITED)

    def _summed_logs(self, x: Floats, weights: Floats, trials: dict[str, Floats]) -> Floats:
        """The log-densities of `x` (n,) under `trials` (m, K), summed by `weights` (n, K)."""
        shape = next(iter(trials.values())).shape
        # Each trial of each state is a state of one wide family.
        wide = self.unchecked(**{name: values.reshape(-1, 1) for name, values in trials.items()})
        sums, size = np.zeros(shape), max(1, _TRIAL_CELLS // wide.n_states)
        for rows in (slice(lo, lo + size) for lo in range(0, len(x), size)):
            logs = wide._logs(frozen(x[rows, np.newaxis], np.float64)).reshape(-1, *shape)
            # What is impossible must add nothing where it has no weight.
            sums += np.einsum("tmk,tk->mk", np.fmax(logs, -1e200), weights[rows])
        return sums

    def _surface(self, statistics: dict[str, Any], held: dict[str, Floats]) -> Surface:
        """What the M-step maximises, over the parameters that are not `held` at given values."""
        seen, averages = self._averages(statistics)

        def mean_logs(trials: dict[str, Floats]) -> Floats:
            if self._has_terms:
                return self.expected_logs(averages, *(trials[name] for name in self._intervals))
            sums = np.empty(next(iter(trials.values())).shape)
            for d, (x, weights) in enumerate(statistics["tally"].columns):
                own = {name: values[..., d] for name, values in trials.items()}
                sums[..., d] = self._summed_logs(x, weights[:, : self.n_states], own)
            return np.asarray(sums / np.maximum(seen, UNVISITED))

        free = {name: own for name, own in self._intervals.items() if name not in held}
        return Surface(mean_logs, self.arrays() | held, free, self.widths())

    # Fitting.

    def prior_fixing(self, fixed: frozenset[str]) -> frozenset[str]:
        """See `Family.prior_fixing`."""
        return fixed

    def updated(self, statistics: dict[str, Any], prior: frozenset[str] | None = None) -> Self:
        """See `Family.updated`. `prior` names the parameters that stay as they are."""
        old, (seen, averages) = self.arrays(), self._averages(statistics)
        with np.errstate(all="ignore"):
            # A formula for one parameter may rest on the best value of another.
            new = {name: old[name] for name in prior} if prior else self.solved(averages)
            if len(new) < len(old):
                new |= self._surface(statistics, new).ascended(self.caps())
        return self.unchecked(**{k: np.where(seen > UNVISITED, new[k], old[k]) for k in old})

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`."""
        with np.errstate(all="ignore"):
            seen, slopes = self._averages(statistics)[0], self._surface(statistics, {}).slopes()
            return {name: seen * values for name, values in slopes.items()}

    def _collapsed(self, statistics: Sums) -> Any:
        """Which distributions (K, D) have no width left."""
        if (widths := self.widths()) is not None:
            return ~(widths > _NO_WIDTH)
        if self._has_terms or len(self._intervals) == 1:
            return np.zeros((self.n_states, self.n_features), bool)
        heaviest = [weights.max(axis=0, initial=0) for _, weights in statistics["tally"].columns]
        return np.transpose(heaviest)[: self.n_states] > (1 - 1e-9) * self._averages(statistics)[0]

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """See `Family.mended`. A collapse raises."""
        if not self.discrete and (bad := self._collapsed(statistics)).any():
            raise CollapseError(
                f"the {self.title} of state {np.argwhere(bad)[0, 0]} collapsed: its data are too "
                "few or do not vary. Drop states, or start from other parameters."
            )
        return self, None

    def has_collapsed(self, n_steps: Floats) -> bool:
        """See `Family.has_collapsed`: too few steps for a spread, or few and very narrow."""
        if self.discrete or len(self._intervals) == 1 or n_steps.min() >= 10:
            return False
        narrow: Any = np.zeros(self.n_states, bool)
        if (widths := self.widths()) is not None:
            narrow = (widths < 0.1 * np.average(widths, axis=0, weights=n_steps)).any(axis=1)
        return bool(((n_steps < 2.5) | (narrow & (n_steps < 10))).any())

    # Starts.

    def features(self, data: Observations) -> Floats:
        """See `Family.features`."""
        return super().features(Observations(SUPPORTS[self.support].view(data.floats(slice(None)))))

    def uninformed(self, table: Table, n_states: int) -> Family:
        """See `Family.uninformed`. Continuous data must vary."""
        data = self.read(self.coded(table))
        columns = [x[~np.isnan(x)] for x in data.floats(slice(None)).T]
        for d, x in enumerate(columns):
            if not self.discrete and x.min() == x.max():
                raise ValueError(f"{table.column_name(d)} is constant; drop it")
        # The compiled families find their way from anywhere.
        neutral = [own.neutral for own in self._intervals.values()]
        guesses = [
            neutral if self.loops else best_guess(x, self._intervals, self._summed_logs)
            for x in columns
        ]
        stacked = np.transpose(guesses)[:, np.newaxis]
        family = self.with_arrays(dict(zip(self._intervals, stacked, strict=True)))
        family = family._fitted(data, np.ones((len(data.values), 1)), _FIRST_UPDATES)
        return self.with_arrays({k: np.repeat(v, n_states, 0) for k, v in family.arrays().items()})

    def started(self, X: Any, posteriors: Floats, generator: np.random.Generator) -> Self:
        """See `Family.started`."""
        return self._fitted(self.read(X), posteriors, _STARTING_UPDATES)

    def _fitted(self, data: Observations, posteriors: Floats, n_updates: int) -> Self:
        """The family that suits the `data` under `posteriors` (n, K), if only roughly."""
        statistics = self.statistics(data.array(), posteriors)
        with np.errstate(all="ignore"):
            if len(self.solved(self._averages(statistics)[1])) == len(self._intervals):
                return self.updated(statistics)
        family, rows = self, starting_rows(len(posteriors))
        for _ in range(n_updates):
            family = family.updated(family.statistics(data.take(rows).array(), posteriors[rows]))
        return family
