"""The backward pass: posteriors, a piece at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.filtering import (
    Filtered,
    Prediction,
    filter_piece,
    fits_registers,
    summed,
    work_rows,
)
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, Slot
from fasthmm.kernels.recursions.backward import backward_in_groups, backward_in_registers
from fasthmm.kernels.recursions.log_smooth import log_smooth


class Smoothed(NamedTuple):
    """A piece after both passes. The arrays last until the next piece is smoothed.

    The expected moves are ``A * (lattice.T @ onward)`` plus `faint_counts`, which is empty or has
    an entry for each nonzero of A. An impossible sequence has zeros throughout.
    """

    piece: Piece
    posteriors: Floats
    lattice: Floats
    onward: Floats
    faint_counts: Floats


def _smooth_piece(
    batch: Batch, filtered: Filtered, later: Floats, weights: Floats, with_moves: bool
) -> Smoothed:
    """Run the backward pass; `later` is the weighted posterior after the piece, if it goes on."""
    transitions, piece = batch.transitions, filtered.piece
    posteriors = piece.slot.take("posteriors", transitions.width)
    onward = piece.slot.take("onward", transitions.stride) if with_moves else NO_ROWS
    faint_counts = NO_VALUES
    if len(filtered.trusted):
        message = NO_VALUES
        if piece.goes_on:
            predicted = filtered.carry.values
            with np.errstate(under="ignore"):
                message = later / later.sum() / np.where(predicted > 0, predicted, np.inf)
        alone = fits_registers(transitions, piece.order)
        (backward_in_registers if alone else backward_in_groups)(transitions.layout)(
            transitions.matrix(transpose=True),
            transitions.n_states,
            filtered.table,
            filtered.rows,
            filtered.trusted,
            piece.bounds,
            weights,
            filtered.lattice,
            filtered.scales,
            message,
            posteriors,
            onward,
            work_rows(transitions),
        )
    if len(filtered.redone):
        columns = transitions.guard_columns()
        faint_counts = np.zeros(len(columns[1])) if with_moves else NO_VALUES
        log_smooth(transitions.layout)(
            (transitions.matrix(), transitions.matrix(transpose=True), columns),
            transitions.n_states,
            filtered.redone,
            piece.bounds,
            weights,
            filtered.scores,
            filtered.lattice,
            later,
            posteriors,
            onward,
            faint_counts,
            work_rows(transitions),
        )
    return Smoothed(piece, posteriors, filtered.lattice, onward, faint_counts)


def smooth_span(
    batch: Batch,
    span: range,
    visit: Callable[[Smoothed], None],
    weights: Floats = NO_VALUES,
    with_moves: bool = False,
) -> Floats | float:
    """Show `visit` each piece of a span, last first, and return the span's log-likelihoods.

    `weights` is empty or has a factor for each sequence of the batch. A sequence alone in its span
    is not visited if it is impossible or its weight is 0.
    """

    def advance(piece: Piece, start: Prediction, slot: Slot) -> tuple[Filtered, Prediction]:
        filtered = filter_piece(batch, piece, start, slot)
        return filtered, filtered.carry

    own_weights = weights[span.start : span.stop]
    unweighted = len(own_weights) == 1 and not own_weights[0]
    start, later, parts = Prediction(batch.transitions.start, False), NO_VALUES, []
    for filtered in batch.there_and_back(batch.pieces(span), start, advance):
        if len(span) == 1 and filtered.scores[0] == -np.inf:
            return -np.inf
        parts.append(filtered.scores)
        if not unweighted:
            smoothed = _smooth_piece(batch, filtered, later, own_weights, with_moves)
            later = smoothed.posteriors[0].copy()
            visit(smoothed)
    return summed(parts)


def visit_posteriors(batch: Batch, visit: Callable[[Smoothed], None]) -> Floats:
    """Show `visit` every piece, from any thread, and return the log-likelihoods (n_sequences,)."""
    scores = np.zeros(batch.n_sequences)

    def smooth(span: range) -> None:
        scores[span.start : span.stop] = smooth_span(batch, span, visit)

    batch.run(smooth)
    return scores


def fill_posteriors(batch: Batch, out: Floats) -> Floats:
    """Fill `out` (n, K) for the possible sequences, and return the log-likelihoods."""

    def copy(smoothed: Smoothed) -> None:
        out[smoothed.piece.lo : smoothed.piece.hi] = smoothed.posteriors[:, : out.shape[1]]

    return visit_posteriors(batch, copy)
