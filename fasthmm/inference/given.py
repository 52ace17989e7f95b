"""Transition matrices that the caller gives as an array: one for each step, or a table of them."""

from typing import Any

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints, frozen
from fasthmm.inference import checks
from fasthmm.inference.scratch import Slot, counting, scratch
from fasthmm.inference.stepwise import StepTransitions
from fasthmm.kernels.stepwise.counts import add_matrices
from fasthmm.kernels.stepwise.products import SPILL, Matrices
from fasthmm.kernels.stepwise.tables import row_masses, shift_matrices


class GivenMatrices(StepTransitions):
    """`values` (n, K, K): probabilities, or log-scores that give up `shifts` (n,).

    An E-step writes each step's moves to `counts` (n, K, K), which the caller sets.
    """

    counts: Floats

    def __init__(self, startprob: Floats, values: Array, shifts: Floats | None = None) -> None:
        super().__init__(startprob)
        self._values, self._shifts = values, shifts
        self._plain = values.dtype == np.float64 and values.flags.c_contiguous
        self._plain &= values.flags.aligned
        self.ready_made = self._plain and shifts is None

    def _in_place(self, lo: int, hi: int) -> Matrices | None:
        """The values where they lie, if the kernels can read them there."""
        if self._plain and (hi < len(self._values) or self.n_states == self.width):
            return Matrices(frozen(self._values[lo:hi], np.float64), counting(hi - lo))
        return None

    def _fill_shifted(self, lo: int, hi: int, exponentiate: bool, out: Floats) -> None:
        assert self._shifts is not None
        scores = frozen(self._values[lo:hi], np.float64)
        shift_matrices(scores, self._shifts[lo:hi], exponentiate, out)

    def fill(self, lo: int, hi: int, out: Floats) -> None:
        """See `StepTransitions.fill`."""
        if self._shifts is None:
            out[...] = self._values[lo:hi]
        else:
            self._fill_shifted(lo, hi, True, out)

    def fill_logs(self, lo: int, hi: int, out: Floats) -> None:
        """See `StepTransitions.fill_logs`."""
        if self._shifts is None:
            with np.errstate(divide="ignore", invalid="ignore"):
                np.log(self._values[lo:hi], out=out, dtype=np.float64)
        else:
            self._fill_shifted(lo, hi, False, out)

    def matrices(self, lo: int, hi: int, slot: Slot | None = None) -> Matrices:
        """See `StepTransitions.matrices`."""
        return (self._shifts is None and self._in_place(lo, hi)) or super().matrices(lo, hi, slot)

    def log_matrices(self, lo: int, hi: int, slot: Slot | None = None) -> Matrices:
        """See `StepTransitions.log_matrices`."""
        as_given = self._shifts is not None and not self._shifts[lo:hi].any()
        return (as_given and self._in_place(lo, hi)) or super().log_matrices(lo, hi, slot)

    def added(self, statistics: Any, lo: int, hi: int, moves: Floats) -> Any:
        """See `StepTransitions.added`. Of two showings of a step, the later is the right one."""
        self.counts[lo:hi] = moves
        return statistics

    def check_probabilities(
        self, name: str, unused: Bools, exits: Floats | None, n_jobs: int | None
    ) -> None:
        """Check each row, as `checks.transition_matrix` does, but in the `unused` (n,) matrices."""
        kernel, slack = row_masses(self.form[1]), checks.SUM_SLACK

        def check(steps: slice) -> None:
            lo, table = steps.start, frozen(self._values[steps], np.float64)
            masses = scratch("masses", len(table), self.n_states)
            if not kernel(table, slack, masses):
                return
            good = (abs(masses - 1) <= slack) | (masses == 0) | unused[steps, np.newaxis]
            if exits is not None:
                good |= abs(masses + exits - 1) <= slack
            if not good.all():
                t, i = divmod(int(good.argmin()), self.n_states)
                checks.refuse_non_probabilities(name, table[t : t + 1], lo + t)
                complaint = f"must sum to 1, but sums to {masses[t, i]:.8g}"
                raise checks.PlacedError(name, (lo + t, i), complaint)

        checks.scan(check, self._values, n_jobs)


class IndexedMatrices(StepTransitions):
    """A `table` of M matrices, of which `index` (n,) picks one for each step.

    The statistics are each matrix's expected moves, (M, K, K).
    """

    ready_made = True

    def __init__(self, table: GivenMatrices, n_matrices: int, index: Ints) -> None:
        super().__init__(table.start[: table.n_states])
        self.start_from_logs(table.log_start()[: table.n_states])
        self._table, self._index = table, frozen(index, np.int64)
        self._shape = n_matrices, self.n_states, self.n_states
        self.statistics_cells = n_matrices * self.n_states**2

    def _prepared(self, logs: bool) -> Floats:
        if logs not in self._forms:
            values = np.empty(self.statistics_cells + SPILL)[:-SPILL].reshape(self._shape)
            (self._table.fill_logs if logs else self._table.fill)(0, len(values), values)
            self._forms[logs] = frozen(values, np.float64)
        prepared: Floats = self._forms[logs]
        return prepared

    def fill(self, lo: int, hi: int, out: Floats) -> None:
        """See `StepTransitions.fill`."""
        self._prepared(logs=False).take(self._index[lo:hi], 0, out)

    def matrices(self, lo: int, hi: int, slot: Slot | None = None) -> Matrices:
        """See `StepTransitions.matrices`."""
        return Matrices(self._prepared(logs=False), self._index[lo:hi])

    def log_matrices(self, lo: int, hi: int, slot: Slot | None = None) -> Matrices:
        """See `StepTransitions.log_matrices`."""
        return Matrices(self._prepared(logs=True), self._index[lo:hi])

    def new_statistics(self) -> Floats:
        """See `StepTransitions.new_statistics`."""
        return np.zeros(self._shape)

    def added(self, statistics: Any, lo: int, hi: int, moves: Floats) -> Any:
        """See `StepTransitions.added`."""
        add_matrices(moves, self._index[lo:hi], statistics)
        return statistics
