"""Run a span's pieces on the engines that the plan chooses, and in logs where they fail.

Each function returns the scores of the span's sequences.
"""

import math
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines import in_logs, plan
from fasthmm.inference.engines.engine import Pass, Prediction, Smoothing, is_faint
from fasthmm.inference.engines.rows import in_rows
from fasthmm.inference.legs import Leg, run_in_legs
from fasthmm.inference.moves import MoveSums, StepSums
from fasthmm.inference.scratch import NO_VALUES
from fasthmm.inference.threads import stop_if_abandoned
from fasthmm.kernels.recursions.viterbi import OUTSIZED

#: Is shown a piece and a row of probabilities for each of its steps, (n, width).
Visitor: TypeAlias = Callable[[Piece, Floats], None]

# The pieces in a leg: enough to outweigh guessing its seam, and few enough to stay in the cache.
_FILTER_PIECES, _SMOOTH_PIECES = 8, 2


class Sink:
    """Takes what smoothing finds. This one adds nothing up, and only shows `visit` each piece."""

    moves: MoveSums | StepSums | None = None

    def __init__(self, visit: Visitor) -> None:
        self._visit = visit

    def room(self, piece: Piece, width: int) -> Floats:
        """Where a piece's posteriors (n, width) are to be put."""
        return piece.slot.take("posteriors", width)

    def add_posteriors(self, piece: Piece, posteriors: Floats) -> None:
        """Take a piece's weighted posteriors (n, width)."""
        self._visit(piece, posteriors)

    def least_steps(self) -> int:
        """The steps that it takes to outweigh a `blank` and its `merge`."""
        return 0

    def blank(self) -> Self:
        """A sink for the same purpose, whose sums are 0."""
        return self

    def merge(self, other: Self) -> None:
        """Add the sums of `other`."""


class InPlace(Sink):
    """Has the engines put the posteriors straight into `out` (n, width)."""

    def __init__(self, out: Floats) -> None:
        super().__init__(lambda piece, posteriors: None)
        self._out = out

    def room(self, piece: Piece, width: int) -> Floats:
        """See `Sink.room`."""
        return self._out[piece.lo : piece.hi]


def exactly(
    operation: str, batch: Batch, piece: Piece, start: Prediction, place: Any
) -> list[Pass]:
    """Run an engine's `operation`, and again in logs for each sequence that it cannot vouch for."""
    passes, (weights, are_logs), engine = [], start, plan(batch, piece)
    if not engine.in_logs and not (are_logs and is_faint(start)):
        run = getattr(engine, operation)
        passes.append(run(batch, piece, np.exp(weights) if are_logs else weights, place))
        if not passes[0].n_untrusted:
            return passes
        piece = piece.only(np.isnan(piece.scores))
    with np.errstate(divide="ignore"):
        logs = weights if are_logs else np.log(weights)
    return [*passes, getattr(in_logs(batch), operation)(batch, piece, logs, place)]


def _advance(batch: Batch, piece: Piece, start: Prediction, slot: Any) -> tuple[Pass, Prediction]:
    done = exactly("forward", batch, piece, start, slot)[-1]
    return done, (done.out.carry, done.engine.in_logs)


def summed(pieces: list[Piece]) -> Floats:
    """Add up the scores of a span's pieces."""
    if len(pieces) == 1:
        return pieces[0].scores
    return np.array([exact_sum([piece.scores.item() for piece in pieces])])


def exact_sum(scores: list[float]) -> float:
    """Add up scores with one rounding. A sum beyond float64 is infinite."""
    try:
        return math.fsum(scores)
    except OverflowError:
        return sum(scores)


def _filter_leg(batch: Batch, leg: Leg, visit: Visitor | None) -> None:
    start = leg.start
    for piece in leg.pieces:
        if visit is None:
            done = exactly("forward", batch, piece, start, None)[-1]
        else:
            *others, done = exactly("forward", batch, piece, start, piece.slot)
            rows = done.engine.rows(batch, done)
            if done.engine.in_logs:
                redone, states = done.piece.covered(), slice(batch.transitions.n_states)
                rows = others[0].out.lattice if others else rows
                with np.errstate(under="ignore"):
                    rows[redone, states] = np.exp(done.out.lattice[redone, states])
            visit(piece, rows)
        if piece.scores[0] == -np.inf:
            return
        stop_if_abandoned()
        start = done.out.carry, done.engine.in_logs
    leg.carry = start


def filter_span(batch: Batch, span: range, visit: Visitor | None = None) -> Floats:
    """Show `visit` the filter, in proportion, up to where a sequence becomes impossible.

    A piece may be shown twice, or on another thread. The last showing is the right one.
    """
    pieces, start = batch.pieces(span), (batch.transitions.start, False)
    if len(pieces) == 1 and visit is None:
        exactly("forward", batch, pieces[0], start, None)
        return pieces[0].scores

    def run(legs: list[Leg]) -> None:
        batch.run(lambda leg: _filter_leg(batch, leg, visit), legs, id, batch.steps_in(span))

    leg_steps = batch.long_steps * (_SMOOTH_PIECES if visit else _FILTER_PIECES)
    if not run_in_legs(batch, pieces, leg_steps, run):
        _filter_leg(batch, Leg(pieces, start, NO_VALUES), visit)
    return summed(pieces)


def _smooth_leg(batch: Batch, leg: Leg, sink: Sink, weights: Floats) -> Sink:
    later = leg.later
    for done in batch.there_and_back(leg.pieces, leg.start, _advance):
        if done.piece.scores[0] == -np.inf:
            break
        leg.carry = leg.carry or (done.out.carry, done.engine.in_logs)
        posteriors = sink.room(done.piece, batch.transitions.width)
        done.engine.backward(batch, done, later, Smoothing(posteriors, weights, sink.moves))
        later = leg.first_posterior = posteriors[0].copy()
        sink.add_posteriors(done.piece, posteriors)
    return sink


def smooth_span(batch: Batch, span: range, sink: Sink, weights: Floats = NO_VALUES) -> Floats:
    """Give `sink` each piece's weighted posteriors and moves, as `filter_span` shows its rows.

    `weights` is empty or has a factor for each sequence of the batch. A sequence that is impossible
    or weighs nothing adds nothing to the sums, and what is shown of it means nothing.
    """
    pieces, start = batch.pieces(span), (batch.transitions.start, False)
    weights, width = weights[span.start : span.stop], batch.transitions.width
    if len(pieces) == 1:
        goal = Smoothing(sink.room(pieces[0], width), weights, sink.moves)
        exactly("smooth", batch, pieces[0], start, goal)
        sink.add_posteriors(pieces[0], goal.posteriors)
        return pieces[0].scores
    if not weights.all():
        return filter_span(batch, span)
    on_trial: list[Sink] = []

    def run(legs: list[Leg]) -> None:
        batch.run(
            lambda leg: _smooth_leg(batch, leg, sink.blank(), weights),
            legs,
            lambda part: on_trial[0].merge(part) if on_trial else on_trial.append(part),
            batch.steps_in(span),
        )

    leg_steps = max(batch.long_steps * _SMOOTH_PIECES, sink.least_steps())
    if run_in_legs(batch, pieces, leg_steps, run, weights):
        sink.merge(on_trial[0])
    else:
        _smooth_leg(batch, Leg(pieces, start, NO_VALUES), sink, weights)
    return summed(pieces)


def decode_span(batch: Batch, span: range, path: Ints) -> Floats:
    """Fill the span's part of `path` (n,) with Viterbi's; again in logs if outsized."""
    pieces = batch.pieces(span)
    # Large terms of both signs could cancel, and leave no trace in the scores.
    ceiling = batch.evidence.ceiling + batch.transitions.ceiling
    if ceiling * (pieces[-1].hi - pieces[0].lo) <= OUTSIZED:
        engine = in_rows(batch.transitions) if batch.lowest_ties else plan(batch, pieces[0])
        engine.decode(batch, pieces, path)
        scores = summed(pieces)
        lowest = scores.item(scores.argmin() if len(scores) > 1 else 0)
        if lowest >= -OUTSIZED or not (scores[scores > -np.inf] < -OUTSIZED).any():
            return scores
    in_logs(batch).decode(batch, pieces, path)
    return summed(pieces)
