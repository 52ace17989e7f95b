"""The engines for transitions that change with the step: one sequence at a time, in rows."""

import functools
from dataclasses import dataclass

import numpy as np

from fasthmm.arrays import Floats, Ints, frozen
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.engine import (
    Engine,
    Pass,
    Smoothing,
    log_steps,
    message,
    outputs,
    scaled_steps,
)
from fasthmm.inference.scratch import NO_ROWS, Slot, counting, scratch
from fasthmm.inference.stepwise import StepTransitions
from fasthmm.kernels.recursions.layout import padded_width
from fasthmm.kernels.recursions.records import Backward
from fasthmm.kernels.stepwise.backward import scaled_backward
from fasthmm.kernels.stepwise.forward import scaled_forward
from fasthmm.kernels.stepwise.logs import forward_in_logs, smooth_in_logs
from fasthmm.kernels.stepwise.members import MOST_MEMBERS
from fasthmm.kernels.stepwise.products import Matrices
from fasthmm.kernels.stepwise.viterbi import best_deltas, trace_back
from fasthmm.kernels.stretches.seams import rows_agree


@dataclass(slots=True, kw_only=True)
class _StepPass(Pass):
    matrices: Matrices


def _work(transitions: StepTransitions) -> Floats:
    """Two rows, and two for each member of a group or one for each state's shares."""
    return scratch("work", 2 + max(2 * MOST_MEMBERS, transitions.n_states), transitions.width)


@functools.lru_cache(maxsize=16)
def _two_guesses(n_states: int) -> Floats:
    """Even weights, and weights that are far from those: (2, width)."""
    guesses = np.zeros((2, padded_width(n_states)))
    guesses[:, :n_states] = np.ones(n_states), np.geomspace(1.0, 1e-3, n_states)
    return guesses


class Stepwise(Engine):
    """The scaled recursions. Its Viterbi brings outsized rows back to 0, as that of `Logs` does."""

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """See `Engine.suits`."""
        return bool(batch.transitions.stepwise)

    def forward(self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None) -> Pass:
        """See `Engine.forward`."""
        source, steps = batch.transitions, scaled_steps(batch, piece, slot)
        matrices = source.matrices(*piece.moved_into(), slot)
        out = outputs(source, piece, slot or piece.slot)
        n_untrusted = scaled_forward(*source.form)(matrices, start, steps, out, _work(source))
        return _StepPass(self, piece, steps, out, n_untrusted, matrices=matrices)

    def forgets(self, batch: Batch, piece: Piece) -> bool:
        """Whether two guesses agree after a piece that goes on. It vouches for nothing."""
        source, steps = batch.transitions, scaled_steps(batch, piece, None)
        matrices, rows = source.matrices(*piece.moved_into()), _two_guesses(source.n_states).copy()
        kernel, out = scaled_forward(*source.form), outputs(source, piece, piece.slot)
        for row in rows:
            if kernel(matrices, row, steps, out._replace(carry=row), _work(source)):
                return False
        return rows_agree(rows[:1], rows[1:])

    def _smoothed(self, source: StepTransitions, done: _StepPass, out: Backward) -> Matrices:
        """Fill `out`, and return the matrices that are factors of the moves."""
        if len(out.later):
            out = out._replace(later=message(done.out.carry, out.later))
        scaled_backward(*source.form)(done.matrices, done.steps, done.out, out, _work(source))
        return done.matrices

    def backward(self, batch: Batch, done: Pass, later: Floats, goal: Smoothing) -> None:
        """See `Engine.backward`."""
        assert isinstance(done, _StepPass)
        source, piece = batch.transitions, done.piece
        onward = NO_ROWS if goal.moves is None else piece.slot.take("onward", source.width)
        out = Backward(goal.weights, later, goal.posteriors, onward)
        matrices = self._smoothed(source, done, out)
        if goal.moves is not None:
            goal.moves.add_factors(piece, matrices, done.out.lattice, onward)

    def deltas(self, batch: Batch, piece: Piece, start: Floats, slot: Slot) -> tuple[Pass, Floats]:
        """See `Engine.deltas`."""
        source, steps = batch.transitions, log_steps(batch, piece)
        matrices, out = source.log_matrices(*piece.moved_into(), slot), outputs(source, piece, slot)
        best_deltas(source.layout)(matrices, start, steps, out, _work(source))
        return _StepPass(self, piece, steps, out, matrices=matrices), out.carry

    def trace(self, batch: Batch, done: Pass, following: int, path: Ints) -> None:
        """See `Engine.trace`."""
        assert isinstance(done, _StepPass)
        trace_back(done.matrices, done.steps, done.out, following, path)


class StepwiseLogs(Stepwise):
    """As `Logs`, it vouches for every sequence."""

    in_logs = True

    def forward(
        self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None, reverse: bool = False
    ) -> Pass:
        """See `Logs.forward`."""
        source, steps = batch.transitions, log_steps(batch, piece)
        if reverse:
            table = source.transposed_logs(piece.lo + 1 - piece.goes_on, piece.hi)
            matrices = Matrices(frozen(table, np.float64), counting(len(table)))
        else:
            matrices = source.log_matrices(*piece.moved_into(), slot)
        out = outputs(source, piece, slot)
        forward_in_logs(source.layout)(matrices, start, steps, out, _work(source), reverse)
        return _StepPass(self, piece, steps, out, matrices=matrices)

    def _smoothed(self, source: StepTransitions, done: _StepPass, out: Backward) -> Matrices:
        shape = len(out.onward), source.n_states, source.width
        shares = scratch("shares", shape[0] * shape[1], source.width).reshape(shape)
        kernel = smooth_in_logs(source.layout)
        kernel(done.matrices, done.steps, done.out, out, shares, _work(source))
        return Matrices(frozen(shares, np.float64), counting(len(shares)))
