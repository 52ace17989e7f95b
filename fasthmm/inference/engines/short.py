"""Few states and few steps, where each call of a kernel costs more than its work."""

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.engine import Pass, Smoothing, backtrace
from fasthmm.inference.engines.rows import Registers
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, Slot
from fasthmm.kernels.recursions.records import Forward, Steps
from fasthmm.kernels.recursions.short import decode_short, score_short, smooth_short

_MOST_CELLS = 2**13
# Nothing of a pass is kept but its scores.
_NO_STEPS = Steps(NO_ROWS, NO_VALUES, *[NO_VALUES.astype(int)] * 3)
_NO_LATTICE = Forward(NO_ROWS, NO_VALUES, NO_VALUES, NO_VALUES)


class Short(Registers):
    """The kernels of `Registers`, joined into one call where no lattice has to outlive it."""

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """The piece must be the whole batch."""
        moves, n_steps = batch.transitions, batch.evidence.n_steps
        whole = piece.hi - piece.lo == n_steps
        return whole and moves.layout.narrow and n_steps * moves.width <= _MOST_CELLS

    def forward(self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None) -> Pass:
        """See `Engine.forward`."""
        if slot is not None:
            return super().forward(batch, piece, start, slot)
        moves = batch.transitions
        steps = (*batch.evidence.likelihoods(0, piece.hi, None), piece.order, piece.bounds)
        n_untrusted = score_short(moves.layout)(moves.chain()[:], start, steps, piece.scores)
        return Pass(self, piece, _NO_STEPS, _NO_LATTICE, n_untrusted)

    def smooth(self, batch: Batch, piece: Piece, start: Floats, goal: Smoothing) -> Pass:
        """See `Engine.smooth`."""
        if goal.moves is None and not len(goal.weights):
            moves = batch.transitions
            steps = (*batch.evidence.likelihoods(0, piece.hi, None), piece.order, piece.bounds)
            matrices = moves.chain()[:], moves.chain(transpose=True).matrix
            if not smooth_short(moves.layout)(
                *matrices, start, steps, piece.scores, goal.posteriors
            ):
                return Pass(self, piece, _NO_STEPS, _NO_LATTICE)
        return super().smooth(batch, piece, start, goal)

    def decode(self, batch: Batch, pieces: list[Piece], path: Ints) -> None:
        """See `Engine.decode`."""
        moves, (piece,) = batch.transitions, pieces
        table, rows = batch.evidence.logs(0, piece.hi)
        steps = table, NO_VALUES, rows, piece.order, piece.bounds
        matrices = moves.chain(logs=True)[:], moves.by_columns(logs=True).matrix
        kernel = decode_short(moves.layout, backtrace(moves.layout))
        kernel(*matrices, moves.log_start(), steps, piece.scores, path)
