"""What a model expects of the steps to come."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.emissions import Categorical
from fasthmm.emissions.marginals import by_state
from fasthmm.inference import checks

if TYPE_CHECKING:
    from fasthmm.model.hmm import HMM

#: The most probabilities that a forecast holds.
MAX_FORECAST_CELLS = 2**26


class Forecast:
    """The distribution of the next steps. `HMM.forecast` makes one.

    Observations are (steps, D), or (steps,) if the data had no axis of columns.

    Attributes
    ----------
    states : ndarray of shape (steps, K)
        The probability of each state.
    model : HMM
    """

    __module__ = "fasthmm"

    def __init__(self, model: "HMM", first: Floats, steps: int, flat: bool) -> None:
        if steps * model.n_states > MAX_FORECAST_CELLS:
            raise ValueError(
                f"steps is {steps}; the most is {MAX_FORECAST_CELLS // model.n_states:,}"
            )
        self.model = model
        self._flat = flat
        self.states = np.empty((steps, model.n_states))
        for row in self.states:
            row[:] = first / first.sum()
            first = row @ model.transitions

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self._flat else values

    @property
    def mean(self) -> Floats:
        """The expected observations; for symbols, the probability of each, (steps, V)."""
        family = self.model.emissions
        if isinstance(family, Categorical):
            return self.states @ family.probabilities
        family.marginals(None)  # refuses what cannot be forecast
        if (means := family.expected()) is None:
            raise NotImplementedError(f"{type(family).__name__} must define marginals")
        return self._shaped(self.states @ means)

    def quantile(self, q: Any) -> Array:
        """Compute the least value of each feature below or at which lies the probability `q`.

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
        found = np.array([*map(self._quantile, levels.ravel())])
        return self._shaped(
            self.model.emissions.named(found.reshape(*levels.shape, *found.shape[1:]))
        )

    def _quantile(self, level: float) -> Array:
        family = self.model.emissions
        marginals, means = family.marginals(None), family.expected()

        def reached(x: Floats) -> Any:
            tail = np.einsum(
                "tk,tkd->td", self.states, by_state(marginals, "cdf" if level <= 0.5 else "sf", x)
            )
            return tail >= level if level <= 0.5 else tail <= 1 - level

        low = high = np.zeros((len(self.states), 1)) if means is None else self.states @ means
        width = np.maximum(abs(low), 1.0) * 1e-16
        while (wrong := reached(low) | ~reached(high)).any() and np.isfinite(width).all():
            low, high, width = low - wrong * width, high + wrong * width, 16 * width
        for _ in range(100):
            above = reached(middle := 0.5 * (low + high))
            low, high = np.where(above, low, middle), np.where(above, middle, high)
        return np.rint(high).astype(np.int64) if family.discrete else high

    def sample(self, n: int = 1, random_state: Any = 0) -> Array:
        """Draw `n` whole futures: (n, steps, D), or (n, steps)."""
        generator, model = np.random.default_rng(random_state), self.model
        n_steps, n = len(self.states), checks.count_argument("n", n, 1)
        paths = np.array(
            [model.chain.simulate(n_steps, self.states[0], generator) for _ in range(n)]
        )
        drawn = model.emissions.sample(paths.ravel(), generator)
        return self._shaped(model.emissions.named(np.reshape(drawn, (n, n_steps, -1))))

    def __repr__(self) -> str:
        return (
            f"<Forecast of {len(self.states)} step(s), with .states, .mean, .quantile and .sample>"
        )
