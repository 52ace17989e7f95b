"""Expected numbers of moves between states, summed over pieces."""

import sys
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints, is_sparse
from fasthmm.inference.batch import Piece
from fasthmm.inference.scratch import counting, zeros
from fasthmm.inference.stepwise import StepTransitions, room
from fasthmm.inference.transitions import Transitions
from fasthmm.kernels.recursions.counts import outer_sum, sparse_outer_sum
from fasthmm.kernels.recursions.layout import SPARSE
from fasthmm.kernels.recursions.underflow import LIFTED, STARVED
from fasthmm.kernels.stepwise.counts import expected_moves
from fasthmm.kernels.stepwise.products import Matrices

# The moves of single steps that are found, and added up, while they are in the cache.
_STRIP_CELLS = 2**16


class MoveSums:
    """The sums behind ``A * products + direct``.

    Attributes
    ----------
    products : ndarray of shape (width, width), or (nnz,) for the sparse layout
    """

    def __init__(self, transitions: Transitions) -> None:
        self._transitions = transitions
        self._direct: Floats | None = None
        self.doubted = False
        self.products = (
            np.zeros(len(transitions.nonzeros().values))
            if transitions.layout == SPARSE
            else zeros(transitions.width, transitions.width)
        )

    def direct(self) -> Floats:
        """The counts (nnz,) that were found one by one, in the order of the nonzeros."""
        if self._direct is None:
            self._direct = np.zeros(len(self._transitions.nonzeros().values))
        return self._direct

    def add_lattices(self, lattice: Floats, onward: Floats) -> None:
        """Add ``lattice.T @ onward``, both (n, stride), to `products`."""
        if self._transitions.layout == SPARSE:
            sources, targets, _ = self._transitions.nonzeros()
            sparse_outer_sum(lattice, onward, sources, targets, self.products)
        else:
            outer_sum(self._transitions.layout)(lattice, onward, self.products)

    def add_known(self, lo: int, before: Ints, after: Ints, weights: Floats) -> None:
        """Count the moves from `before` to `after`, each (n,), into the steps from `lo`.

        An impossible one lands on a neighbour; its sequence scores -inf, which stops a fit.
        """
        sources, targets, _ = self._transitions.nonzeros()
        n_states = self._transitions.n_states
        found = np.searchsorted(targets * n_states + sources, after * n_states + before)
        self.direct()[:] += np.bincount(found, weights, len(sources) + 1)[:-1]

    def merge(self, other: "MoveSums") -> None:
        """Add the sums of `other`."""
        with np.errstate(over="ignore", invalid="ignore"):
            self.products += other.products
        self.doubted |= other.doubted
        if other._direct is not None:
            self.direct()[:] += other._direct

    def overflowed(self) -> bool:
        """Whether a lifted chain took a tiny transition so often that its product is lost."""
        return self._transitions.fade_level == LIFTED and not np.isfinite(self.products).all()

    def starved(self) -> bool:
        """Whether paths that underflowed could be a real part of some state's weight."""
        leaving = abs(self.counts()).sum(axis=1) if self.doubted else np.ones(1)
        return bool(leaving.min() < STARVED * leaving.sum())

    def counts(self) -> Any:
        """The expected moves (K, K), sparse if the transition matrix was given so."""
        transitions = self._transitions
        n_states, sparse = transitions.n_states, is_sparse(transitions.transmat)
        if transitions.layout != SPARSE and not sparse and self._direct is None:
            return self.products[:n_states, :n_states] * transitions.transmat
        sources, targets, values = transitions.nonzeros()
        products = (
            self.products if transitions.layout == SPARSE else self.products[sources, targets]
        )
        counts = products * values + self.direct()
        if sparse:
            shape = (n_states, n_states)
            return sys.modules["scipy.sparse"].csr_array((counts, (sources, targets)), shape)
        moves = np.zeros((n_states, n_states))
        moves[sources, targets] = counts
        return moves


class StepSums:
    """As `MoveSums`, for the statistics of a `StepTransitions`."""

    def __init__(self, transitions: StepTransitions) -> None:
        self._transitions = transitions
        self._statistics = transitions.new_statistics()

    def _add(self, lo: int, moves: Floats) -> None:
        self._statistics = self._transitions.added(self._statistics, lo, lo + len(moves), moves)

    def add_factors(
        self, piece: Piece, matrices: Matrices, lattice: Floats, onward: Floats
    ) -> None:
        """Add the moves after the steps that a piece visits; `expected_moves` has the factors."""
        n_states, kernel = self._transitions.n_states, expected_moves(*self._transitions.form)
        size = max(1, _STRIP_CELLS // n_states**2)
        for first, end in piece.runs():
            n_moves = end - 1 + piece.goes_on
            for step in range(first, n_moves, size):
                moves = room("moves", min(size, n_moves - step), n_states)
                kernel(matrices, lattice, onward, step, moves)
                self._add(piece.lo + step + 1, moves)

    def add_known(self, lo: int, before: Ints, after: Ints, weights: Floats) -> None:
        """See `MoveSums.add_known`."""
        moves = room("moves", len(after), self._transitions.n_states)
        moves.fill(0.0)
        moves[counting(len(after)), before, after] = weights
        self._add(lo, moves)

    def merge(self, other: "StepSums") -> None:
        """Add the sums of `other`."""
        self._statistics += other._statistics

    def counts(self) -> Any:
        """The statistics."""
        return self._statistics
