"""The start and transition probabilities, in the forms that the kernels read."""

import functools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats, Ints, frozen, is_sparse
from fasthmm.inference.scratch import aligned
from fasthmm.kernels.recursions.fading import fade_level_for
from fasthmm.kernels.recursions.layout import (
    NARROW_WIDTHS,
    SPARSE,
    WIDE,
    Layout,
    exact_logs,
    pack,
    padded_width,
    unpack_columns,
)
from fasthmm.kernels.recursions.products import Matrix
from fasthmm.kernels.recursions.pruning import fill_ceilings, n_ceilings
from fasthmm.kernels.recursions.records import Chain, GuardedChain
from fasthmm.kernels.recursions.scans import smallest
from fasthmm.kernels.recursions.underflow import MIXING

# What the sparse product spends on a nonzero and on a state, in entries of the dense one.
_NONZERO_COST = 12
_STATE_COST = 32
_NO_COLUMNS = (np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


class Nonzeros(NamedTuple):
    """The possible moves, sorted by target and then by source."""

    sources: Ints
    targets: Ints
    values: Floats

    @classmethod
    def sorted(cls, sources: Array, targets: Array, values: Floats) -> "Nonzeros":
        """Sort moves that are already in the order of their sources."""
        order = np.argsort(targets, kind="stable")
        return cls(sources[order].astype(np.int64), targets[order].astype(np.int64), values[order])

    def columns(self, n_states: int, transpose: bool) -> Matrix:
        """The (starts, sources, values) of the columns of the matrix, or of its transpose."""
        moves = self.sorted(self.targets, self.sources, self.values) if transpose else self
        starts = np.searchsorted(moves.targets, np.arange(n_states + 1))
        return starts, moves.sources, moves.values


def _logs(values: Floats) -> Floats:
    logs = np.empty_like(values)
    exact_logs(values, logs)
    return logs


@functools.cache
def dense_layout(width: int) -> Layout:
    """The layout of a dense matrix whose rows are padded to `width`."""
    return Layout("narrow", width, True) if width <= NARROW_WIDTHS[-1] else WIDE


class Dynamics(ABC):
    """How the states begin, by checked probabilities (K,), and how they move.

    Attributes
    ----------
    stepwise : bool
        Whether this is a `StepTransitions`, which has engines of its own, or a `Transitions`.
    width, stride : int
        The length of a padded row of states, and of a lattice's row.
    start : ndarray of shape (width,)
    step_cost : int
        Roughly the multiply-adds in one step.
    kept_cells : int
        The values that a step keeps from the forward pass to the backward one.
    statistics_cells : int
        The size of the sums of the moves.
    fade_level : float
        The underflow guard's level; 0 if every transition is large enough to need no guard.
    ceiling : float
        The largest logarithm of a start or a move, if that is above 0.
    """

    stepwise = False
    fade_level = 0.0
    ceiling = 0.0
    stride: int
    kept_cells: int
    statistics_cells: int

    def __init__(self, startprob: Floats) -> None:
        self.n_states = n_states = len(startprob)
        self.width = width = padded_width(n_states)
        self.layout = dense_layout(width)
        self.start = np.zeros(width)
        self.start[:n_states] = startprob
        self.step_cost = n_states * width
        self._forms: dict[object, Any] = {}

    def padded_logs(self, logs: Floats | float) -> Floats:
        """A logarithm for each state, as a row (width,)."""
        row = np.full(self.width, -np.inf)
        row[: self.n_states] = logs
        return row

    def log_start(self, reverse: bool = False) -> Floats:
        """The logarithms of `start` or, with `reverse`, of the ones that beta begins with."""
        key = "start", reverse
        if key not in self._forms:
            self._forms[key] = self.padded_logs(0.0) if reverse else _logs(self.start)
        logs: Floats = self._forms[key]
        return logs

    def start_from_logs(self, logs: Floats) -> None:
        """Have `log_start` be `logs` (K,), of which `start` may have lost some."""
        self._forms["start", False] = self.padded_logs(logs)

    @abstractmethod
    def logs_along(self, lo: int, before: Ints, after: Ints) -> Floats:
        """The logarithms (m,) of the moves from `before` to `after`, into the steps from `lo`."""

    @abstractmethod
    def columns_into(self, lo: int, hi: int) -> Matrix:
        """(starts, sources, logs) of the moves into each state at the steps ``lo:hi``.

        `logs` has a row for each of those steps, or one for all. It lasts until this thread's next
        call.
        """


class Transitions(Dynamics):
    """A checked start distribution (K,) and transition matrix (K, K), dense or CSR.

    The number of zeros, not the way they are stored, decides the layout. Without `lift`, kernels
    keep every row at its usual size; see `underflow`.
    """

    def __init__(self, startprob: Floats, transmat: Any, lift: bool = True) -> None:
        super().__init__(startprob)
        self.transmat, width = transmat, self.width
        self._dense = transmat
        lowest = 0.0 if is_sparse(transmat) else smallest(transmat)
        if lowest < MIXING:
            self._guard(lowest, lift)
        # Rows a multiple of 128 bytes apart would crowd into a few sets of the cache.
        self.stride = width + 8 if self.layout == WIDE and width % 16 == 0 else width
        self.kept_cells, self.statistics_cells = self.stride, self.step_cost

    def _guard(self, lowest: float, lift: bool) -> None:
        """Allow for zeros and tiny transitions."""
        sparse = is_sparse(self.transmat)
        values = self.transmat.data if sparse else self.transmat[self.transmat != 0]
        self.fade_level = fade_level_for(lowest, frozen(values, np.float64), self.start, lift)
        sparse_cost = _NONZERO_COST * len(values) + _STATE_COST * self.n_states
        if not self.layout.narrow and sparse_cost < self.step_cost:
            self.layout, self.step_cost = SPARSE, sparse_cost
        elif sparse:
            self._dense = frozen(self.transmat.toarray(), np.float64)

    def unlifted(self) -> "Transitions":
        """The same transitions, without `lift`."""
        return Transitions(self.start[: self.n_states], self.transmat, lift=False)

    def nonzeros(self) -> Nonzeros:
        """The possible moves."""
        if "nonzeros" not in self._forms:
            if is_sparse(self.transmat):
                entries = self.transmat.tocoo()
                moves = entries.row, entries.col, entries.data
            else:
                places = np.flatnonzero(self.transmat != 0)
                moves = *np.divmod(places, self.n_states), self.transmat.ravel()[places]
            self._forms["nonzeros"] = Nonzeros.sorted(*moves)
        nonzeros: Nonzeros = self._forms["nonzeros"]
        return nonzeros

    def columns(self, transpose: bool = False, logs: bool = True) -> Matrix:
        """The (starts, sources, values) of the nonzeros in each column."""
        key = "columns", transpose, logs
        if key not in self._forms:
            moves = self.nonzeros()
            moves = moves._replace(values=self._nonzero_logs()) if logs else moves
            self._forms[key] = moves.columns(self.n_states, transpose)
        return self._forms[key]

    def _nonzero_logs(self) -> Floats:
        return _logs(self.nonzeros().values)

    def _pack(self, transpose: bool, logs: bool, packed: Floats) -> None:
        pack(self._dense, transpose, logs, packed)

    def logs_along(self, lo: int, before: Ints, after: Ints) -> Floats:
        """See `Dynamics.logs_along`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.transmat[before, after]))

    def columns_into(self, lo: int, hi: int) -> Matrix:
        """See `Dynamics.columns_into`."""
        starts, sources, logs = self.columns()
        return starts, sources, logs[np.newaxis]

    def guard_columns(self, transpose: bool = False) -> Matrix:
        """The columns that a step in log space needs: none, if no prediction can be faint."""
        return self.columns(transpose) if self.fade_level else _NO_COLUMNS

    def chain(self, transpose: bool = False, logs: bool = False) -> Chain:
        """The chain, with its matrix as the product kernels read it."""
        key = transpose, logs
        if key not in self._forms:
            if self.layout == SPARSE:
                matrix = self.columns(transpose, logs)
            else:
                n_extra = n_ceilings(self.width) if logs else 0
                matrix = aligned(self.width + n_extra, self.width)
                self._pack(transpose, logs, matrix)
                if n_extra:
                    fill_ceilings(matrix)
            self._forms[key] = Chain(matrix, self.n_states, self.fade_level)
        chain: Chain = self._forms[key]
        return chain

    def by_columns(self, logs: bool = False) -> Chain:
        """The chain, with the transitions into each state: (width, width), or sparse `columns`."""
        key = "plain", logs
        if key not in self._forms:
            chain = self.chain(logs=logs)
            if self.layout != SPARSE:
                columns = aligned(self.width, self.width)
                unpack_columns(chain.matrix, columns)
                chain = Chain(columns, self.n_states, self.fade_level)
            self._forms[key] = chain
        found: Chain = self._forms[key]
        return found

    def guarded(self) -> GuardedChain:
        """The chain for smoothing in log space."""
        matrices = self.chain().matrix, self.chain(transpose=True).matrix
        return GuardedChain(*matrices, self.guard_columns(), self.n_states)
