"""The scaled recursions, with a sequence's states side by side in a row."""

from collections.abc import Callable

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.engine import Engine, Pass, message, outputs, scaled_steps
from fasthmm.inference.moves import MoveSums
from fasthmm.inference.scratch import NO_ROWS, Slot
from fasthmm.inference.transitions import Transitions
from fasthmm.kernels.recursions.backward import backward_in_groups, backward_in_registers
from fasthmm.kernels.recursions.forward import forward_in_groups, forward_in_registers
from fasthmm.kernels.recursions.layout import SPARSE, WIDE, Layout
from fasthmm.kernels.recursions.records import Backward, Forward, Steps
from fasthmm.kernels.recursions.viterbi import viterbi_in_groups, viterbi_in_registers


class Tiles(Engine):
    """Many states: sequences of similar length advance together, by a blocked matrix product."""

    forward_kernel: Callable[[Layout], Callable[..., int]] = staticmethod(forward_in_groups)
    backward_kernel: Callable[[Layout], Callable[..., None]] = staticmethod(backward_in_groups)
    viterbi_kernel = staticmethod(viterbi_in_groups)

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """See `Engine.suits`."""
        return bool(batch.transitions.layout == WIDE)

    def forward(self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None) -> Pass:
        """See `Engine.forward`."""
        steps, out = scaled_steps(batch, piece, slot), outputs(batch.transitions, piece, slot)
        return self.forward_over(batch, piece, start, steps, out)

    def forward_over(
        self, batch: Batch, piece: Piece, start: Floats, steps: Steps, out: Forward
    ) -> Pass:
        """`forward`, once its arguments are prepared."""
        transitions = batch.transitions
        kernel = self.forward_kernel(transitions.layout)
        n_untrusted = kernel(transitions.chain(), start, steps, out, self.work(transitions))
        return Pass(self, piece, steps, out, n_untrusted)

    def _backward(self, batch: Batch, done: Pass, out: Backward, moves: MoveSums | None) -> None:
        transitions = batch.transitions
        if len(out.later):
            out = out._replace(later=message(done.out.carry, out.later))
        chain, kernel = transitions.chain(transpose=True), self.backward_kernel(transitions.layout)
        kernel(chain, done.steps, done.out, out, self.work(transitions))


class Sparse(Tiles):
    """Mostly zeros: as `Tiles`, but the product is a loop over each column's nonzeros."""

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """See `Engine.suits`."""
        return bool(batch.transitions.layout == SPARSE)


class Registers(Tiles):
    """Few states: one sequence at a time, whose row never leaves the registers."""

    forward_kernel = staticmethod(forward_in_registers)
    backward_kernel = staticmethod(backward_in_registers)
    viterbi_kernel = staticmethod(viterbi_in_registers)

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """See `Engine.suits`."""
        return bool(batch.transitions.layout.narrow)

    def forward_over(
        self, batch: Batch, piece: Piece, start: Floats, steps: Steps, out: Forward
    ) -> Pass:
        """See `Tiles.forward_over`."""
        moves, doubted = batch.transitions, np.zeros((1, 1))
        n_untrusted = self.forward_kernel(moves.layout)(moves.chain(), start, steps, out, doubted)
        return Pass(self, piece, steps, out, n_untrusted, doubted=bool(doubted.item()))

    def work(self, transitions: Transitions) -> Floats:
        """None is needed."""
        return NO_ROWS


def in_rows(transitions: Transitions) -> Tiles:
    """The plain engine for dense transitions, on which the others fall back."""
    return Registers() if transitions.layout.narrow else Tiles()
