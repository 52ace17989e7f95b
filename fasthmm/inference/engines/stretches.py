"""Few long sequences: each is cut into stretches, which run side by side as a batch would."""

import math
from dataclasses import dataclass

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.drafts import decode_long
from fasthmm.inference.engines.engine import Pass, Smoothing, message, outputs, scaled_steps
from fasthmm.inference.engines.rows import Registers, Tiles, in_rows
from fasthmm.inference.moves import MoveSums
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, Slot, scratch
from fasthmm.inference.transitions import Dynamics, Transitions
from fasthmm.kernels.recursions.layout import LANE_WIDTH, WIDE
from fasthmm.kernels.recursions.records import Backward, Forward, Steps
from fasthmm.kernels.recursions.underflow import FAINT, LIFTED
from fasthmm.kernels.stretches.backward import backward_in_stretches
from fasthmm.kernels.stretches.forward import forward_in_stretches, lattice_as_rows
from fasthmm.kernels.stretches.seams import rows_agree, time_to_forget

#: Sequences that are shorter than this on average are not worth cutting.
LONG = 1024
_TILES = Tiles()
# The rows of a wide product: as many as have margins of this share at most, within these limits.
_MARGIN_SHARE, _FEWEST_ROWS, _MOST_ROWS = 6, 4, 24
_FIRST_TRIAL = 16
# Up to this width the matrix stays in the first-level cache, and one row is as fast as many.
_CACHED_WIDTH = 64


def even_guess(transitions: Dynamics) -> Floats:
    """The same weight for every state, (width,)."""
    return (np.arange(transitions.width) < transitions.n_states) / transitions.n_states


def steps_to_forget(transitions: Transitions, table: Floats, rows: Ints, limit: int) -> int:
    """The most of these steps that a guess seems to last, or anything over `limit`."""
    kernel = time_to_forget(transitions.layout)
    return kernel(transitions.chain(), table, rows, limit, _TILES.work(transitions))


def posteriors_agree(transitions: Dynamics, first: Floats, second: Floats) -> bool:
    """`rows_agree` for weighted posteriors (m, width), whose digits are lost near underflow."""
    sizes = np.abs([first, second])
    with np.errstate(under="ignore", invalid="ignore"):
        sizes /= sizes.sum(axis=2, keepdims=True)
    floored = np.maximum(sizes, FAINT)
    # Only an impossible move lets far data rule a state out. Without one, a lone 0 is underflow.
    if 0.0 < transitions.fade_level < LIFTED:
        floored[sizes == 0] = 0.0
    return rows_agree(*floored)


def _backward_margin(forward_margin: int) -> int:
    """A chain forgets about as fast in both directions, but a margin that fails costs a turn."""
    return 2 * forward_margin + 8


class LaneStretches(Registers):
    """Few states: a stretch in each lane. `Registers` takes a piece that does not forget."""

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """See `Engine.suits`."""
        long = piece.hi - piece.lo >= LONG * len(piece.order)
        return long and batch.transitions.width <= LANE_WIDTH

    def forward(self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None) -> Pass:
        """See `Engine.forward`."""
        moves, steps = batch.transitions, scaled_steps(batch, piece, slot)
        out = outputs(moves, piece, slot)
        slowest = forward_in_stretches(moves.width)(moves.by_columns(), start, steps, out)
        if slowest < 0:
            return in_rows(moves).forward_over(batch, piece, start, steps, out)
        return Pass(self, piece, steps, out, margin=_backward_margin(slowest))

    def decode(self, batch: Batch, pieces: list[Piece], path: Ints) -> None:
        """See `Engine.decode`."""
        decode_long(batch, pieces, path)

    def rows(self, batch: Batch, done: Pass) -> Floats:
        """See `Engine.rows`."""
        moves, lattice = batch.transitions, done.out.lattice
        rows = scratch("posteriors", *lattice.shape)
        lattice_as_rows(moves.width)(lattice, moves.n_states, done.piece.bounds, rows)
        return rows

    def backward(self, batch: Batch, done: Pass, later: Floats, goal: Smoothing) -> None:
        """See `Engine.backward`."""
        moves = batch.transitions
        products = NO_ROWS if goal.moves is None else goal.moves.products
        out = Backward(goal.weights, message(done.out.carry, later), goal.posteriors, products)
        kernel = backward_in_stretches(moves.width)
        kernel(moves.by_columns(), done.steps, done.out, out, done.margin)


@dataclass(slots=True, kw_only=True)
class _WidePass(Pass):
    #: (m + 1,). Where the m stretches begin, and then the tail of steps that are left over.
    cuts: Ints
    #: (m, width). The prediction after each stretch.
    carries: Floats


def _parts(steps: Steps, firsts: Ints, length: int) -> Steps:
    """The `length` steps from each of `firsts` (m,), as the even sequences of 2m - 1."""
    bounds = np.add.outer(firsts, (0, length)).ravel()
    return steps._replace(order=np.arange(0, len(bounds), 2), bounds=bounds)


class TileStretches(Tiles):
    """Many states: a stretch in each row of the product. `Tiles` takes what does not forget."""

    def suits(self, batch: Batch, piece: Piece) -> bool:
        """See `Engine.suits`."""
        alone = len(piece.bounds) == 2 and piece.hi - piece.lo >= LONG // 2
        return alone and batch.transitions.layout == WIDE

    def forward(self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None) -> Pass:
        """See `Engine.forward`."""
        steps, out = scaled_steps(batch, piece, slot), outputs(batch.transitions, piece, slot)
        done = self._in_stretches(batch.transitions, piece, start, steps, out)
        return done or _TILES.forward_over(batch, piece, start, steps, out)

    def decode(self, batch: Batch, pieces: list[Piece], path: Ints) -> None:
        """See `Engine.decode`."""
        decode_long(batch, pieces, path)

    def _margin(self, moves: Transitions, steps: Steps) -> int:
        """Twice the steps that a guess seems to last, or 0 if those are too many."""
        most, trial = len(steps.rows) // (2 * _MARGIN_SHARE * _FEWEST_ROWS), _FIRST_TRIAL
        while True:
            taken = steps_to_forget(moves, steps.table, steps.rows[: trial + 1], trial)
            if taken <= trial:
                return 2 * taken
            if trial >= most:
                return 0
            trial = min(4 * trial, most)

    def _in_stretches(
        self, moves: Transitions, piece: Piece, start: Floats, steps: Steps, out: Forward
    ) -> Pass | None:
        # The backward kernel uses up a lifted lattice, and so could not run twice.
        if moves.width <= _CACHED_WIDTH or (moves.fade_level == LIFTED and len(out.lattice)):
            return None
        if not (margin := self._margin(moves, steps)):
            return None
        n_steps, kernel = len(steps.rows), self.forward_kernel(moves.layout)
        n_rows = min(max(n_steps // (_MARGIN_SHARE * margin), _FEWEST_ROWS), _MOST_ROWS) // 4 * 4
        length = (n_steps - 1) // n_rows
        cuts, scores = np.arange(n_rows + 1) * length, np.zeros(2 * n_rows)
        margin = min(margin, length)

        def run(starts: Floats, firsts: Ints, length: int, out: Forward, carries: Floats) -> bool:
            parts, out = _parts(steps, firsts, length), out._replace(carry=carries.ravel())
            return not kernel(moves.chain(), starts.ravel(), parts, out, self.work(moves))

        starts, carries = np.empty((2, n_rows, moves.width))
        starts[0], nothing = start, Forward(NO_ROWS, NO_VALUES, scores, NO_VALUES)
        if not run(even_guess(moves), cuts[1:-1] - margin, margin, nothing, starts[1:]):
            return None
        # If the margin was too short, a whole stretch is the next.
        for _ in range(2):
            if not run(starts, cuts[:-1], length, out._replace(scores=scores), carries):
                return None
            if rows_agree(carries[:-1], starts[1:]):
                break
            starts[1:] = carries[:-1]
        else:
            return None
        if not run(carries[-1], cuts[-1:], n_steps - cuts.item(-1), out, out.carry):
            return None
        sizes = np.log(carries[:-1].sum(axis=1) / starts[1:].sum(axis=1))
        out.scores[0] = math.fsum([out.scores.item(), *scores.tolist(), *sizes.tolist()])
        return _WidePass(self, piece, steps, out, 0, margin, cuts=cuts, carries=carries)

    def _backward(self, batch: Batch, done: Pass, out: Backward, moves: MoveSums | None) -> None:
        assert isinstance(done, _WidePass)
        transitions, cuts, posteriors = batch.transitions, done.cuts, out.posteriors
        chain, kernel = transitions.chain(transpose=True), self.backward_kernel(transitions.layout)

        def run(firsts: Ints, length: int, messages: Floats) -> None:
            goal = Backward(NO_VALUES, messages.ravel(), posteriors, out.onward)
            kernel(
                chain, _parts(done.steps, firsts, length), done.out, goal, self.work(transitions)
            )

        run(cuts[-1:], len(posteriors) - cuts.item(-1), message(done.out.carry, out.later))
        run(cuts[1:-1], done.margin, NO_VALUES)
        # Each turn makes one more stretch exact.
        for _ in done.carries:
            guesses = posteriors[cuts[1:]]
            run(cuts[:-1], cuts.item(1), message(done.carries, guesses))
            if posteriors_agree(transitions, posteriors[cuts[1:]], guesses):
                break
        for weight in out.weights:
            with np.errstate(under="ignore"):
                posteriors *= weight
                out.onward[:, : transitions.width] *= weight
