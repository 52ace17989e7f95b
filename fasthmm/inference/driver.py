"""Run a span's pieces on the engines that the plan chooses, and in logs where they fail.

Each function returns the scores of the span's sequences.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines import LOGS, plan
from fasthmm.inference.engines.engine import Pass, Smoothing
from fasthmm.inference.moves import MoveSums
from fasthmm.inference.scratch import NO_VALUES
from fasthmm.inference.threads import stop_if_abandoned
from fasthmm.kernels.recursions.underflow import FAINT
from fasthmm.kernels.recursions.viterbi import OUTSIZED

#: Is shown a piece and a row of probabilities for each of its steps, (n, width).
Visitor: TypeAlias = Callable[[Piece, Floats], None]
#: Each state's weight before a step is seen, (width,), and whether it is a logarithm.
Prediction: TypeAlias = tuple[Floats, bool]

_LOG_FAINT = math.log(FAINT)


def exactly(
    operation: str, batch: Batch, piece: Piece, start: Prediction, place: Any
) -> list[Pass]:
    """Run an engine's `operation`, and again in logs for each sequence that it cannot vouch for."""
    passes, (weights, in_logs), engine = [], start, plan(batch, piece)
    faint = in_logs and ((weights < _LOG_FAINT) & (weights > -np.inf)).any()
    if not faint and engine is not LOGS:
        run = getattr(engine, operation)
        passes.append(run(batch, piece, np.exp(weights) if in_logs else weights, place))
        if not passes[0].n_untrusted:
            return passes
        piece = piece.only(np.isnan(piece.scores))
    with np.errstate(divide="ignore"):
        logs = weights if in_logs else np.log(weights)
    return [*passes, getattr(LOGS, operation)(batch, piece, logs, place)]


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


def filter_span(batch: Batch, span: range, visit: Visitor | None = None) -> Floats:
    """Show `visit` the filter, in proportion, up to where a sequence becomes impossible."""
    pieces, start = batch.pieces(span), (batch.transitions.start, False)
    for piece in pieces:
        if visit is None:
            done = exactly("forward", batch, piece, start, None)[-1]
        else:
            *others, done = exactly("forward", batch, piece, start, piece.slot)
            rows = done.out.lattice
            if done.engine.in_logs:
                redone, states = done.piece.covered(), slice(batch.transitions.n_states)
                rows = others[0].out.lattice if others else rows
                with np.errstate(under="ignore"):
                    rows[redone, states] = np.exp(done.out.lattice[redone, states])
            visit(piece, rows)
        if not piece.goes_on or piece.scores[0] == -np.inf:
            break
        stop_if_abandoned()
        start = done.out.carry, done.engine.in_logs
    return summed(pieces)


def smooth_span(
    batch: Batch,
    span: range,
    visit: Visitor,
    weights: Floats = NO_VALUES,
    moves: MoveSums | None = None,
) -> Floats:
    """Show `visit` each piece's weighted posteriors, last piece first, and add to `moves`.

    `weights` is empty or has a factor for each sequence of the batch. The posteriors of a sequence
    that is impossible or weighs nothing are 0, or are not shown at all.
    """
    pieces, start = batch.pieces(span), (batch.transitions.start, False)
    weights, width = weights[span.start : span.stop], batch.transitions.width
    if len(pieces) == 1:
        goal = Smoothing(pieces[0].slot.take("posteriors", width), weights, moves)
        exactly("smooth", batch, pieces[0], start, goal)
        visit(pieces[0], goal.posteriors)
        return pieces[0].scores
    if not weights.all():
        return filter_span(batch, span)
    later = NO_VALUES
    for done in batch.there_and_back(pieces, start, _advance):
        if done.piece.scores[0] == -np.inf:
            break
        goal = Smoothing(done.piece.slot.take("posteriors", width), weights, moves)
        done.engine.backward(batch, done, later, goal)
        later = goal.posteriors[0].copy()
        visit(done.piece, goal.posteriors)
    return summed(pieces)


def decode_span(batch: Batch, span: range, path: Ints) -> Floats:
    """Fill the span's part of `path` (n,) with Viterbi's; again by `LOGS` if outsized."""
    pieces = batch.pieces(span)
    # Large terms of both signs could cancel, and leave no trace in the scores.
    if batch.evidence.ceiling * (pieces[-1].hi - pieces[0].lo) <= OUTSIZED:
        plan(batch, pieces[0]).decode(batch, pieces, path)
        scores = summed(pieces)
        lowest = scores.item(scores.argmin() if len(scores) > 1 else 0)
        if lowest >= -OUTSIZED or not (scores[scores > -np.inf] < -OUTSIZED).any():
            return scores
    LOGS.decode(batch, pieces, path)
    return summed(pieces)
