"""The forward pass: scaled where that is exact, and in log space where it may not be."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.errors import ImpossibleSequenceError
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.evidence import Labelled
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, Slot, scratch
from fasthmm.inference.threads import stop_if_abandoned
from fasthmm.inference.transitions import Transitions
from fasthmm.kernels.recursions.forward import forward_in_groups, forward_in_registers
from fasthmm.kernels.recursions.lane_scaled import score_in_lanes
from fasthmm.kernels.recursions.layout import WORK_ROWS
from fasthmm.kernels.recursions.log_forward import log_forward
from fasthmm.kernels.recursions.underflow import FAINT

_NONE = np.empty(0, np.int64)
_LOG_FAINT = math.log(FAINT)


@dataclass(slots=True)
class Prediction:
    """Each state's weight before a step is seen, (width,), as it is or as its logarithm."""

    values: Floats
    in_logs: bool

    def logs(self) -> Floats:
        """The logarithms of the weights."""
        if self.in_logs:
            return self.values
        with np.errstate(divide="ignore"):
            return np.log(self.values)

    def scaled(self) -> Floats | None:
        """The weights, or None if one is too faint to leave log space."""
        if not self.in_logs:
            return self.values
        faint = (self.values < _LOG_FAINT) & (self.values > -np.inf)
        return None if faint.any() else np.exp(self.values)


class LogPass(NamedTuple):
    """What the forward kernel in log space fills; see `fasthmm.kernels.recursions.log_forward`."""

    offsets: Floats
    stuck: Ints
    carry: Floats


@dataclass(slots=True)
class Filtered:
    """A piece after the forward pass.

    The rows of `lattice` are scaled for the sequences in `trusted`, and logarithms for those in
    `redone`. `scores` has an entry for each of the piece's sequences.
    """

    piece: Piece
    table: Floats
    rows: Ints
    lattice: Floats
    scales: Floats
    trusted: Ints
    redone: Ints
    scores: Floats
    carry: Prediction


def lane_arguments(batch: Batch, piece: Piece) -> tuple[Any, ...]:
    """The (model, evidence, order, bounds) that the scaled kernels in lanes begin with."""
    moves = batch.transitions
    model = moves.plain_columns(logs=False), moves.n_states, moves.fade_level, moves.start
    evidence = batch.evidence.likelihoods(piece.lo, piece.hi, None)
    return model, evidence, piece.order, piece.bounds


def work_rows(transitions: Transitions) -> Floats:
    """The `work` argument of the scaled and Viterbi kernels. Narrow rows stay in registers."""
    return NO_ROWS if transitions.layout.narrow else scratch("work", WORK_ROWS, transitions.width)


def pass_in_logs(
    batch: Batch,
    piece: Piece,
    order: Ints,
    start: Floats,
    lattice: Floats,
    scores: Floats,
    reverse: bool = False,
) -> LogPass:
    """Run the sequences `order` of a piece in log space, filling `lattice` and `scores`."""
    transitions = batch.transitions
    carry = np.empty(transitions.width) if piece.goes_on else NO_VALUES
    filled = LogPass(np.empty(len(lattice)), np.empty(len(scores), np.int64), carry)
    log_forward(transitions.layout)(
        transitions.matrix(reverse),
        transitions.guard_columns(reverse),
        transitions.n_states,
        reverse,
        start,
        *batch.evidence.logs(piece.lo, piece.hi),
        order,
        piece.bounds,
        lattice,
        filled.offsets,
        scores,
        filled.stuck,
        carry,
        scratch("work", WORK_ROWS, transitions.width),
    )
    return filled


def filter_piece(batch: Batch, piece: Piece, start: Prediction, slot: Slot | None) -> Filtered:
    """Run the forward pass over a piece, and keep its lattice in `slot` if there is one."""
    transitions = batch.transitions
    lattice, scales = NO_ROWS, NO_VALUES
    if slot:
        lattice, scales = slot.take("lattice", transitions.stride), slot.take("scales", 1)[:, 0]
    scores = np.zeros(len(piece.bounds) - 1)
    table, rows, trusted, redone = NO_ROWS, _NONE, _NONE, piece.order
    weights = start.scaled()
    if weights is not None:
        table, shifts, rows = batch.evidence.likelihoods(piece.lo, piece.hi, slot)
        carry = np.empty(transitions.width) if piece.goes_on else NO_VALUES
        forward = forward_in_registers if transitions.layout.narrow else forward_in_groups
        n_untrusted = forward(transitions.layout)(
            transitions.matrix(),
            transitions.n_states,
            transitions.fade_level,
            transitions.floors,
            weights,
            table,
            shifts,
            rows,
            piece.order,
            piece.bounds,
            lattice,
            scales,
            scores,
            carry,
            work_rows(transitions),
        )
        if not n_untrusted:
            kept = piece, table, rows, lattice, scales, piece.order, _NONE, scores
            return Filtered(*kept, Prediction(carry, False))
        untrusted = np.isnan(scores[piece.order])
        trusted, redone = piece.order[~untrusted], piece.order[untrusted]
    in_logs = pass_in_logs(batch, piece, redone, start.logs(), lattice, scores)
    kept = piece, table, rows, lattice, scales, trusted, redone, scores
    return Filtered(*kept, Prediction(in_logs.carry, True))


def impossibility(batch: Batch, sequence: int) -> ValueError:
    """Make the error that says why a sequence scores -inf: at which step, or by overflow."""
    start, origin = batch.transitions.log_start(), batch.bounds.item(sequence)
    for piece in batch.pieces(range(sequence, sequence + 1)):
        _, stuck, start = pass_in_logs(batch, piece, piece.order, start, NO_ROWS, np.zeros(1))
        if stuck[0] >= 0:
            step, detail = piece.lo + stuck.item(0), ""
            if isinstance(batch.evidence, Labelled):
                label = batch.evidence.labels[step]
                given = ", given the labels before it"
                detail = f", which is labelled {label}" if label >= 0 else given
            return ImpossibleSequenceError(sequence, step - origin, detail)
    return ValueError(
        f"the log-likelihood of sequence {sequence} overflows float64; look for a stand-in for "
        "missing values in the data, or rescale it"
    )


def refuse_impossible(batch: Batch, scores: Floats, first: int = 0) -> None:
    """Raise for the first score that is -inf; `scores` begins with that of the sequence `first`."""
    if len(scores) and scores.item(scores.argmin() if len(scores) > 1 else 0) == -math.inf:
        raise impossibility(batch, first + int(scores.argmin()))


def log_likelihoods(batch: Batch, filtered_out: Floats | None = None) -> Floats:
    """Each sequence's log-likelihood, (n_sequences,), in memory that does not grow with its length.

    `filtered_out` (n, K) is filled with P(state now | observations so far), up to where a sequence
    becomes impossible.
    """
    if batch.only_piece and filtered_out is None:
        start = Prediction(batch.transitions.start, False)
        return filter_piece(batch, batch.only_piece, start, None).scores
    scores = np.zeros(batch.n_sequences)

    def score(span: range) -> None:
        start, parts = Prediction(batch.transitions.start, False), []
        for piece in batch.pieces(span):
            stop_if_abandoned()
            if filtered_out is None and batch.lane_steps(piece):
                parts.append(_scores_in_lanes(batch, piece))
                break
            filtered = filter_piece(
                batch, piece, start, None if filtered_out is None else piece.slot
            )
            if filtered_out is not None:
                with np.errstate(under="ignore", invalid="ignore"):
                    filtered_out[piece.lo : piece.hi] = _normalised(filtered, filtered_out.shape[1])
            start = filtered.carry
            parts.append(filtered.scores)
            if filtered.scores[0] == -np.inf:
                break
        scores[span.start : span.stop] = summed(parts)

    batch.run(score)
    return scores


def _scores_in_lanes(batch: Batch, piece: Piece) -> Floats:
    transitions, scores = batch.transitions, np.zeros(len(piece.bounds) - 1)
    if score_in_lanes(transitions.width)(*lane_arguments(batch, piece), scores):
        redone = np.flatnonzero(np.isnan(scores))
        pass_in_logs(batch, piece, redone, transitions.log_start(), NO_ROWS, scores)
    return scores


def summed(parts: list[Floats]) -> Floats | float:
    """Add up the scores of a span's pieces."""
    if len(parts) == 1:
        return parts[0]
    return exact_sum([part.item() for part in parts])


def exact_sum(scores: list[float]) -> float:
    """Add up scores with one rounding. A sum beyond float64 is infinite."""
    try:
        return math.fsum(scores)
    except OverflowError:
        return sum(scores)


def _normalised(filtered: Filtered, n_states: int) -> Floats:
    rows = filtered.lattice[:, :n_states]
    if len(filtered.redone):
        in_logs = np.zeros(len(filtered.scores), bool)
        in_logs[filtered.redone] = True
        steps = np.repeat(in_logs, np.diff(filtered.piece.bounds))
        rows[steps] = np.exp(rows[steps])
    masses: Floats = np.einsum("tk->t", rows)
    return np.abs(rows) / masses[:, np.newaxis]


def log_lattice(batch: Batch, reverse: bool) -> Floats:
    """Log alpha or, with `reverse`, log beta: (n, K)."""
    transitions = batch.transitions
    out = np.empty((batch.evidence.n_steps, transitions.n_states))

    def fill(span: range) -> None:
        start, offset = transitions.log_start(reverse), 0.0
        pieces = batch.pieces(span)[:: -1 if reverse else 1]
        for piece in pieces:
            stop_if_abandoned()
            lattice = piece.slot.take("lattice", transitions.stride)
            scores = np.zeros(len(span))
            piece.goes_on = piece is not pieces[-1]
            filled = pass_in_logs(batch, piece, piece.order, start, lattice, scores, reverse)
            offsets = (filled.offsets + offset)[:, np.newaxis]
            np.add(lattice[:, : transitions.n_states], offsets, out=out[piece.lo : piece.hi])
            start, offset = filled.carry, offset + scores[0]

    batch.run(fill)
    return out
