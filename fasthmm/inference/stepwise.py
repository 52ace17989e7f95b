"""Transitions that change with the step, served to the recursions a block at a time."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints, frozen
from fasthmm.inference.scratch import Slot, counting
from fasthmm.inference.transitions import Dynamics
from fasthmm.kernels.recursions.products import Matrix
from fasthmm.kernels.stepwise.products import SPILL, Matrices, known_states
from fasthmm.kernels.stepwise.tables import transpose_matrices


def room(name: str, n_matrices: int, n_states: int, slot: Slot | None = None) -> Floats:
    """Scratch space (n_matrices, K, K) in the buffer `name`, which a kernel may spill over."""
    size = n_states * n_states
    slot = slot or Slot(0, n_matrices, n_matrices)
    places = Slot(slot.first * size, n_matrices * size + SPILL, slot.capacity * size + SPILL)
    return places.take(name, 1)[:-SPILL].reshape(n_matrices, n_states, n_states)


class StepTransitions(Dynamics):
    """A start distribution (K,), and a transition matrix for each step of a batch.

    Matrix t governs the move into step t, and that of a sequence's first step is never used. A
    subclass defines `fill`, and for an E-step `new_statistics` and `added`. Methods are called from
    several threads at once, and perhaps more than once for a step.
    """

    stepwise = True
    # Any move may be impossible, or as good as.
    fade_level = 1.0
    statistics_cells = 0
    #: Whether `matrices` finds them in memory, and has nothing to fill.
    ready_made = False

    def __init__(self, startprob: Floats) -> None:
        super().__init__(startprob)
        self.stride = self.width
        #: What the scaled kernels are compiled for.
        self.form = self.layout, known_states(self.n_states, self.layout)
        self.kept_cells = self.width + self.n_states**2

    @abstractmethod
    def fill(self, lo: int, hi: int, out: Floats) -> None:
        """Fill `out` (hi - lo, K, K) with the probabilities of the moves into the steps ``lo:hi``.

        One that underflows may be -0.0, to tell it from an impossible one, if `fill_logs` has it.
        """

    def fill_logs(self, lo: int, hi: int, out: Floats) -> None:
        """As `fill`, for their logarithms."""
        self.fill(lo, hi, out)
        with np.errstate(divide="ignore", invalid="ignore"):
            np.log(out, out=out)

    def new_statistics(self) -> Any:
        """Empty statistics of the moves, which support ``+=``."""
        return 0

    def added(self, statistics: Any, lo: int, hi: int, moves: Floats) -> Any:
        """`statistics`, perhaps in place, plus the weighted `moves` (hi - lo, K, K) into ``lo:hi``.

        Those into a sequence's first step are 0.
        """
        return statistics

    def _filled(
        self, fill: Callable[[int, int, Floats], None], lo: int, hi: int, slot: Slot | None
    ) -> Matrices:
        table = room("matrices", hi - lo, self.n_states, slot)
        if lo < hi:
            fill(lo, hi, table)
        return Matrices(frozen(table, np.float64), counting(hi - lo))

    def matrices(self, lo: int, hi: int, slot: Slot | None = None) -> Matrices:
        """What `fill` gives. It lasts as long as `slot`, or until this thread's next call."""
        return self._filled(self.fill, lo, hi, slot)

    def log_matrices(self, lo: int, hi: int, slot: Slot | None = None) -> Matrices:
        """As `matrices`, for `fill_logs`."""
        return self._filled(self.fill_logs, lo, hi, slot)

    def transposed_logs(self, lo: int, hi: int) -> Floats:
        """Each of the `log_matrices` transposed, (hi - lo, K, K), until this thread's next call."""
        (table, rows), out = self.log_matrices(lo, hi), room("transposed", hi - lo, self.n_states)
        transpose_matrices(table, rows, out)
        return out

    def logs_along(self, lo: int, before: Ints, after: Ints) -> Floats:
        """See `Dynamics.logs_along`."""
        table, rows = self.log_matrices(lo, lo + len(after))
        return table[rows, before, after]

    def columns_into(self, lo: int, hi: int) -> Matrix:
        """See `Dynamics.columns_into`."""
        size = self.n_states**2
        starts, sources = np.arange(0, size + 1, self.n_states), np.arange(size) % self.n_states
        return starts, sources, self.transposed_logs(lo, hi).reshape(-1, size)
