"""Few states and many sequences: each lane of a vector follows a sequence of its own."""

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.engine import Pass, Smoothing, log_steps, outputs, scaled_steps
from fasthmm.inference.engines.rows import Registers, in_rows
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, Slot, scratch
from fasthmm.jit.gather import LANES
from fasthmm.kernels.recursions.lane_scaled import LATTICES, score_in_lanes, smooth_in_lanes
from fasthmm.kernels.recursions.lane_viterbi import viterbi_in_lanes
from fasthmm.kernels.recursions.layout import LANE_WIDTH
from fasthmm.kernels.recursions.records import Backward
from fasthmm.kernels.recursions.underflow import LIFTED


def _longest(piece: Piece) -> int:
    first = piece.order.item(0)
    return int(piece.bounds.item(first + 1) - piece.bounds.item(first))


def _for_registers(batch: Batch, piece: Piece, n_untrusted: int) -> Piece | None:
    """The untrusted sequences, if `Registers` may yet vouch for them by bounding what fades."""
    moves = batch.transitions
    if n_untrusted and moves.layout.narrow and 0.0 < moves.fade_level < LIFTED:
        return piece.only(np.isnan(piece.scores))
    return None


class Lanes(Registers):
    """Its lattices never leave its kernels, so one that is asked for comes from `Registers`."""

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """Lanes would idle if there were few sequences, or if one were most of the piece."""
        if len(piece.order) < LANES // 2 or batch.transitions.width > LANE_WIDTH:
            return False
        return _longest(piece) * LANES <= 2 * (piece.hi - piece.lo)

    def forward(self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None) -> Pass:
        """See `Engine.forward`."""
        if slot is not None:
            return in_rows(batch.transitions).forward(batch, piece, start, slot)
        moves, steps = batch.transitions, scaled_steps(batch, piece, None)
        n_untrusted = score_in_lanes(moves.width)(moves.by_columns(), start, steps, piece.scores)
        if rest := _for_registers(batch, piece, n_untrusted):
            n_untrusted = Registers().forward(batch, rest, start, None).n_untrusted
        return Pass(self, piece, steps, outputs(moves, piece, None), n_untrusted)

    def smooth(self, batch: Batch, piece: Piece, start: Floats, goal: Smoothing) -> Pass:
        """See `Engine.smooth`."""
        moves, steps = batch.transitions, scaled_steps(batch, piece, None)
        products = NO_ROWS if goal.moves is None else goal.moves.products
        out = Backward(goal.weights, NO_VALUES, goal.posteriors, products)
        work = scratch("lanes", LATTICES * _longest(piece) * moves.width, LANES)
        kernel = smooth_in_lanes(moves.width)
        n_untrusted = kernel(moves.by_columns(), start, steps, piece.scores, out, work)
        if rest := _for_registers(batch, piece, n_untrusted):
            n_untrusted = Registers().smooth(batch, rest, start, goal).n_untrusted
        return Pass(self, piece, steps, outputs(moves, piece, None), n_untrusted)

    def decode(self, batch: Batch, pieces: list[Piece], path: Ints) -> None:
        """See `Engine.decode`."""
        moves, (piece,) = batch.transitions, pieces
        chain, steps = moves.by_columns(logs=True), log_steps(batch, piece)
        work = scratch("lanes", _longest(piece) * moves.width, LANES)
        kernel = viterbi_in_lanes(moves.width)
        kernel(chain, moves.log_start(), steps, piece.scores, path[piece.lo : piece.hi], work)
