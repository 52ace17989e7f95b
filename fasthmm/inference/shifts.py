"""The account of what a batch's log-scores gave up, so that its results can have it back."""

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.evidence import Weighted
from fasthmm.kernels.recursions.offsets import add_running_sums


class Shifts:
    """The shifts of the sequences that `bounds` (n_sequences + 1,) cut n steps into.

    Attributes
    ----------
    firsts, lasts : ndarray
        Those steps of each sequence that is not empty.
    ends : float
        What every such sequence gave up at its start and its end.
    weighted : list of Weighted
        Evidence that took more from each of them there.
    moves : float or ndarray of shape (n,)
        What every move gave up, or the move into each step; 0 for a first step.
    """

    def __init__(self, bounds: Ints) -> None:
        self._bounds, self._lengths = bounds, bounds[1:] - bounds[:-1]
        self._filled = self._lengths > 0
        self.firsts, self.lasts = bounds[:-1][self._filled], bounds[1:][self._filled] - 1
        self.ends = 0.0
        self.weighted: list[Weighted] = []
        self.moves: float | Floats = 0.0

    def _at_ends(self) -> float | Floats:
        return sum((evidence.offsets for evidence in self.weighted), self.ends)

    def add_to_scores(self, scores: Floats) -> None:
        """Add them to the `scores` (..., n_sequences) that are not -inf."""
        shifts = np.zeros(len(self._lengths))
        with np.errstate(over="ignore"):
            if isinstance(self.moves, np.ndarray):
                moves = np.add.reduceat(self.moves, self.firsts)
            else:
                moves = self.moves * (self.lasts - self.firsts)
            shifts[self._filled] = moves + self._at_ends()
            np.add(scores, shifts, out=scores, where=scores > -np.inf)

    def add_to_lattice(self, lattice: Floats, reverse: bool) -> None:
        """Add them to log alpha or, with `reverse`, to log beta: (n, K)."""
        shifts = np.empty(len(lattice))
        shifts[:] = self.moves
        shifts[self.firsts] = self._at_ends()
        add_running_sums(shifts, self._bounds, reverse, lattice)
