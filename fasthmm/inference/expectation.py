"""The E-step: expected counts, summed over fixed chunks in a fixed order."""

import sys
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.checks import is_sparse
from fasthmm.inference.decoding import moves_along, score_along, sequence_of_steps
from fasthmm.inference.evidence import Labelled
from fasthmm.inference.filtering import summed
from fasthmm.inference.scratch import NO_VALUES, zeros
from fasthmm.inference.smoothing import Smoothed, smooth_span
from fasthmm.inference.threads import stop_if_abandoned
from fasthmm.kernels.recursions.counts import add_first_rows, outer_sum, sparse_outer_sum
from fasthmm.kernels.recursions.layout import SPARSE


class Expectation(NamedTuple):
    """Scores (n_sequences,), start counts (K,), moves (K, K) and the evidence's statistics."""

    scores: Floats
    start: Floats
    moves: Any
    statistics: Any


class _Tally:
    """The sums of one chunk.

    `products` still lacks the factor A. `direct` is complete, with an entry for each nonzero of A.
    """

    def __init__(self, batch: Batch, weights: Floats, posteriors_out: Floats | None) -> None:
        self._batch = batch
        self._weights = weights
        self._posteriors_out = posteriors_out
        self._transitions = transitions = batch.transitions
        self.start = np.zeros(transitions.width)
        self.products = (
            np.zeros(len(transitions.nonzeros().values))
            if transitions.layout == SPARSE
            else zeros(transitions.width, transitions.width)
        )
        self.direct: Floats | float = 0.0
        self.statistics = batch.evidence.new_statistics()

    def _add_posteriors(self, piece: Piece, posteriors: Floats) -> None:
        if piece.lo == self._batch.bounds[piece.first]:
            add_first_rows(posteriors, piece.bounds, self.start)
        self._batch.evidence.accumulate(self.statistics, piece.lo, piece.hi, posteriors)
        if self._posteriors_out is not None:
            self._posteriors_out[piece.lo : piece.hi] = posteriors[:, : self._transitions.n_states]

    def add_smoothed(self, smoothed: Smoothed) -> None:
        if self._transitions.layout == SPARSE:
            sources, targets, _ = self._transitions.nonzeros()
            sparse_outer_sum(smoothed.lattice, smoothed.onward, sources, targets, self.products)
        else:
            outer_sum(self._transitions.layout)(smoothed.lattice, smoothed.onward, self.products)
        if len(smoothed.faint_counts):
            self.direct += smoothed.faint_counts
        self._add_posteriors(smoothed.piece, smoothed.posteriors)

    def add_known(self, piece: Piece, labels: Array) -> Floats:
        """Count a piece whose states are all known, and return its scores."""
        stop_if_abandoned()
        states, before = moves_along(self._batch, piece, labels)
        weights = np.ones(len(states))
        if len(self._weights):
            weights = self._weights[piece.sequences][sequence_of_steps(piece)]
        posteriors = piece.slot.take("posteriors", self._transitions.width)
        posteriors.fill(0.0)
        posteriors[np.arange(len(states)), states] = weights
        self._add_posteriors(piece, posteriors)
        sources, targets, _ = self._transitions.nonzeros()
        n_states = self._transitions.n_states
        # An impossible move lands on a neighbour; its sequence's score of -inf stops the fit.
        found = np.searchsorted(targets * n_states + sources, states * n_states + before)
        counts = np.bincount(found, weights * (before >= 0), len(sources) + 1)
        self.direct += counts[:-1]
        return score_along(self._batch, piece, labels)

    def merge(self, other: "_Tally") -> None:
        self.start += other.start
        self.products += other.products
        self.direct += other.direct
        if self.statistics is not None:
            self.statistics += other.statistics

    def moves(self) -> Any:
        """The expected moves (K, K), sparse if the transition matrix was given so."""
        transitions = self._transitions
        n_states, sparse = transitions.n_states, is_sparse(transitions.transmat)
        if transitions.layout != SPARSE and not sparse and isinstance(self.direct, float):
            return self.products[:n_states, :n_states] * transitions.transmat
        sources, targets, values = transitions.nonzeros()
        products = (
            self.products if transitions.layout == SPARSE else self.products[sources, targets]
        )
        counts = products * values + self.direct
        if sparse:
            shape = (n_states, n_states)
            return sys.modules["scipy.sparse"].csr_array((counts, (sources, targets)), shape)
        moves = np.zeros((n_states, n_states))
        moves[sources, targets] = counts
        return moves


def _chunks(batch: Batch) -> list[list[range]]:
    """Join spans until their steps outweigh the cost of clearing and adding a tally."""
    chunks: list[list[range]] = [[]]
    least = batch.evidence.statistics_rows // 2
    for span in batch.spans():
        if chunks[-1] and batch.bounds[span.start] - batch.bounds[chunks[-1][0].start] >= least:
            chunks.append([])
        chunks[-1].append(span)
    return chunks


def expectation(
    batch: Batch, weights: Floats = NO_VALUES, posteriors_out: Floats | None = None
) -> Expectation:
    """Run the E-step. An impossible sequence scores -inf, and without labels adds nothing.

    `weights` is empty or has a factor for each sequence. `posteriors_out` (n, K) is filled with the
    weighted posteriors, at least where they are not 0.
    """
    scores = np.zeros(batch.n_sequences)
    labels = batch.evidence.labels if isinstance(batch.evidence, Labelled) else None
    if labels is not None and labels.min(initial=0) < 0:
        labels = None
    totals: list[_Tally] = []

    def count(chunk: list[range]) -> _Tally:
        tally = _Tally(batch, weights, posteriors_out)
        for span in chunk:
            scores[span.start : span.stop] = (
                smooth_span(batch, span, tally.add_smoothed, weights, with_moves=True)
                if labels is None
                else summed([tally.add_known(piece, labels) for piece in batch.pieces(span)])
            )
        return tally

    batch.run(count, _chunks(batch), lambda t: totals[0].merge(t) if totals else totals.append(t))
    (total,) = totals
    with np.errstate(under="ignore"):
        moves = total.moves()
    return Expectation(scores, total.start[: batch.transitions.n_states], moves, total.statistics)
