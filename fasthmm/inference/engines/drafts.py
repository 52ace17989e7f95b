"""Viterbi for one long sequence: threads draft its pieces, and take turns to stitch them.

The path and the score are those of the plain recursion, to the bit. That takes over for the rest of
the sequence wherever too much of a draft is in doubt.
"""

import copy
import itertools

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.engine import outputs
from fasthmm.inference.engines.rows import in_rows
from fasthmm.inference.scores import Scores
from fasthmm.inference.scratch import NO_VALUES, aligned, scratch
from fasthmm.inference.threads import run_in_order
from fasthmm.jit.gather import LANES
from fasthmm.kernels.recursions.layout import LANE_WIDTH
from fasthmm.kernels.recursions.records import Steps
from fasthmm.kernels.stretches.doubts import LARGEST_LOG, Draft, draft_from_rows, draft_in_lanes
from fasthmm.kernels.stretches.stitch import Progress, stitch

#: A sequence whose lattice has fewer values is not worth drafting.
LEAST_CELLS = 3 * 2**16
# One step in so many is drafted on trial; may be a tie there; and may be run in full later.
_TRIAL_SHARE, _TIE_SHARE, _DOUBT_SHARE = 32, 32, 6


def _worth_drafting(batch: Batch, n_steps: int) -> bool:
    """Whether a sequence is long, and there are lanes or threads to share it."""
    moves = batch.transitions
    if n_steps * moves.width < LEAST_CELLS:
        return False
    # A draft's slack allows for the logarithms of probabilities. Larger scores could cancel.
    if isinstance(moves, Scores) and moves.ceiling + batch.evidence.ceiling > LARGEST_LOG:
        return False
    if moves.width <= LANE_WIDTH:
        return True
    return n_steps > batch.long_steps and batch.threads_for(n_steps) > 1


def _draft(batch: Batch, piece: Piece, path: Ints) -> tuple[tuple[Floats, Ints], Draft]:
    moves, n_steps = batch.transitions, piece.hi - piece.lo
    table, rows = batch.evidence.logs(piece.lo, piece.hi)
    columns, work = moves.by_columns(logs=True), scratch("choices", 4, moves.width)
    n_so_far = piece.hi - batch.bounds.item(piece.first)
    results = np.zeros(n_steps, np.uint8), path[piece.lo : piece.hi], np.zeros(2)
    out = outputs(moves, piece, piece.slot)
    if moves.width > LANE_WIDTH:
        engine, steps = in_rows(moves), Steps(table, NO_VALUES, rows, piece.order, piece.bounds)
        kernel, even = engine.viterbi_kernel(moves.layout), moves.log_start(reverse=True)
        kernel(moves.chain(logs=True), even, steps, out, engine.work(moves))
        draft = Draft(out.lattice, 1, n_steps, *results)
        draft_from_rows(moves.layout)(columns, draft, n_so_far, work)
    else:
        draft = Draft(out.lattice, LANES * (n_steps >= LANES), n_steps // LANES, *results)
        if draft.length:
            draft_in_lanes(moves.layout, moves.width)(columns, table, rows, draft, n_so_far, work)
    return (table, rows), draft


def _promising(batch: Batch, trial: Piece, path: Ints) -> bool:
    """Whether doubts are rare, away from the ends of the stretches, where they always are."""
    draft = _draft(batch, trial, path)[1]
    by_stretch = draft.doubts[: draft.n_stretches * draft.length].reshape(-1, max(1, draft.length))
    halves = by_stretch[:, : draft.length // 2]
    return int(np.count_nonzero(halves)) * _TIE_SHARE < halves.size


def _decode_by_drafts(batch: Batch, pieces: list[Piece], path: Ints) -> None:
    """Do as `Engine.decode` does, for the pieces of one sequence."""
    moves, first = batch.transitions, pieces[0]
    n_steps, longest = pieces[-1].hi - first.lo, first.hi - first.lo
    bests = np.array([moves.log_start()] * 2)
    pending = aligned(1 + longest // _DOUBT_SHARE, moves.width)
    progress = Progress(pending, bests, np.zeros(3, np.int64), np.zeros(1))
    chain, columns = moves.chain(logs=True), moves.by_columns(logs=True).matrix

    n_trial = 1 + min(n_steps // _TRIAL_SHARE, longest // 4)
    going = _promising(batch, Piece.of_one(first.lo, first.lo + n_trial, first.first, False), path)

    def sew(drafted: tuple[Piece, tuple[Floats, Ints], Draft]) -> None:
        nonlocal going
        piece, steps, draft = drafted
        going = going and stitch(moves.layout)(
            chain, columns, steps, draft, progress, not piece.goes_on
        )
        n_done, _, n_in_full = progress.counts.tolist()
        going = going and (n_in_full * _DOUBT_SHARE <= n_done or not piece.goes_on)

    # Every draft has ended when this returns, so that none writes to the path afterwards.
    run_in_order(
        lambda piece: (piece, *_draft(batch, piece, path)),
        itertools.takewhile(lambda _: going, pieces),
        sew,
        min(len(pieces), batch.threads_for(n_steps)) if going and len(pieces) > 1 else 1,
        in_turn=True,
    )
    if going:
        pieces[-1].scores += progress.score
        return
    restart = first.lo + progress.counts.item(0) - progress.counts.item(1)
    rest = [piece for piece in pieces if piece.hi > restart]
    # The evidence is still asked for whole pieces, in case its bits depend on the cuts.
    rest[0] = copy.copy(rest[0])
    rest[0].bounds = np.array((restart, rest[0].hi)) - rest[0].lo
    in_rows(moves).decode_from(batch, rest, path, bests[1])


def decode_long(batch: Batch, pieces: list[Piece], path: Ints) -> None:
    """Do as `Engine.decode` does, and by drafts if the sequences are worth it on average."""
    piece = pieces[0]
    if not _worth_drafting(batch, (pieces[-1].hi - piece.lo) // len(piece.order)):
        in_rows(batch.transitions).decode(batch, pieces, path)
    elif len(piece.bounds) == 2:
        _decode_by_drafts(batch, pieces, path)
    else:
        for s in piece.order.tolist():
            lo, hi = (piece.lo + piece.bounds[s : s + 2]).tolist()
            alone = Piece.of_one(lo, hi, piece.first + s, goes_on=False)
            decode_long(batch, [alone], path)
            piece.scores[s] = alone.scores.item()
