"""The recursions in log space: slower, and exact whatever the size of the numbers."""

from fasthmm.arrays import Floats
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.engine import Engine, Pass, log_steps, outputs
from fasthmm.inference.moves import MoveSums
from fasthmm.inference.scratch import NO_VALUES, Slot
from fasthmm.kernels.recursions.log_forward import log_forward
from fasthmm.kernels.recursions.log_smooth import log_smooth
from fasthmm.kernels.recursions.records import Backward
from fasthmm.kernels.recursions.viterbi import viterbi_with_rebasing


class Logs(Engine):
    """It vouches for every sequence. One that is impossible gets posteriors of 0."""

    in_logs = True
    viterbi_kernel = staticmethod(viterbi_with_rebasing)

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """See `Engine.suits`."""
        return True

    def forward(
        self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None, reverse: bool = False
    ) -> Pass:
        """See `Engine.forward`. With `reverse`, the lattice is log beta."""
        moves, steps = batch.transitions, log_steps(batch, piece)
        out, kernel = outputs(moves, piece, slot), log_forward(moves.layout, reverse)
        kernel(
            moves.chain(reverse), moves.guard_columns(reverse), start, steps, out, self.work(moves)
        )
        return Pass(self, piece, steps, out)

    def _backward(self, batch: Batch, done: Pass, out: Backward, moves: MoveSums | None) -> None:
        transitions = batch.transitions
        faint_counts = moves.direct() if moves and transitions.fade_level else NO_VALUES
        kernel, work = log_smooth(transitions.layout), self.work(transitions)
        kernel(transitions.guarded(), done.steps, done.out, out, faint_counts, work)
