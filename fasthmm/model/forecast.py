"""What a model expects of the steps to come."""

import copy
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Array, Bools, Floats
from fasthmm.data.context import Context
from fasthmm.data.parts import side_by_side
from fasthmm.data.table import Table
from fasthmm.emissions import Categorical, Family
from fasthmm.emissions.columns import Block, Columns, blocks_of
from fasthmm.emissions.marginals import by_state
from fasthmm.emissions.regression import Regression
from fasthmm.inference import checks
from fasthmm.model.sampling import drawn

if TYPE_CHECKING:
    from fasthmm.model.hmm import HMM

#: The most probabilities that a forecast holds.
MAX_FORECAST_CELLS = 2**26
# The futures that an autoregression's quantiles come from, and the most steps of them all.
_FUTURES, _FUTURE_STEPS = 20_000, 2**23


def states_ahead(model: "HMM", lasts: Floats, begun: Bools, futures: list[Context]) -> Floats:
    """The probabilities (m, steps, K) of the states after m sequences, from their `lasts` (m, K).

    A sequence that has not `begun` (m,) is empty, and its first step has the model's start.
    """
    law, n_steps = model._law, futures[0].n_steps
    if n_steps * model.n_states > MAX_FORECAST_CELLS:
        raise ValueError(
            f"steps is {n_steps}; the most is {MAX_FORECAST_CELLS // model.n_states:,}"
        )
    inputs = np.array([one.inputs(law.covariates) for one in futures]) if law.covariates else None
    states = np.empty((len(lasts), n_steps, model.n_states))
    for t in range(n_steps):
        ahead = law.onward(lasts, None if inputs is None else inputs[:, t])
        if t == 0:
            ahead[~begun] = model.start
        states[:, t] = lasts = ahead / ahead.sum(axis=1, keepdims=True)
    return states


def last_rows(model: "HMM", table: Table) -> Floats:
    """Each sequence's last rows (m, lags, D). Those that an autoregression reads must be there."""
    tails = table.tails(lags := model.emissions.lags)
    for family, columns, _ in blocks_of(model.emissions):
        if (gaps := np.isnan(tails[:, lags - family.lags :, columns])).any():
            sequence, _, column = np.argwhere(gaps)[0]
            raise ValueError(
                f"a forecast needs each sequence's last {family.lags} value(s), but "
                f"{table.sequence_name(sequence)} lacks one in "
                f"{table.column_name(columns.start + column)}; end it before the gap, and "
                "forecast more steps"
            )
    return tails


class Forecast:
    """The distribution of the next steps. `HMM.forecast` makes one.

    Observations are (steps, D), or (steps,) if the data had no axis of columns. For mixed columns,
    ``forecast[key]`` is the forecast of that key's family alone.

    Attributes
    ----------
    states : ndarray of shape (steps, K)
        The probability of each state.
    model : HMM
    """

    __module__ = "fasthmm"

    def __init__(self, model: "HMM", states: Floats, context: Context, flat: bool) -> None:
        self.model, self.states = model, states
        self._context, self._flat, self._blocks = context, flat, blocks_of(model.emissions)

    @functools.cached_property
    def _covariates(self) -> Floats:
        return self._context.inputs(self.model._law.covariates)

    def _onward(self, rows: Floats, step: int) -> Floats:
        return self.model._law.onward(rows, self._covariates[step : step + 1])

    def __getitem__(self, key: Any) -> "Forecast":
        if not isinstance(mixed := self.model.emissions, Columns):
            raise TypeError("only the forecast of a dictionary of families has keys")
        part = copy.copy(self)
        part._blocks, part._flat = (mixed.blocks[mixed.place(key)],), not isinstance(key, tuple)
        return part

    def _shaped(self, columns: list[Array]) -> Array:
        return columns[0] if self._flat else side_by_side(columns)

    def _rows(self, block: Block) -> Floats | None:
        """The mean of a family's coded rows, if its distribution depends on them."""
        if not isinstance(block.family, Regression):
            return None
        context = self._context.of_columns(block.columns)
        return block.family.expected_rows(self.states, self._onward, context)

    @property
    def mean(self) -> Floats:
        """The expected observations; for symbols, the probability of each, (steps, V).

        Among other columns, symbols have NaN. The mean of an angle is its circular mean.
        """
        if len(self._blocks) == 1 and isinstance(family := self._blocks[0].family, Categorical):
            return self.states @ family.probabilities
        return self._shaped([column for block in self._blocks for column in self._mean(block).T])

    def _mean(self, block: Block) -> Floats:
        family, rows = block.family, self._rows(block)
        if rows is not None:
            return rows[:, : family.n_features]
        family.marginals(None)  # refuses what cannot be forecast
        means = family.mixed_mean(self.states)
        return np.full((len(self.states), family.n_features), np.nan) if means is None else means

    def quantile(self, q: Any) -> Array:
        """Compute the least value of each feature below or at which lies the probability `q`.

        It is exact, but for an autoregression beyond its first step: that takes the quantiles of
        20,000 seeded futures.

        Parameters
        ----------
        q : float or array-like of shape (m,)
            Between 0 and 1. Several give the result a first axis of length m.
        """
        levels = np.asarray(checks.real_array("q", q), np.float64)
        checks.refuse_where(
            "q", levels, ~((levels > 0) & (levels < 1)), "it must be between 0 and 1"
        )
        if not levels.size:
            raise ValueError("q is empty")
        columns: list[Array] = []
        for block in self._blocks:
            family, rows, means = block.family, self._rows(block), self._mean(block)
            found = np.array([self._quantile(family, rows, means, p) for p in levels.ravel()])
            if family.lags and len(self.states) > 1:
                futures = np.stack(self._futures[block.columns], axis=2)[:, 1:]
                found[:, 1:] = np.quantile(futures, levels.ravel(), axis=0)
            named = family.named(found.reshape(*levels.shape, *found.shape[1:]))
            columns.extend(np.moveaxis(named, -1, 0))
        return self._shaped(columns)

    @functools.cached_property
    def _futures(self) -> list[Array]:
        n_futures = int(np.clip(_FUTURE_STEPS // len(self.states), 100, _FUTURES))
        return self._drawn(n_futures, 0)

    def _quantile(self, family: Family, rows: Floats | None, means: Floats, level: float) -> Array:
        """By bisection, from around the `means` (steps, D)."""
        marginals = family.marginals(rows)

        def reached(x: Floats) -> Any:
            tail = np.einsum(
                "tk,tkd->td", self.states, by_state(marginals, "cdf" if level <= 0.5 else "sf", x)
            )
            return tail >= level if level <= 0.5 else tail <= 1 - level

        low = high = np.where(np.isfinite(means), means, 0.0)
        width = np.maximum(abs(low), 1.0) * 1e-16
        while (wrong := reached(low) | ~reached(high)).any() and np.isfinite(width).all():
            low, high, width = low - wrong * width, high + wrong * width, 16 * width
        for _ in range(100):
            # Cutting at 0 first finds the zeros of an inflated family exactly.
            middle = np.where((low < 0) & (high > 0), 0.0, 0.5 * (low + high))
            if ((middle == low) | (middle == high)).all():
                break
            above = reached(middle)
            low, high = np.where(above, low, middle), np.where(above, middle, high)
        return np.rint(high).astype(np.int64) if family.discrete else high

    def _drawn(self, n: int, random_state: Any) -> list[Array]:
        generator = np.random.default_rng(random_state)
        return drawn(self.model, self.states[0], n, self._context, generator)[1]

    def sample(self, n: int = 1, random_state: Any = 0) -> Array:
        """Draw `n` whole futures: (n, steps, D), or (n, steps)."""
        columns = self._drawn(checks.count_argument("n", n, 1), random_state)
        return self._shaped([column for block in self._blocks for column in columns[block.columns]])

    def __repr__(self) -> str:
        return (
            f"<Forecast of {len(self.states)} step(s), with .states, .mean, .quantile and .sample>"
        )
