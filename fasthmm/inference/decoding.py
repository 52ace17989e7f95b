"""One path for each sequence: the likeliest, or that of the likeliest states."""

from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.filtering import summed, work_rows
from fasthmm.inference.scratch import NO_VALUES, Slot, scratch
from fasthmm.inference.smoothing import visit_posteriors
from fasthmm.inference.threads import stop_if_abandoned
from fasthmm.kernels.recursions.backtrace import backtrace_by_table, backtrace_in_groups
from fasthmm.kernels.recursions.lane_viterbi import viterbi_in_lanes
from fasthmm.kernels.recursions.lanes import LANES
from fasthmm.kernels.recursions.viterbi import (
    OUTSIZED,
    viterbi_in_groups,
    viterbi_in_registers,
    viterbi_with_rebasing,
)

_Deltas = tuple[Piece, Floats]


def fill_deltas(
    batch: Batch, piece: Piece, start: Floats, lattice: Floats, dropped: Floats | None = None
) -> Floats:
    """Run Viterbi's forward pass over a piece from `start` (width,), and return its carry.

    With `dropped`, outsized deltas are rebased, and each sequence's loss is added to it.
    """
    transitions = batch.transitions
    carry = np.empty(transitions.width) if piece.goes_on else NO_VALUES
    plain = viterbi_in_registers if transitions.layout.narrow else viterbi_in_groups
    (plain if dropped is None else viterbi_with_rebasing)(transitions.layout)(
        transitions.matrix(logs=True),
        transitions.n_states,
        start,
        *batch.evidence.logs(piece.lo, piece.hi),
        piece.order,
        piece.bounds,
        lattice,
        carry,
        work_rows(transitions) if dropped is None else dropped,
    )
    return carry


def viterbi_paths(batch: Batch) -> tuple[Floats, Ints]:
    """The best paths' log-probabilities (n_sequences,) and states (n,).

    The states of an impossible sequence, whose log-probability is -inf, mean nothing.
    """
    transitions = batch.transitions
    scores, path = np.zeros(batch.n_sequences), np.empty(batch.evidence.n_steps, np.int64)
    log_start, columns = transitions.log_start(), transitions.plain_columns(logs=True)

    def advance(piece: Piece, start: Floats, slot: Slot) -> tuple[_Deltas, Floats]:
        lattice = slot.take("lattice", transitions.stride)
        return (piece, lattice), fill_deltas(batch, piece, start, lattice)

    def trace(piece: Piece, lattice: Floats, following: int) -> None:
        (backtrace_by_table if transitions.width <= 4 else backtrace_in_groups)(transitions.layout)(
            columns,
            transitions.n_states,
            piece.order,
            piece.bounds,
            lattice,
            following,
            path[piece.lo : piece.hi],
            scores[piece.first :],
        )

    def decode(span: range) -> None:
        pieces, following = batch.pieces(span), -1
        if longest := batch.lane_steps(piece := pieces[0]):
            viterbi_in_lanes(transitions.width)(
                columns,
                transitions.n_states,
                log_start,
                *batch.evidence.logs(piece.lo, piece.hi),
                piece.order,
                piece.bounds,
                path[piece.lo : piece.hi],
                scores[piece.first :],
                scratch("lanes", longest * transitions.width, LANES),
            )
            return
        for piece, lattice in batch.there_and_back(pieces, log_start, advance):
            trace(piece, lattice, following)
            following = path.item(piece.lo)

    def decode_with_rebasing(span: range) -> None:
        def rebased(piece: Piece, start: Floats, slot: Slot) -> tuple[Any, Floats]:
            lattice, dropped = slot.take("lattice", transitions.stride), np.zeros(len(span))
            return (piece, lattice, dropped), fill_deltas(batch, piece, start, lattice, dropped)

        following = -1
        for piece, lattice, dropped in batch.there_and_back(batch.pieces(span), log_start, rebased):
            trace(piece, lattice, following)
            following = path.item(piece.lo)
            with np.errstate(over="ignore"):
                scores[span.start : span.stop] += dropped

    # Large terms of both signs could cancel, and leave no trace in the scores.
    ceiling = batch.evidence.ceiling
    if ceiling * len(path) > OUTSIZED and ceiling * int(np.diff(batch.bounds).max()) > OUTSIZED:
        batch.run(decode_with_rebasing)
        return scores, path
    if piece := batch.only_piece:
        trace(*advance(piece, log_start, piece.slot)[0], -1)
    else:
        batch.evidence.prepare_logs(batch.run)
        batch.run(decode)
    if len(scores) and scores.item(scores.argmin()) < -OUTSIZED:
        blurred = (scores < -OUTSIZED) & (scores > -np.inf)
        batch.run(
            decode_with_rebasing, [s for s in batch.spans() if blurred[s.start : s.stop].any()]
        )
    return scores, path


def moves_along(batch: Batch, piece: Piece, path: Array) -> tuple[Ints, Ints]:
    """The states of `path` (n,) in a piece, and the state before each; -1 where there is none."""
    states = path[piece.lo : piece.hi].astype(np.int64)
    before = np.roll(states, 1)
    before[piece.bounds[piece.order]] = -1
    if piece.lo > batch.bounds[piece.first]:
        before[0] = path[piece.lo - 1]
    return states, before


def score_along(batch: Batch, piece: Piece, path: Array) -> Floats:
    """A piece's share of the joint log-probability of `path` (n,), for each of its sequences."""
    states, before = moves_along(batch, piece, path)
    moves = batch.transitions.transmat[np.maximum(before, 0), states]
    table, rows = batch.evidence.logs(piece.lo, piece.hi)
    with np.errstate(divide="ignore"):
        terms = np.log(np.where(before < 0, batch.transitions.start[states], moves))
    scores = np.zeros(len(piece.bounds) - 1)
    filled = np.sort(piece.order)
    scores[filled] = np.add.reduceat(terms + table[rows, states], piece.bounds[filled])
    return scores


def posterior_paths(batch: Batch) -> tuple[Floats, Floats, Ints]:
    """The log-likelihoods, and the scores and states of the paths of likeliest states."""
    scores, path = np.zeros(batch.n_sequences), np.zeros(batch.evidence.n_steps, np.int64)

    def choose(piece: Piece, posteriors: Floats) -> None:
        posteriors.argmax(axis=1, out=path[piece.lo : piece.hi])

    def score(span: range) -> None:
        parts = []
        for piece in batch.pieces(span):
            stop_if_abandoned()
            parts.append(score_along(batch, piece, path))
        scores[span.start : span.stop] = summed(parts)

    likelihoods = visit_posteriors(batch, choose)
    batch.run(score)
    return likelihoods, scores, path
