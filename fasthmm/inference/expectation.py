"""The E-step: expected counts, summed over fixed chunks in a fixed order."""

import copy
import itertools
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.inference.algorithms import moves_along, score_along
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.driver import Sink, smooth_span
from fasthmm.inference.evidence import Labelled
from fasthmm.inference.moves import MoveSums, StepSums
from fasthmm.inference.scratch import NO_VALUES
from fasthmm.inference.threads import stop_if_abandoned
from fasthmm.kernels.recursions.counts import add_first_rows

# In multiply-adds: what any step costs, and what a chunk should do for each cell of its tally.
_STEP_OVERHEAD = 100
_WORK_PER_CELL = 500


class Expectation(NamedTuple):
    """Scores (n_sequences,), start counts (K,), moves (K, K) and the evidence's statistics.

    The moves of a `StepTransitions` are its own statistics.
    """

    scores: Floats
    start: Floats
    moves: Any
    statistics: Any


class _Tally(Sink):
    """The sums of one chunk."""

    moves: Any

    def __init__(self, batch: Batch, weights: Floats, posteriors_out: Floats | None) -> None:
        self._batch = batch
        self._weights = weights
        self._posteriors_out = posteriors_out
        self.start = np.zeros(batch.transitions.width)
        self.moves = (StepSums if batch.transitions.stepwise else MoveSums)(batch.transitions)
        self.statistics = batch.evidence.new_statistics()

    def least_steps(self) -> int:
        return _least_steps(self._batch)

    def blank(self) -> "_Tally":
        return _Tally(self._batch, self._weights, self._posteriors_out)

    def add_posteriors(self, piece: Piece, posteriors: Floats) -> None:
        if piece.lo == self._batch.bounds[piece.first]:
            add_first_rows(posteriors, piece.bounds, self.start)
        self.statistics = self._batch.evidence.added(
            self.statistics, piece.lo, piece.hi, posteriors
        )
        if self._posteriors_out is not None:
            self._posteriors_out[piece.lo : piece.hi] = posteriors[
                :, : self._batch.evidence.n_states
            ]

    def add_known(self, piece: Piece, labels: Array) -> None:
        """Count a piece whose states are all known."""
        stop_if_abandoned()
        states, before = moves_along(self._batch, piece, labels)
        weights = np.ones(len(states))
        if len(self._weights):
            weights = np.repeat(self._weights[piece.sequences], np.diff(piece.bounds))
        posteriors = piece.slot.take("posteriors", len(self.start))
        posteriors.fill(0.0)
        posteriors[np.arange(len(states)), states] = weights
        self.add_posteriors(piece, posteriors)
        self.moves.add_known(piece.lo, before, states, weights * (before >= 0))

    def merge(self, other: "_Tally") -> None:
        self.start += other.start
        self.moves.merge(other.moves)
        self.statistics += other.statistics


def _least_steps(batch: Batch) -> int:
    """The steps that far outweigh clearing and adding a tally."""
    moves, evidence = batch.transitions, batch.evidence
    tally_cells = evidence.statistics_rows * moves.width + moves.statistics_cells
    step_cost = moves.step_cost + evidence.step_cost + _STEP_OVERHEAD
    return int(1 + _WORK_PER_CELL * tally_cells // step_cost)


def _chunks(batch: Batch) -> list[list[range]]:
    """Join spans, in equal numbers, until each chunk is worth a tally."""
    n_spans = batch.n_spans()
    n_chunks = min(n_spans, 2 * max(1, batch.evidence.n_steps // (2 * _least_steps(batch))))
    spans = batch.spans(n_spans + -n_spans % n_chunks)
    n_chunks = max(1, min(n_chunks, len(spans)))
    cuts = [len(spans) * i // n_chunks for i in range(n_chunks + 1)]
    return [spans[first:end] for first, end in itertools.pairwise(cuts)]


def expectation(
    batch: Batch, weights: Floats = NO_VALUES, posteriors_out: Floats | None = None
) -> Expectation:
    """Run the E-step. An impossible sequence scores -inf, and without labels adds nothing.

    `weights` is empty or has a factor of either sign for each sequence. `posteriors_out` (n, K) is
    filled with the weighted posteriors, at least where they are not 0.
    """
    scores = np.zeros(batch.n_sequences)
    labels = batch.evidence.labels if isinstance(batch.evidence, Labelled) else None
    if labels is not None and labels.min(initial=0) < 0:
        labels = None
    totals: list[_Tally] = []

    def count(chunk: list[range]) -> _Tally:
        tally = _Tally(batch, weights, posteriors_out)
        for span in chunk:
            if labels is None:
                found = smooth_span(batch, span, tally, weights)
                if posteriors_out is not None and len(span) == 1 and found[0] == -np.inf:
                    posteriors_out[batch.bounds[span.start] : batch.bounds[span.stop]] = 0.0
            else:
                found = score_along(batch, span, labels)
                for piece in batch.pieces(span):
                    tally.add_known(piece, labels)
            scores[span.start : span.stop] = found
        return tally

    batch.run(count, _chunks(batch), lambda t: totals[0].merge(t) if totals else totals.append(t))
    (total,) = totals
    start = total.start[: batch.transitions.n_states]
    if batch.transitions.stepwise:
        return Expectation(scores, start, total.moves.counts(), total.statistics)
    with np.errstate(under="ignore"):
        moves, starved = total.moves.counts(), total.moves.starved()
    if starved:
        exact = copy.copy(batch)
        exact.in_logs = True
        return expectation(exact, weights, posteriors_out)
    if total.moves.overflowed():
        unlifted = Batch(batch.transitions.unlifted(), batch.evidence, batch.bounds, batch.n_jobs)
        return expectation(unlifted, weights, posteriors_out)
    return Expectation(scores, start, moves, total.statistics)
