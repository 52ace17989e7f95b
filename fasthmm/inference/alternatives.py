"""More than one path through each sequence: the n best, and draws from the posterior."""

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.algorithms import refuse_impossible
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.driver import summed
from fasthmm.inference.engines import in_logs
from fasthmm.inference.engines.engine import Pass
from fasthmm.inference.scratch import Slot
from fasthmm.inference.threads import stop_if_abandoned
from fasthmm.kernels.recursions.detours import FOUND, Ranking, branch_off, extend_back
from fasthmm.kernels.recursions.draws import draw_paths

_DRAW_WORK = 2**24
# `best_paths` looks for so many paths at first, and then for so many times more.
_FIRST_RANKS, _MORE_RANKS = 256, 16


def _rank_span(batch: Batch, span: range, n_paths: int) -> tuple[Floats, Ints]:
    """As `ranked_paths`, for a span."""
    transitions, pieces = batch.transitions, batch.pieces(span)
    origin, carry = pieces[0].lo, transitions.log_start()
    deltas = np.empty((batch.steps_in(span), transitions.n_states))
    for piece in pieces:
        stop_if_abandoned()
        done, carry = in_logs(batch).deltas(batch, piece, carry, piece.slot)
        deltas[piece.lo - origin : piece.hi - origin] = done.out.lattice[:, : deltas.shape[1]]
    ranking = Ranking(
        deltas,
        batch.bounds[span.start : span.stop + 1] - origin,
        np.full((n_paths, len(deltas)), -1),
        np.zeros((len(span), n_paths), FOUND),
        np.full((len(span), 2 << (n_paths - 1).bit_length()), -np.inf),
    )
    scores, moves = ranking.found["score"], None
    scores.fill(-np.inf)
    for rank in range(n_paths):
        if not branch_off(ranking, rank):
            break
        for piece in reversed(pieces):
            stop_if_abandoned()
            if moves is None or len(pieces) > 1:
                moves = transitions.columns_into(*piece.moved_into())
            extend_back(ranking, rank, moves, piece.lo - origin, piece.hi - origin)
    return scores.T + summed(pieces), ranking.paths


def ranked_paths(batch: Batch, n_paths: int) -> tuple[Floats, Ints]:
    """The best paths' log-probabilities (n_paths, n_sequences) and states (n_paths, n).

    Where a sequence has too few possible paths, the rest are -inf and -1.
    """
    scores = np.full((n_paths, batch.n_sequences), -np.inf)
    paths = np.empty((n_paths, batch.evidence.n_steps), np.int64)

    def rank(span: range) -> None:
        steps = slice(batch.bounds[span.start], batch.bounds[span.stop])
        scores[:, span.start : span.stop], paths[:, steps] = _rank_span(batch, span, n_paths)

    batch.run(rank)
    scores[0, batch.bounds[1:] == batch.bounds[:-1]] = 0.0
    return scores, paths


def best_paths(batch: Batch, n_paths: int) -> tuple[Floats, Ints]:
    """The log-probabilities (m,) and states (m, n) of a sequence's best m <= `n_paths` paths."""
    # Far more may be asked for than there are, or than there is memory for.
    n_sought = min(n_paths, _FIRST_RANKS)
    while True:
        scores, paths = _rank_span(batch, range(1), n_sought)
        refuse_impossible(batch, scores[0])
        n_found = np.count_nonzero(scores > -np.inf)
        if n_found < n_sought or n_found == n_paths:
            return scores[:n_found, 0], paths[:n_found]
        n_sought = min(n_paths, _MORE_RANKS * n_sought)


def _advance(batch: Batch, piece: Piece, start: Floats, slot: Slot) -> tuple[Pass, Floats]:
    done = in_logs(batch).forward(batch, piece, start, slot)
    return done, done.out.carry


def _draw_span(batch: Batch, span: range, generator: np.random.Generator, paths: Ints) -> Floats:
    """Fill the span's part of `paths` (n, n_paths), and return its scores."""
    transitions, pieces, n_paths = batch.transitions, batch.pieces(span), paths.shape[1]
    stretch, later = max(1, _DRAW_WORK // (n_paths * transitions.n_states)), np.full(n_paths, -1)
    for done in batch.there_and_back(pieces, transitions.log_start(), _advance):
        piece, logs = done.piece, done.out.lattice
        ends = np.zeros(len(logs), bool)
        ends[piece.bounds[piece.order + 1] - 1] = not piece.goes_on
        for end in range(len(logs), 0, -stretch):
            stop_if_abandoned()
            steps = slice(max(0, end - stretch), end)
            hi = min(piece.lo + end + 1, piece.moved_into()[1])
            moves = transitions.columns_into(piece.lo + steps.start + 1, hi)
            drawn = paths[piece.lo : piece.hi][steps]
            draw_paths(moves, logs[steps], ends[steps], generator.random(drawn.shape), later, drawn)
            later = drawn[0]
    return summed(pieces)


def drawn_paths(batch: Batch, n_paths: int, generator: np.random.Generator) -> tuple[Floats, Ints]:
    """The log-likelihoods, and (n_paths, n) draws from the posterior; -1 where impossible."""
    scores, spans = np.zeros(batch.n_sequences), batch.spans()
    paths = np.empty((batch.evidence.n_steps, n_paths), np.int64)
    # Each of several spans has a stream of its own, so that threads change no draw.
    seeds = generator.integers(2**63, size=(len(spans), 2)) if len(spans) > 1 else [generator]

    def draw(k: int) -> None:
        stream, span = np.random.default_rng(seeds[k]), spans[k]
        scores[span.start : span.stop] = _draw_span(batch, span, stream, paths)

    batch.run(draw, range(len(spans)))
    return scores, paths.T


def sampled_paths(batch: Batch, n_paths: int, generator: np.random.Generator) -> Ints:
    """The paths of `drawn_paths`. An impossible sequence raises."""
    scores, paths = drawn_paths(batch, n_paths, generator)
    refuse_impossible(batch, scores)
    return paths
