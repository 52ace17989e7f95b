"""Scores, lattices, posteriors and paths of a whole batch. An impossible sequence scores -inf."""

import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.errors import ImpossibleSequenceError
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.driver import InPlace, Sink, decode_span, filter_span, smooth_span, summed
from fasthmm.inference.engines import in_logs
from fasthmm.inference.evidence import Labelled
from fasthmm.inference.scratch import scratch
from fasthmm.inference.threads import stop_if_abandoned
from fasthmm.kernels.recursions.counts import normalise_rows


def log_likelihoods(batch: Batch) -> Floats:
    """The log-likelihoods (n_sequences,), in memory that does not grow with the lengths."""
    return batch.scores(filter_span)


def fill_filter(batch: Batch, out: Floats) -> Floats:
    """Fill `out` (n, K) with P(state now | observations so far), and return the log-likelihoods."""

    def normalise(piece: Piece, lattice: Floats) -> None:
        rows = scratch("filter", len(lattice), out.shape[1])
        normalise_rows(lattice, rows)
        with np.errstate(under="ignore"):
            out[piece.lo : piece.hi] = rows

    return batch.scores(filter_span, normalise)


def last_filter(batch: Batch) -> Floats:
    """P(last state | the sequence), (n_sequences, K). An impossible sequence raises."""
    out = np.ones((batch.n_sequences, batch.transitions.n_states))
    ends = np.where(np.diff(batch.bounds) > 0, batch.bounds[1:] - 1, -1)

    def keep(piece: Piece, lattice: Floats) -> None:
        rows = ends[piece.sequences] - piece.lo
        here = (rows >= 0) & (rows < piece.hi - piece.lo)
        out[piece.sequences][here] = np.abs(lattice[rows[here], : out.shape[1]])

    refuse_impossible(batch, batch.scores(filter_span, keep))
    return np.asarray(out / out.sum(axis=1, keepdims=True))


def fill_posteriors(batch: Batch, out: Floats) -> Floats:
    """Fill `out` (n, K) for the possible sequences, and return the log-likelihoods."""
    moves = batch.transitions
    # The other engines write rows far apart at once, which is slow in memory that is not cached.
    if moves.stepwise and moves.n_states == moves.width and out.dtype == float and out.flags.carray:
        return batch.scores(smooth_span, InPlace(np.asarray(out)))

    def copy(piece: Piece, posteriors: Floats) -> None:
        out[piece.lo : piece.hi] = posteriors[:, : out.shape[1]]

    return batch.scores(
        smooth_span, Sink(copy if out.itemsize == 8 else np.errstate(under="ignore")(copy))
    )


def log_lattice(batch: Batch, reverse: bool, first: Floats | None = None) -> Floats:
    """Log alpha or, with `reverse`, log beta: (n, K). `first` (width,) replaces `log_start`."""
    engine, first = in_logs(batch), batch.transitions.log_start(reverse) if first is None else first
    out = np.empty((batch.evidence.n_steps, batch.transitions.n_states))

    def fill(span: range) -> None:
        start, offset = first, 0.0
        pieces = batch.pieces(span)[:: -1 if reverse else 1]
        for piece in pieces:
            stop_if_abandoned()
            piece.goes_on = piece is not pieces[-1]
            lattice, offsets, scores, start = engine.forward(
                batch, piece, start, piece.slot, reverse
            ).out
            offsets = (offsets + offset)[:, np.newaxis]
            np.add(lattice[:, : out.shape[1]], offsets, out=out[piece.lo : piece.hi])
            offset += scores.item(0)

    batch.run(fill)
    return out


def viterbi_paths(batch: Batch) -> tuple[Floats, Ints]:
    """The best paths' log-probabilities (n_sequences,) and states (n,), void if impossible."""
    path = np.empty(batch.evidence.n_steps, np.int64)
    if len(path) > batch.piece_steps:
        batch.evidence.prepare_logs(batch.run)
    return batch.scores(decode_span, path), path


def moves_along(batch: Batch, piece: Piece, path: Array) -> tuple[Ints, Ints]:
    """The states of `path` (n,) in a piece, and the state before each; -1 where there is none."""
    states = path[piece.lo : piece.hi].astype(np.int64)
    before = np.roll(states, 1)
    before[piece.bounds[piece.order]] = -1
    if piece.lo > batch.bounds[piece.first]:
        before[0] = path[piece.lo - 1]
    return states, before


def score_along(batch: Batch, span: range, path: Array) -> Floats:
    """The joint log-probability of `path` (n,) and the data, for each sequence of a span."""
    pieces = batch.pieces(span)
    for piece in pieces:
        stop_if_abandoned()
        states, before = moves_along(batch, piece, path)
        moves = batch.transitions.logs_along(piece.lo, np.maximum(before, 0), states)
        table, rows = batch.evidence.logs(piece.lo, piece.hi)
        filled = np.sort(piece.order)
        terms = np.where(before < 0, batch.transitions.log_start()[states], moves)
        with np.errstate(over="ignore"):
            piece.scores[filled] = np.add.reduceat(
                terms + table[rows, states], piece.bounds[filled]
            )
    return summed(pieces)


def posterior_paths(batch: Batch) -> tuple[Floats, Floats, Ints]:
    """The log-likelihoods, and the scores and states of the paths of likeliest states."""
    path = np.zeros(batch.evidence.n_steps, np.int64)

    def choose(piece: Piece, posteriors: Floats) -> None:
        posteriors.argmax(axis=1, out=path[piece.lo : piece.hi])

    return batch.scores(smooth_span, Sink(choose)), batch.scores(score_along, path), path


def impossibility(batch: Batch, sequence: int) -> ValueError:
    """Make the error that says why a sequence scores -inf: at which step, or by overflow."""
    start, origin = batch.transitions.log_start(), batch.bounds.item(sequence)
    for piece in batch.pieces(range(sequence, sequence + 1)):
        lattice, _, _, start = in_logs(batch).forward(batch, piece, start, piece.slot).out
        stuck = lattice[:, : batch.transitions.n_states].max(axis=1) == -np.inf
        if stuck.any():
            step, detail = piece.lo + int(stuck.argmax()), ""
            if isinstance(batch.evidence, Labelled):
                label, given = batch.evidence.labels[step], ", given the labels before it"
                detail = f", which is labelled {label}" if label >= 0 else given
            return ImpossibleSequenceError(sequence, step - origin, detail)
    return ValueError(
        f"the log-likelihood of sequence {sequence} overflows float64; look for a stand-in for "
        "missing values in the data, or rescale it"
    )


def refuse_impossible(batch: Batch, scores: Floats) -> None:
    """Raise for the first of the `scores` (n_sequences,) that is -inf."""
    if len(scores) and scores.item(scores.argmin() if len(scores) > 1 else 0) == -math.inf:
        raise impossibility(batch, int(scores.argmin()))
