"""Emissions on hmmlearn's hooks: exponential waiting times, to find bursts in a stream of events.

The times are simulated, so that the script needs no download; put your own in `waits`.
"""

from typing import Any

import numpy as np

from fasthmm import plot
from fasthmm.base import BaseHMM


class ExponentialHMM(BaseHMM):
    def _init(self, X: np.ndarray, lengths: Any = None) -> None:
        super()._init(X, lengths)
        self.scales_ = np.quantile(X, np.linspace(0.2, 0.8, self.n_components))

    def _compute_log_likelihood(self, X: np.ndarray) -> np.ndarray:
        return -np.log(self.scales_) - X / self.scales_

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        return super()._initialize_sufficient_statistics() | {"events": 0.0, "time": 0.0}

    def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, fwd, bwd) -> None:
        super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, fwd, bwd)
        stats["events"] += posteriors.sum(axis=0)
        stats["time"] += X[:, 0] @ posteriors

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        super()._do_mstep(stats)
        self.scales_ = stats["time"] / stats["events"]

    def _generate_sample_from_state(self, state: int, random_state: Any = None) -> list[float]:
        return [random_state.exponential(self.scales_[state])]


rng = np.random.default_rng(1)
waits = rng.exponential(np.repeat([60.0, 4.0] * 5, rng.integers(30, 90, 10)))

model = ExponentialHMM(2, startprob_prior=2.0, n_iter=100, n_init=3, random_state=0).fit(waits)
names = [f"every {scale:.0f} s" for scale in model.scales_]
print(*names, sep="\n")

ax = plot.states(waits, model.predict(waits), names=names)
ax.set(xlabel="event", ylabel="seconds since the last", yscale="log")
ax.figure.savefig("custom_emissions.png")
