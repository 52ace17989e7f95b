"""A logit bound to the covariates of some sequences, and the statistics that its E-step sums."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Bools, Floats
from fasthmm.inference.stepwise import StepTransitions
from fasthmm.kernels.logit import Curvature, add_curvature, logit_matrices

#: The most values that the curvature of a logit may hold: K³ (1 + C)².
MAX_CURVATURE_CELLS = 2**22


class LogitSums(NamedTuple):
    """A `Curvature` about a `centre` (C,) that lies in the data, so that offsets cost no digits."""

    sums: Curvature
    centre: Floats

    def about(self, centre: Floats) -> "LogitSums":
        """The same sums about another centre."""
        if np.array_equal(centre, self.centre):
            return self
        shift = np.eye(len(centre) + 1)
        shift[1:, 0] = self.centre - centre
        counts, slopes, bends, gram, extremes = self.sums
        moved = slopes @ shift.T, shift @ bends @ shift.T, shift @ gram @ shift.T
        return LogitSums(Curvature(counts, *moved, extremes), centre)

    def pivots(self) -> Floats:
        """The covariates (K, K, C) at which each move's log-odds are best known."""
        own = np.einsum("ijjc->ijc", self.sums.bends[..., 0])
        return np.asarray(self.centre + own[..., 1:] / np.maximum(own[..., :1], 1e-300))

    def __add__(self, other: "LogitSums") -> "LogitSums":  # type: ignore[override]
        if not self.sums.gram[0, 0]:
            return other
        (*mine, (low, high)), (*theirs, extremes) = self.sums, other.about(self.centre).sums
        both = np.array([np.minimum(low, extremes[0]), np.maximum(high, extremes[1])])
        counts, slopes, bends, gram = map(np.add, mine, theirs)
        return LogitSums(Curvature(counts, slopes, bends, gram, both), self.centre)


class LogitSteps(StepTransitions):
    """The matrices of `weights` (K, K, 1 + C) at `covariates` (n, C), made a piece at a time."""

    def __init__(self, start: Floats, weights: Floats, free: Bools, covariates: Floats) -> None:
        super().__init__(start)
        self._weights, self._free, self._covariates = weights, free, covariates
        self.statistics_cells = len(weights) ** 3 * weights.shape[2] ** 2
        self.step_cost += 20 * weights.size + self.statistics_cells // 4

    def fill(self, lo: int, hi: int, out: Floats) -> None:
        """See `StepTransitions.fill`."""
        logit_matrices(self._covariates[lo:hi], self._weights, False, out)

    def fill_logs(self, lo: int, hi: int, out: Floats) -> None:
        """See `StepTransitions.fill_logs`."""
        logit_matrices(self._covariates[lo:hi], self._weights, True, out)

    def new_statistics(self) -> LogitSums:
        """See `StepTransitions.new_statistics`."""
        n_states, _, size = self._weights.shape
        if self.statistics_cells > MAX_CURVATURE_CELLS:
            raise ValueError(
                f"a logit of {n_states} states and {size - 1} covariate(s) is too large to fit: "
                f"K³ (1 + C)² may be at most {MAX_CURVATURE_CELLS:,}"
            )
        shapes = (n_states,) * 2, self._weights.shape, (n_states,) * 3 + (size,) * 2, (size,) * 2
        counts, slopes, bends, gram = map(np.zeros, shapes)
        centre = self._covariates[0].copy()
        return LogitSums(Curvature(counts, slopes, bends, gram, np.array([centre] * 2)), centre)

    def added(self, statistics: LogitSums, lo: int, hi: int, moves: Floats) -> LogitSums:
        """See `StepTransitions.added`."""
        sums, centre = statistics
        add_curvature(self._covariates[lo:hi], centre, self._weights, self._free, moves, sums)
        return statistics
