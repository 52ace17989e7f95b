"""The arguments of an array function, checked and made into a `Batch`; and its results, put back.

The recursions know probabilities, one row a step, and no end. So padding is dropped, log-scores
give up their shifts (see `scores`), and the weights of the end join each last step's evidence.
"""

import math
from typing import Any, Literal

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints, is_sparse
from fasthmm.inference import checks
from fasthmm.inference.batch import Batch
from fasthmm.inference.engines.engine import is_faint
from fasthmm.inference.evidence import Evidence, GivenLogs, LogMatrix, LogTable, Weighted
from fasthmm.inference.given import GivenMatrices, IndexedMatrices
from fasthmm.inference.padding import PaddedLogs, Padding
from fasthmm.inference.ragged import joined
from fasthmm.inference.scores import (
    Scores,
    Sizes,
    less,
    measured,
    outsized,
    shift_for_sums,
    weights_of,
)
from fasthmm.inference.shifts import Shifts
from fasthmm.inference.transitions import Dynamics, Transitions

#: What is sought: sums over all paths, the best paths, or rows that each see one side of a step.
Goal = Literal["sums", "paths", "rows"]

_MISSING_STEP = "a missing step has a log-likelihood of 0 instead"
_MISSING_MOVE = "every step but a sequence's first needs a matrix"


def _as_array(transmat: Any) -> tuple[Any, Ints | None]:
    """An array or a sparse matrix. A list of (T, K, K) is joined, and comes with its lengths."""
    if isinstance(transmat, list | tuple) and any(getattr(x, "ndim", 0) == 3 for x in transmat):
        return joined("transmat", transmat, None)
    if is_sparse(transmat) or (np.ma.isMaskedArray(transmat) and transmat.ndim > 2):
        return transmat, None
    return checks.real_array("transmat", transmat), None


def _check_listed(name: str, sizes: Any, bounds: Ints) -> None:
    """Hold an argument that lists its sequences, with these `sizes`, to the batch's."""
    lengths = np.diff(bounds)
    if len(sizes) != len(lengths):
        raise ValueError(f"{name} lists {len(sizes)} sequences, but there are {len(lengths)}")
    if (wrong := np.flatnonzero(sizes != lengths)).size:
        s = wrong[0]
        raise ValueError(f"{name}[{s}] has {sizes[s]} steps, but sequence {s} has {lengths[s]}")


def _are_padded(symbols: Any, lengths: Any, shaped: bool) -> bool:
    """Whether `symbols` is (B, T). A column (n, 1) is one symbol a step, if it can be."""
    if np.ndim(symbols) != 2:
        return False
    n_rows, width = np.shape(symbols)
    if width == 1:
        return np.shape(lengths) == (n_rows,) and (shaped or np.sum(lengths) < n_rows)
    if lengths is None and not shaped:
        raise ValueError(
            f"symbols must have the shape (n,) or (n, 1), not {(n_rows, width)}; for a padded "
            "batch, pass lengths"
        )
    return True


class Problem:
    """The arguments that `log_likelihood` describes, prepared for a `goal`.

    `startprob` is None where no result depends on it.

    Attributes
    ----------
    batch : Batch
    padding : Padding or None
    padded_logs : PaddedLogs or None
        The evidence, before any weights, if `log_emissions` is padded.
    log_end : ndarray of shape (K,) or None
        The weights of the end. They are part of the batch, unless the goal is "rows".
    transmat_shape : tuple
        As it was given.
    has_symbols : bool
    shifts : Shifts
        Not set for one matrix of probabilities without an end.
    """

    padding: Padding | None = None
    padded_logs: PaddedLogs | None = None
    log_end: Floats | None = None
    _exits: Floats | None = None
    shifts: Shifts
    _evidence: Evidence
    _shifted = _in_logs = False

    def __init__(
        self,
        goal: Goal,
        startprob: Any,
        transmat: Any,
        log_emissions: Any,
        lengths: Any = None,
        symbols: Any = None,
        transition_index: Any = None,
        log_scores: bool = False,
        end: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._goal, self._log_scores, self._n_jobs = goal, log_scores, n_jobs
        matrices, sizes = (transmat, None) if type(transmat) is np.ndarray else _as_array(transmat)
        self.transmat_shape, self.has_symbols = matrices.shape, symbols is not None
        if startprob is None:
            start = np.zeros(matrices.shape[-1:] or 1)
        else:
            check = checks.parameter if log_scores else checks.distributions
            start = check("startprob", startprob, (None,))
        if end is not None:
            self._read_end(end, len(start))
        moves: Dynamics | None = None
        if transition_index is None and matrices.ndim <= 2 and not log_scores:
            matrix = checks.transition_matrix("transmat", matrices, len(start), True, self._exits)
            moves = Transitions(start, matrix)
        try:
            shaped = matrices.ndim == 4 or getattr(transition_index, "ndim", 0) == 2
            bounds = self._read_steps(log_emissions, lengths, symbols, len(start), shaped)
            if sizes is not None:
                matrices = self._unlisted(matrices, sizes, bounds)
            if moves is None or end is not None:
                self.shifts, self._shifted = Shifts(bounds), log_scores or end is not None
            moves = moves or self._read_moves(start, matrices, transition_index, bounds)
        except checks.PlacedError as error:
            raise (self.padding.placed(error) if self.padding else error) from None
        if self.log_end is not None and goal != "rows":
            self._weigh(self.shifts.lasts, self.log_end, self._end_offset)
        self.batch = Batch(moves, self._evidence, bounds, n_jobs)
        self.batch.in_logs = self._in_logs

    def restored(self, scores: Floats) -> Floats:
        """The batch's `scores` (..., n_sequences), once they have their shifts back."""
        if self._shifted:
            self.shifts.add_to_scores(scores)
        return scores

    def restored_lattice(self, lattice: Floats, reverse: bool) -> Array:
        """The same for log alpha or, with `reverse`, log beta (n, K); and `padded`."""
        if self._log_scores:
            self.shifts.add_to_lattice(lattice, reverse)
        return self.padded(lattice)

    def padded(self, steps: Array, fill: float = 0) -> Array:
        """A result (n, ...) for each step, shaped as the steps were given."""
        return self.padding.padded(steps, fill) if self.padding else steps

    def _unlisted(self, matrices: Array, sizes: Ints, bounds: Ints) -> Array:
        """The joined `matrices` (n, K, K) of a list, in the batch's own shape."""
        if not self.padding:
            _check_listed("transmat", sizes, bounds)
            return matrices
        n_sequences, n_places = self.padding.shape
        _check_listed("transmat", sizes, n_places * np.arange(n_sequences + 1))
        self.transmat_shape = n_sequences, n_places, *matrices.shape[1:]
        return matrices.reshape(self.transmat_shape)

    def _read_end(self, end: Any, n_states: int) -> None:
        if self._log_scores:
            self.log_end, _, self._end_offset = measured("end", end, (n_states,))
            return
        self._exits = weights = checks.finite_parameter("end", end, (n_states,))
        checks.refuse_where("end", weights, weights < 0, "a weight cannot be negative")
        with np.errstate(divide="ignore"):
            self.log_end, self._end_offset = np.log(weights), 0.0

    def _read_steps(
        self, logs: Any, lengths: Any, symbols: Any, n_states: int, shaped: bool
    ) -> Ints:
        """Set the evidence and the padding, and return the sequences' bounds.

        The transitions are `shaped` if they have the axes of a padded batch.
        """
        if symbols is None:
            logs, lengths = joined("log_emissions", logs, lengths)
            if getattr(logs, "ndim", 0) == 3:
                return self._read_padded(logs, lengths, n_states)
        else:
            symbols, lengths = joined("symbols", symbols, lengths, n_columns=1)
            if _are_padded(symbols, lengths, shaped):
                self.padding = Padding(np.shape(symbols), lengths)
                symbols, lengths = self.padding.packed("symbols", symbols, 0), self.padding.lengths
            checks.refuse_masked("symbols", symbols, _MISSING_STEP)
        checks.refuse_masked("log_emissions", logs, _MISSING_STEP)
        given = GivenLogs.checked("log_emissions", logs, n_states)
        if symbols is None:
            self._evidence = LogMatrix(given)
        else:
            picks = checks.integer_vector("symbols", symbols)
            checks.check_symbols("symbols", picks, len(given.values))
            self._evidence = LogTable(given, picks)
        return checks.sequence_bounds(lengths, self._evidence.n_steps)

    def _read_padded(self, logs: Any, lengths: Any, n_states: int) -> Ints:
        self.padding = padding = Padding(logs.shape, lengths)
        if np.ma.isMaskedArray(logs):
            steps = padding.packed("log_emissions", logs, 1)
            checks.refuse_masked("log_emissions", steps, _MISSING_STEP)
        self._evidence = self.padded_logs = PaddedLogs("log_emissions", logs, padding, n_states)
        return checks.sequence_bounds(padding.lengths, padding.n_steps)

    def _weigh(self, steps: Ints, log_weights: Floats, offset: float) -> None:
        self._evidence = Weighted(self._evidence, steps, less(log_weights, offset))
        self.shifts.weighted.append(self._evidence)
        self.shifts.ends += offset

    def _read_moves(self, start: Floats, matrices: Any, index: Any, bounds: Ints) -> Dynamics:
        """Any transitions but one matrix of probabilities."""
        if is_sparse(matrices):
            raise ValueError(
                "transmat is a sparse matrix; with log_scores or transition_index it must be dense"
            )
        start = self._shifted_start(start) if self._log_scores else start
        if index is not None:
            if matrices.shape[1:] != (len(start),) * 2 or not len(matrices):
                raise ValueError(
                    "with transition_index, transmat must be a table of the shape "
                    f"(M, {len(start)}, {len(start)}), not {matrices.shape}"
                )
            return self._table(start, matrices, self._checked_index(index, len(matrices), bounds))
        if matrices.ndim > 2:
            return self._by_step(start, matrices)
        return self._one_matrix_of_scores(start, matrices)

    def _shifted_start(self, scores: Floats) -> Floats:
        """What is left of the start's scores. If weights cannot hold them, the evidence does."""
        _, top, offset = measured("startprob", scores, scores.shape)
        shift = offset if self._goal == "paths" else float(math.ceil(top))
        shifted = less(scores, shift)
        if self._goal != "paths" and is_faint((shifted, True)):
            self._weigh(self.shifts.firsts, scores, offset)
            return np.zeros(len(scores))
        self.shifts.ends += shift
        return shifted

    def _one_matrix_of_scores(self, log_start: Floats, matrix: Array) -> Dynamics:
        n_states, for_paths = len(log_start), self._goal == "paths"
        scores, top, offset = measured("transmat", matrix, (n_states, n_states))
        if outsized(top - offset) and not for_paths:
            index = np.zeros(self._evidence.n_steps, np.int64)
            return self._table(log_start, scores[np.newaxis], index)
        self.shifts.moves = shift = offset if for_paths else float(shift_for_sums(top, n_states))
        logs = less(scores, shift)
        return Scores.for_paths(log_start, logs) if for_paths else Scores(log_start, logs)

    def _by_step(self, start: Floats, matrices: Array) -> GivenMatrices:
        if self.padding and matrices.ndim == 3:
            raise ValueError(
                f"transmat has the shape {matrices.shape}, which beside a padded batch could mean "
                "a matrix for each sequence or for each step: pass (B, T, K, K), or a table with "
                "transition_index (B, T)"
            )
        matrices = self.padding.packed("transmat", matrices, 2) if self.padding else matrices
        n_steps, square = self._evidence.n_steps, (len(start), len(start))
        if matrices.shape != (n_steps, *square):
            raise ValueError(
                f"transmat must have the shape {square} or {(n_steps, *square)}, not "
                f"{self.transmat_shape}: matrix t governs the move into step t, so a first step "
                "has one too, which is not read; a table of matrices needs transition_index"
            )
        unused = np.zeros(n_steps, bool)
        unused[self.shifts.firsts] = True
        return self._given(start, matrices, unused)

    def _checked_index(self, index: Any, n_matrices: int, bounds: Ints) -> Ints:
        """`transition_index` (n,), with 0 for each sequence's first step."""
        name, n_steps = "transition_index", self._evidence.n_steps
        if self.padding:
            index = self.padding.packed(name, index, 0)
        else:
            index, sizes = joined(name, index, None, n_columns=1)
            if sizes is None and np.ndim(index) == 2 and np.shape(index)[1] != 1:
                index, sizes = np.ravel(index), np.full(*np.shape(index))
            if sizes is not None:
                _check_listed(name, sizes, bounds)
        checks.refuse_masked(name, index, _MISSING_MOVE)
        used = checks.integer_vector(name, index).copy()
        if len(used) != n_steps:
            raise ValueError(f"{name} has {len(used)} entries, but there are {n_steps} steps")
        used[self.shifts.firsts] = 0
        checks.check_symbols(name, used, n_matrices, what="matrices of transmat")
        return used.astype(np.int64, copy=False)

    def _table(self, start: Floats, table: Array, index: Ints) -> IndexedMatrices:
        given, shifts = self._given(start, table, np.zeros(len(table), bool)), self.shifts
        if isinstance(shifts.moves, np.ndarray):
            shifts.moves = shifts.moves[index]
            shifts.moves[shifts.firsts] = 0.0
        return IndexedMatrices(given, len(table), index)

    def _given(self, start: Floats, matrices: Array, unused: Bools) -> GivenMatrices:
        """Check `matrices` (m, K, K), but those that are `unused` (m,)."""
        if np.ma.is_masked(matrices):
            read = np.ma.getmaskarray(matrices) & ~unused[:, np.newaxis, np.newaxis]
            checks.refuse_masked(
                "transmat", np.ma.array(np.asarray(matrices), mask=read), _MISSING_MOVE
            )
        matrices = np.asarray(matrices)
        if not self._log_scores:
            given = GivenMatrices(start, matrices)
            given.check_probabilities("transmat", unused, self._exits, self._n_jobs)
            return given
        sizes, for_paths = Sizes.checked("transmat", matrices, unused), self._goal == "paths"
        self._in_logs = outsized(sizes.ceiling())
        as_given = for_paths or self._in_logs
        shifts = sizes.offsets if as_given else shift_for_sums(sizes.tops, len(start)) * ~unused
        given = GivenMatrices(weights_of(start, for_paths), matrices, shifts)
        given.start_from_logs(start)
        self.shifts.moves = shifts
        return given
