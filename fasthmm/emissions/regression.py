"""Gaussian observations whose mean is linear in covariates and in the steps before."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints, frozen
from fasthmm.data.context import Context
from fasthmm.data.covariates import covariate_names, described, refuse_dependent
from fasthmm.data.observations import Observations, read_reals
from fasthmm.data.table import Table
from fasthmm.emissions import covariances as compact
from fasthmm.emissions.family import Compiled, Range, Resident, Sums
from fasthmm.emissions.gaussian import Gaussian, GaussianPrior
from fasthmm.emissions.labels import Entry
from fasthmm.emissions.moments import Moments
from fasthmm.emissions.partial_rows import PartialRows, are_partial
from fasthmm.inference import checks
from fasthmm.inference.scratch import NO_ROWS
from fasthmm.kernels.densities.regression import add_lags, regression_logs
from fasthmm.kernels.search.features import standardise
from fasthmm.kernels.updates.regression import regression, remainder_moments, update_slopes

#: The most covariates and lagged values that a step may depend on.
MAX_INPUTS = 500
# The search looks for differences in the slopes of this many inputs.
_SEARCHED_SLOPES = 3


class Regression(Compiled):
    """Each step emits D jointly normal features about ``intercepts + coefficients @ inputs``.

    The P inputs are the covariates `on`, then the D observations of the step before, and so on back
    to `lags`. The likelihood is conditional on each sequence's first `lags` rows, and likewise
    passes over a step whose lagged values are missing.

    Parameters
    ----------
    on : sequence of str or of int
        The columns that hold covariates, by name or, in an array, by number.
    lags : int
        The order of the autoregression.
    covariance_type : {"diag", "spherical", "full", "tied"}
    intercepts : array-like of shape (K, D), optional
    coefficients : array-like of shape (K, D, P), optional
    covariances : array-like, optional
        As for `Gaussian`. For one feature, the axes of length D may be left out of all three.
    """

    intercepts: Floats
    coefficients: Floats
    covariances: Floats
    on: tuple[str, ...]
    covariance_type: str

    def __init__(
        self,
        on: Sequence[str | int] | str = (),
        lags: int = 0,
        covariance_type: str = "diag",
        *,
        intercepts: ArrayLike | None = None,
        coefficients: ArrayLike | None = None,
        covariances: ArrayLike | None = None,
    ) -> None:
        names, lags = covariate_names(on), checks.count_argument("lags", lags, 0)
        compact.check_type(covariance_type)
        if not names and not lags:
            raise ValueError("give on= or lags=; with neither, the family is Gaussian()")
        if len({values is None for values in (intercepts, coefficients, covariances)}) > 1:
            raise ValueError(
                "give intercepts, coefficients and covariances, or none to have them estimated"
            )
        if intercepts is not None:
            with checks.renamed({"means": "intercepts"}):
                noise = Gaussian(intercepts, covariances, covariance_type)
            intercepts, covariances = noise.means, noise.covariances
            shape = *noise.means.shape, len(names) + lags * noise.n_features
            given = checks.real_array("coefficients", coefficients)
            n_states, n_features, n_inputs = shape
            shorter = [(n_states, n_inputs)] + [(n_states,)] * (n_inputs == 1)
            given = given.reshape(shape) if n_features == 1 and given.shape in shorter else given
            coefficients = checks.finite_parameter("coefficients", given, shape)
        super().__init__(
            intercepts=intercepts,
            coefficients=coefficients,
            covariances=covariances,
            on=names,
            lags=lags,
            covariance_type=covariance_type,
        )

    @property
    def covariates(self) -> tuple[str, ...]:  # type: ignore[override]
        """See `Family.covariates`."""
        return self.on

    @property
    def n_inputs(self) -> int:  # type: ignore[override]
        """P."""
        return int(self.coefficients.shape[2])

    @property
    def cost(self) -> int:
        """See `Family.cost`."""
        return (self.n_features + self.n_inputs) ** 2

    @functools.cached_property
    def _noise(self) -> Gaussian:
        """The distribution of ``y - coefficients @ inputs``."""
        kind = self.covariance_type
        return Gaussian.of(
            means=self.intercepts, covariances=self.covariances, covariance_type=kind
        )

    def _with(self, noise: Gaussian, coefficients: Floats) -> Self:
        return self.unchecked(
            intercepts=noise.means, coefficients=coefficients, covariances=noise.covariances
        )

    # The data. A row is the observations and then the inputs, so that it stands alone.

    def coded(self, table: Table) -> Array:
        """See `Family.coded`. A row whose lagged values are unknown is masked."""
        n_features = table.n_columns
        if not self.is_blank and n_features != self.n_features:
            raise ValueError(f"X has {n_features} feature(s), but the model has {self.n_features}")
        if (n_inputs := len(self.on) + self.lags * n_features) > MAX_INPUTS:
            raise ValueError(f"a regression takes at most {MAX_INPUTS} inputs, not {n_inputs:,}")
        y = read_reals(table.numbers()).floats(slice(None))
        lagged = table.lagged(y, self.lags)
        counts: Any = ~np.isnan(y).all(axis=1) & ~np.isnan(lagged).any(axis=1)
        rows = np.hstack([y, table.covariates(self.on, counts), lagged])
        rows[~counts] = np.nan
        return np.ma.array(rows, mask=np.isnan(rows))

    def read(self, X: Any) -> Observations:
        """See `Family.read`."""
        return read_reals(X)

    def input_names(self, columns: Sequence[Any] | None, n_features: int) -> list[str]:
        """What to call each of the P inputs, if the observations are the `columns`."""
        owners = [f" of {name}" * (n_features > 1) for name in columns or range(n_features)]
        lagged = [f"lag {lag + 1}{owner}" for lag in range(self.lags) for owner in owners]
        return [*self.on, *lagged]

    # The density and the fit.

    def _partial_rows(self, X: Floats, gaps: bool) -> PartialRows | None:
        """Under a covariance matrix, the rows of `X` that lack some observations, if any do.

        Whitening ``y - coefficients @ inputs`` is linear in the whole row, as for a `Gaussian`.
        """
        if not gaps or self._noise.independent:
            return None
        if not (rows := are_partial(np.isnan(X[:, : self.n_features]))).any():
            return None
        # Any inputs would serve as the centre; typical ones cost no digits.
        typical = np.mean(X[rows], axis=0, keepdims=True)
        inputs = np.repeat(typical[:, self.n_features :], self.n_states, axis=0)
        whiteners = self._noise._factors.scales
        return PartialRows(
            X,
            rows,
            np.hstack([self._means(typical)[0], inputs]),
            np.concatenate([whiteners, -whiteners @ self.coefficients], axis=2),
        )

    def fill_logs(self, X: Floats, gaps: bool, table: Floats) -> None:
        """See `Family.fill_logs`."""
        regression_logs(X, self.intercepts, self.coefficients, self._noise._each(), table)
        if partial := self._partial_rows(X, gaps):
            partial.fill_logs(self._noise._factors.constants, table)

    def added(self, sums: Sums, X: Floats, gaps: bool, posteriors: Floats) -> Sums:
        """The moments of the ``whole`` rows and, under its number, of each feature's other rows.

        Under a covariance matrix, a row is made whole by what each state expects of its gaps.
        """
        completed = self._partial_rows(X, gaps)
        rows: dict[Any, Floats] = {"whole": completed.whole if completed else X}
        if gaps and self.n_features > 1 and not completed:
            unseen = np.isnan(X[:, : self.n_features])
            partial = are_partial(unseen)
            rows["whole"] = np.where(partial[:, np.newaxis], np.nan, X)
            for d in np.flatnonzero((~unseen[partial]).any(axis=0)).tolist():
                kept = partial & ~unseen[:, d]
                rows[d] = np.where(kept[:, np.newaxis], np.nan_to_num(X), np.nan)
        for key, chosen in rows.items():
            if key not in sums:
                sums[key] = Moments(np.zeros((self.n_states, X.shape[1])), "full")
            sums[key].add(frozen(chosen, np.float64), gaps, posteriors)
        if completed:
            sums["whole"] = completed.added(sums["whole"], posteriors)
        return sums

    def _by_feature(self, statistics: dict[Any, Any]) -> Iterator[tuple[slice, Moments]]:
        """Features, with the moments of the rows in which they were seen."""
        yield slice(None), statistics["whole"]
        for d in statistics.keys() - {"whole"}:
            yield slice(d, d + 1), statistics["whole"] + statistics[d]

    def _remainders(self, statistics: dict[Any, Any], coefficients: Floats) -> Sums:
        """The statistics of `_noise`."""
        scatter: Any = "full" if compact.has_matrices(self.covariance_type) else "diagonal"
        found, centres = Moments(self.intercepts, scatter), np.empty(self.intercepts.shape)
        for features, moments in self._by_feature(statistics):
            levels, spreads = np.empty(centres.shape), np.zeros(found.sums[2].shape)
            remainder_moments(moments.means, moments.sums[2], coefficients, levels, spreads)
            parts = moments.weight[:, : self.n_features], levels - self.intercepts, spreads
            for target, part in zip(found.sums, parts, strict=True):
                target[:, features] = part[:, features]
        return Sums(moments=found)

    def updated(self, statistics: dict[str, Any], prior: GaussianPrior | None = None) -> Self:
        """See `Family.updated`."""
        fixed, coefficients = (prior or GaussianPrior()).fixed, self.coefficients.copy()
        held = self.intercepts.copy() if "means" in fixed else NO_ROWS
        for features, moments in () if "coefficients" in fixed else self._by_feature(statistics):
            slopes = self.coefficients.copy()
            update_slopes(moments.weight, moments.means, moments.sums[2], held, slopes)
            coefficients[:, features] = slopes[:, features]
        noise = self._noise.updated(self._remainders(statistics, coefficients), prior)
        return self._with(noise, coefficients)

    def resident(self, data: Observations, prior: Any) -> Resident | None:
        """See `Family.resident`."""
        gaps = data.missing
        if gaps is not None and are_partial(gaps).any():
            return None
        learns = prior is None or "coefficients" not in prior.fixed
        noise = self._noise._each().shape, self._noise._rules(prior)
        return Resident(regression, (data.floats(slice(None)), gaps is not None, *noise, learns))

    def fittable_rows(self, table: Table) -> Floats:
        """The coded rows that have nothing missing, which must leave no slope open."""
        rows = self.read(self.coded(table)).floats(slice(None))
        rows = rows[~np.isnan(rows).any(axis=1)]
        self.refuse_open_slopes(rows, table.columns)
        return rows

    def refuse_open_slopes(self, rows: Floats, columns: Sequence[str] | None) -> None:
        """Refuse whole coded `rows` that are too few, or whose values depend on each other."""
        if len(rows) <= rows.shape[1]:
            raise ValueError(
                f"X has {len(rows)} whole row(s) with known inputs, too few for this regression"
            )
        n_features = (rows.shape[1] - len(self.on)) // (1 + self.lags)
        names = described(self.on) + self.input_names(columns, n_features)[len(self.on) :]
        names += [f"column {name!r}" for name in columns or range(n_features)]
        # With the inputs first, an observation that they fit exactly is the one that is named.
        refuse_dependent(np.roll(rows, -n_features, axis=1), names)

    def uninformed(self, table: Table, n_states: int) -> Self:
        """See `Family.uninformed`. Each state has the regression of all the data."""
        rows, n_features = self.fittable_rows(table), table.n_columns
        blank = Gaussian(covariance_type=self.covariance_type)
        noise = blank.uninformed(Table(rows[:, :n_features]), n_states)
        alike = self._with(noise, np.zeros((n_states, n_features, rows.shape[1] - n_features)))
        return alike.updated(alike.statistics(rows, np.ones((len(rows), n_states))))

    def features(self, data: Observations) -> Floats:
        """The pooled residuals, their products with inputs, which show a slope, and the level."""
        X = data.floats(slice(None))
        y, inputs = X[:, : self.n_features], np.array(X[:, self.n_features :])
        residuals = y - self._means(X)[:, 0]
        standardise(residuals)
        standardise(inputs)
        tilts = residuals[:, :, np.newaxis] * inputs[:, np.newaxis, :_SEARCHED_SLOPES]
        rows = np.hstack([residuals, tilts.reshape(len(X), -1), y])
        standardise(rows)
        return rows

    def prior_fixing(self, fixed: frozenset[str]) -> GaussianPrior:
        """See `Family.prior_fixing`."""
        return GaussianPrior(fixed=fixed | {"means"} if "intercepts" in fixed else fixed)

    def has_collapsed(self, n_steps: Floats) -> bool:
        """See `Family.has_collapsed`. Each input fits one step for nothing."""
        return self._noise.has_collapsed(np.maximum(n_steps - self.n_inputs, 1e-9))

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """See `Family.mended`. A collapse raises."""
        self._noise.mended(old._noise, statistics, prior)
        return self, None

    def flat(self) -> Floats:
        """As a `Gaussian`'s, and then the coefficients."""
        return np.concatenate([self._noise.flat(), self.coefficients.ravel()])

    def from_flat(self, values: Floats) -> Self:
        """See `Family.from_flat`."""
        noise, slopes = np.split(values, [-self.coefficients.size])
        return self._with(
            self._noise.from_flat(noise), slopes.reshape(self.coefficients.shape).copy()
        )

    def permuted(self, order: Ints) -> Self:
        """See `Family.permuted`."""
        return self._with(self._noise.permuted(order), self.coefficients[order])

    # Standard errors and the summary.

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return self._noise.ranges()

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        return super().free_values() | {"covariances": self._noise.free_values()["covariances"]}

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`."""
        size, products = self.n_features, np.empty(self.coefficients.shape)
        # Both slopes take the same rounded gaps, so that a large level cancels between them.
        remainders = self._remainders(statistics, self.coefficients.copy())
        gaps = remainders["moments"].shift
        for features, moments in self._by_feature(statistics):
            scatter, means = moments.scatter(moments.shift), moments.means
            sums = scatter[:, :size, size:] - self.coefficients @ scatter[:, size:, size:]
            sums += (moments.weight[:, :size] * gaps)[..., np.newaxis] * means[:, np.newaxis, size:]
            products[:, features] = sums[:, features]
        matrices = compact.as_matrices(
            self.covariances, self.covariance_type, self.intercepts.shape
        )
        noise = self._noise.gradient(remainders)
        return {
            "intercepts": noise["means"],
            "coefficients": np.asarray(np.linalg.solve(matrices, products)),
            "covariances": noise["covariances"],
        }

    def pivots(self, statistics: Sums) -> dict[str, tuple[str, Floats]]:
        """See `Family.pivots`."""
        inputs = statistics["whole"].means[:, np.newaxis, self.n_features :]
        return {"coefficients": ("intercepts", inputs)}

    def entries(self, names: Any) -> Iterator[Entry]:
        """See `Family.entries`."""
        inputs = self.input_names(names, self.n_features)
        for d, name in enumerate(names or range(self.n_features)):
            owner = f"{name}: " * (self.n_features > 1)
            yield Entry(f"{owner}intercept", "intercepts", (d,), False)
            for p, term in enumerate(inputs):
                yield Entry(f"{owner}slope on {term}", "coefficients", (d, p), False)
        yield from (entry for entry in self._noise.entries(names) if entry.path != "means")

    # Distributions and draws.

    def _means(self, X: Floats) -> Floats:
        """Each state's mean (n, K, D) for rows `X`."""
        terms = np.einsum("kdp,tp->tkd", self.coefficients, X[:, self.n_features :])
        return np.asarray(self.intercepts + terms)

    def marginals(self, X: Floats | None) -> Any:
        """See `Family.marginals`. `X` holds the inputs too."""
        from scipy import stats

        assert X is not None
        return stats.norm(self._means(X), self._noise.marginals(None).std())

    def expected(self) -> None:
        """A state has no mean of its own."""

    def _resting(self, state: int, inputs: Floats) -> Floats:
        """The level (D,) at which a state would settle under constant `inputs`; 0 if none."""
        slopes, lagged = np.split(self.coefficients[state], [len(self.on)], axis=1)
        pull = lagged.reshape(self.n_features, self.lags, self.n_features).sum(axis=1)
        if abs(np.linalg.eigvals(pull)).max() >= 1:
            return np.zeros(self.n_features)
        drift = self.intercepts[state] + slopes @ inputs
        return np.asarray(np.linalg.solve(np.eye(self.n_features) - pull, drift), np.float64)

    def _past(self, context: Context, first_state: int) -> Floats:
        if context.past is None:
            level = self._resting(first_state, context.inputs(self.on)[0])
            return np.tile(level, (self.lags, 1))
        past = context.past[len(context.past) - self.lags :]
        if np.isnan(past).any():
            raise ValueError(f"a forecast needs each sequence's last {self.lags} value(s)")
        return past

    def continued(self, paths: Ints, context: Context, generator: np.random.Generator) -> Floats:
        """Draw the observations (m, n, D) along `paths` (m, n) of states."""
        slopes, lagged = np.split(self.coefficients, [len(self.on)], axis=2)
        series = np.empty((len(paths), self.lags + context.n_steps, self.n_features))
        series[:, : self.lags] = self._past(context, paths[0, 0])
        drawn = series[:, self.lags :]
        drawn[:] = self._noise.sample(paths.ravel(), generator).reshape(drawn.shape)
        terms = np.einsum("kdc,tc->tkd", slopes, context.inputs(self.on))
        drawn += terms[np.arange(context.n_steps), paths]
        add_lags(frozen(lagged, np.float64), frozen(paths, np.int64), series)
        return drawn

    def expected_rows(self, states: Floats, onward: Any, context: Context) -> Floats:
        """The mean (n, D + P) of each row to come, whose `states` (n, K) are forecast.

        The lagged values go along with the states, so their sums within each state are carried
        through the moves: ``onward(sums, t)`` takes (m, K) from step t - 1 to step t.
        """
        n_lagged = self.lags * self.n_features
        rows = np.empty((len(states), self.n_features + self.n_inputs))
        lagged = np.outer(self._past(context, 0)[::-1].ravel(), states[0])
        for t, covariates in enumerate(context.inputs(self.on)):
            lagged = onward(lagged, t) if t and n_lagged else lagged
            inputs = np.vstack([np.outer(covariates, states[t]), lagged])
            y = self.intercepts.T * states[t] + np.einsum("kdp,pk->dk", self.coefficients, inputs)
            rows[t] = np.concatenate([y, inputs]).sum(axis=1)
            lagged = np.vstack([y, lagged])[:n_lagged]
        return rows
