"""The backward pass: posteriors and expected moves, a piece at a time."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.filtering import (
    Filtered,
    Prediction,
    filter_piece,
    lane_arguments,
    pass_in_logs,
    summed,
    work_rows,
)
from fasthmm.inference.moves import MoveSums
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, Slot, scratch
from fasthmm.kernels.recursions.backward import backward_in_groups, backward_in_registers
from fasthmm.kernels.recursions.lane_scaled import LATTICES, smooth_in_lanes
from fasthmm.kernels.recursions.lanes import LANES
from fasthmm.kernels.recursions.layout import WORK_ROWS
from fasthmm.kernels.recursions.log_smooth import log_smooth

#: Is shown a piece and its weighted posteriors (n, width), which are 0 for an impossible sequence.
Visitor: TypeAlias = Callable[[Piece, Floats], None]


class _BackwardPass:
    """The backward pass over one piece. `weights` is empty or has a factor for each sequence."""

    def __init__(self, batch: Batch, piece: Piece, weights: Floats, moves: MoveSums | None) -> None:
        self._batch = batch
        self._transitions = batch.transitions
        self._piece = piece
        self._weights = weights
        self._moves = moves
        self.posteriors = piece.slot.take("posteriors", batch.transitions.width)

    def _onward(self) -> Floats:
        if self._moves is None:
            return NO_ROWS
        return self._piece.slot.take("onward", self._transitions.stride)

    def after(self, filtered: Filtered, later: Floats) -> None:
        """Finish a filtered piece; `later` is the weighted posterior after it, if it goes on."""
        onward = self._onward()
        if len(filtered.trusted):
            self._scaled(filtered, later, onward)
        if len(filtered.redone):
            self._in_logs(filtered.redone, filtered.scores, filtered.lattice, later, onward)
        if self._moves is not None:
            self._moves.add_lattices(filtered.lattice, onward)

    def in_lanes(self, longest: int) -> Floats:
        """Run both passes with a sequence in each lane, and return the scores."""
        transitions, piece = self._transitions, self._piece
        scores = np.zeros(len(piece.bounds) - 1)
        n_untrusted = smooth_in_lanes(transitions.width)(
            *lane_arguments(self._batch, piece),
            self._weights,
            scores,
            self.posteriors,
            NO_ROWS if self._moves is None else self._moves.products,
            scratch("lanes", LATTICES * longest * transitions.width, LANES),
        )
        if n_untrusted:
            redone = np.flatnonzero(np.isnan(scores))
            lattice, onward = piece.slot.take("lattice", transitions.stride), self._onward()
            lattice[:] = onward[:] = 0.0
            pass_in_logs(self._batch, piece, redone, transitions.log_start(), lattice, scores)
            self._in_logs(redone, scores, lattice, NO_VALUES, onward)
            if self._moves is not None:
                self._moves.add_lattices(lattice, onward)
        return scores

    def _scaled(self, filtered: Filtered, later: Floats, onward: Floats) -> None:
        transitions, message = self._transitions, NO_VALUES
        if self._piece.goes_on:
            predicted = filtered.carry.values
            with np.errstate(under="ignore"):
                message = later / later.sum() / np.where(predicted > 0, predicted, np.inf)
        backward = backward_in_registers if transitions.layout.narrow else backward_in_groups
        backward(transitions.layout)(
            transitions.matrix(transpose=True),
            transitions.n_states,
            filtered.table,
            filtered.rows,
            filtered.trusted,
            self._piece.bounds,
            self._weights,
            filtered.lattice,
            filtered.scales,
            message,
            self.posteriors,
            onward,
            work_rows(transitions),
        )

    def _in_logs(
        self, order: Ints, scores: Floats, lattice: Floats, later: Floats, onward: Floats
    ) -> None:
        transitions = self._transitions
        counted = self._moves is not None and transitions.fade_level > 0
        log_smooth(transitions.layout)(
            (transitions.matrix(), transitions.matrix(transpose=True), transitions.guard_columns()),
            transitions.n_states,
            order,
            self._piece.bounds,
            self._weights,
            scores,
            lattice,
            later,
            self.posteriors,
            onward,
            self._moves.direct() if self._moves and counted else NO_VALUES,
            scratch("work", WORK_ROWS, transitions.width),
        )


def smooth_span(
    batch: Batch,
    span: range,
    visit: Visitor,
    weights: Floats = NO_VALUES,
    moves: MoveSums | None = None,
) -> Floats | float:
    """Show `visit` each piece of a span, last first, and return the span's log-likelihoods.

    `weights` is empty or has a factor for each sequence of the batch. A sequence alone in its span
    is not visited if it is impossible or its weight is 0.
    """

    def advance(piece: Piece, start: Prediction, slot: Slot) -> tuple[Filtered, Prediction]:
        filtered = filter_piece(batch, piece, start, slot)
        return filtered, filtered.carry

    pieces, weights = batch.pieces(span), weights[span.start : span.stop]
    if longest := batch.lane_steps(pieces[0]):
        backward = _BackwardPass(batch, pieces[0], weights, moves)
        scores = backward.in_lanes(longest)
        visit(pieces[0], backward.posteriors)
        return scores
    weightless = len(weights) == 1 and not weights[0]
    start, later, parts = Prediction(batch.transitions.start, False), NO_VALUES, []
    for filtered in batch.there_and_back(pieces, start, advance):
        if len(span) == 1 and filtered.scores[0] == -np.inf:
            return -np.inf
        parts.append(filtered.scores)
        if not weightless:
            backward = _BackwardPass(batch, filtered.piece, weights, moves)
            backward.after(filtered, later)
            later = backward.posteriors[0].copy() if len(pieces) > 1 else later
            visit(filtered.piece, backward.posteriors)
    return summed(parts)


def visit_posteriors(batch: Batch, visit: Visitor) -> Floats:
    """Show `visit` every piece, from any thread, and return the log-likelihoods (n_sequences,)."""
    scores = np.zeros(batch.n_sequences)

    def smooth(span: range) -> None:
        scores[span.start : span.stop] = smooth_span(batch, span, visit)

    batch.run(smooth)
    return scores


def _copy(posteriors: Floats, out: Floats) -> None:
    if out.itemsize == posteriors.itemsize:
        out[:] = posteriors[:, : out.shape[1]]
        return
    with np.errstate(under="ignore"):
        out[:] = posteriors[:, : out.shape[1]]


def fill_posteriors(batch: Batch, out: Floats) -> Floats:
    """Fill `out` (n, K) for the possible sequences, and return the log-likelihoods."""
    piece = batch.only_piece
    if piece is None:
        return visit_posteriors(batch, lambda part, values: _copy(values, out[part.lo : part.hi]))
    filtered = filter_piece(batch, piece, Prediction(batch.transitions.start, False), piece.slot)
    backward = _BackwardPass(batch, piece, NO_VALUES, None)
    backward.after(filtered, NO_VALUES)
    _copy(backward.posteriors, out)
    return filtered.scores
