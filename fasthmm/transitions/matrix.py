"""The same moves at every step."""

import functools
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Floats, Ints, is_sparse
from fasthmm.emissions.probabilities import n_free, slopes, thresholds, updated_rows
from fasthmm.kernels.updates.rows import UNVISITED
from fasthmm.transitions.law import Law

if TYPE_CHECKING:
    from fasthmm.markov import MarkovChain


class Matrix(Law):
    """A checked matrix (K, K), dense or sparse. `Law` says what each method does."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix

    @functools.cached_property
    def chain(self) -> "MarkovChain":
        """Its Markov chain."""
        from fasthmm.markov import MarkovChain

        return MarkovChain(self._matrix)

    def allowed(self) -> Any:
        """Those that are not 0."""
        return self._matrix > 0

    def n_free(self) -> int:
        """A probability of 0 is not free."""
        return n_free(self._matrix)

    def permuted(self, order: Ints) -> Any:
        """Rows and columns alike."""
        return self._matrix[order][:, order]

    def arrays(self) -> dict[str, Floats]:
        """The matrix, dense."""
        return {"transitions": self._matrix.toarray() if is_sparse(self._matrix) else self._matrix}

    def with_arrays(self, arrays: dict[str, Floats]) -> Floats:
        """The matrix, dense."""
        return arrays["transitions"]

    def flattened(self, other: Any) -> Floats:
        """Every entry or, if it is sparse, those that this matrix stores."""
        return np.asarray(other[self._matrix.nonzero()] if is_sparse(other) else other.ravel())

    def unflattened(self, values: Floats) -> Any:
        """None if a probability is negative."""
        if not values.min() >= 0:
            return None
        if not is_sparse(self._matrix):
            return values.reshape(self._matrix.shape).copy()
        matrix = self._matrix.copy()
        matrix.data[:] = values
        matrix.eliminate_zeros()
        return matrix

    def resembling(self, matrix: Floats) -> Floats:
        """That matrix."""
        return matrix

    def arrivals(self, moves: Any) -> Floats:
        """`moves` are expected counts (K, K)."""
        return np.asarray(moves.sum(axis=0))

    def updated(self, moves: Any, prior: Floats | None) -> Any:
        """`prior` holds Dirichlet parameters. Zeros stay zeros."""
        old = self._matrix
        if not is_sparse(old):
            return updated_rows(old, moves, prior, keep_zeros=True)
        entries = old.tocoo()
        rows, columns = entries.row, entries.col
        extra = 0.0 if prior is None else np.broadcast_to(prior, old.shape)[rows, columns] - 1
        values = np.maximum(extra + np.asarray(moves[rows, columns]), 0.0)
        sums = np.bincount(rows, values, old.shape[0])[rows]
        values = np.where(sums > UNVISITED, values / np.maximum(sums, UNVISITED), entries.data)
        matrix = sys.modules["scipy.sparse"].csr_array((values, (rows, columns)), old.shape)
        matrix.eliminate_zeros()
        return matrix

    def gradient(self, moves: Any) -> dict[str, Floats]:
        """For a dense matrix."""
        return {"transitions": slopes(moves, self._matrix)}

    def onward(self, rows: Floats, covariates: Floats | None) -> Floats:
        """One product."""
        return np.asarray(rows @ self._matrix)

    def paths(
        self, first: Floats, shape: tuple[int, int], covariates: Floats, stream: np.random.Generator
    ) -> Ints:
        """A walk on the chain for each, or for many short ones a step of all at a time."""
        if shape[0] < shape[1] or is_sparse(self._matrix):
            return np.array([self.chain.simulate(shape[1], first, stream) for _ in range(shape[0])])
        paths, limits = np.empty(shape, np.int64), thresholds(np.vstack([self._matrix, first]))
        for t in range(shape[1]):
            rows = limits[paths[:, t - 1] if t else -1]
            paths[:, t] = (rows <= stream.random((shape[0], 1))).sum(axis=1)
        return paths


def law_of(transitions: Any) -> Law:
    """What stands behind a model's `transitions`."""
    return transitions if isinstance(transitions, Law) else Matrix(transitions)
