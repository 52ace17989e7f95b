"""Cut a long sequence into legs, runs of pieces that threads can take in any order.

At the seam between two legs, the prediction and the posterior are guessed from the steps nearby.
Once both legs have run, each has found for itself what the other was told. If any seam shows a
difference, all of it is void, and the sequence runs as one leg.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines import STEPWISE, plan
from fasthmm.inference.engines.engine import Prediction, Smoothing, is_faint
from fasthmm.inference.engines.stretches import even_guess, posteriors_agree, steps_to_forget
from fasthmm.inference.scratch import NO_VALUES
from fasthmm.kernels.stretches.seams import rows_agree

# The margins that are tried on each side of a seam grow fourfold, up to this share of a leg.
_FIRST_MARGIN, _MARGIN_SHARE = 32, 16


class Seam(NamedTuple):
    """The prediction for a step and its weighted posterior, each (width,) or not needed."""

    prediction: Prediction
    posterior: Floats = NO_VALUES


@dataclass(slots=True)
class Leg:
    """Pieces, what they are told about the steps around them, and what they find there."""

    pieces: list[Piece]
    start: Prediction
    later: Floats
    carry: Prediction | None = None
    first_posterior: Floats | None = None


def _forgets(batch: Batch, cut: Piece, margin: int) -> bool:
    """Whether a guess seems to last well under `margin` steps, on both sides of a piece's start."""
    limit, firsts = margin - margin // 3, (cut.lo - margin, cut.lo)
    if batch.transitions.stepwise:
        trials = (Piece.of_one(lo, lo + limit, cut.first, goes_on=True) for lo in firsts)
        return not batch.in_logs and all(STEPWISE.forgets(batch, trial) for trial in trials)
    table, _, rows = batch.evidence.likelihoods(cut.lo - margin, cut.lo + margin, None)
    return steps_to_forget(batch.transitions, table, rows, limit) <= limit


def _guess(batch: Batch, piece: Piece, most: int, weights: Floats | None) -> Seam | None:
    """Guess the seam before `piece`, if the chain seems to forget within `most` steps there."""
    # Beside steps that have matrices of their own, a trial costs more in calls than in steps.
    least = most // _MARGIN_SHARE if batch.transitions.stepwise else 0
    cut, margin = piece.lo, min(max(_FIRST_MARGIN, least), most)
    while not _forgets(batch, piece, margin):
        if margin == most:
            return None
        margin = min(4 * margin, most)
    # A seam that fails voids all the legs, so the margin is generous.
    margin *= 2
    before = Piece.of_one(cut - margin, cut, piece.first, goes_on=True)
    done = plan(batch, before).forward(batch, before, even_guess(batch.transitions), None)
    if done.n_untrusted or done.engine.in_logs:
        return None
    if weights is None:
        return Seam((done.out.carry, False))
    after = Piece.of_one(cut, cut + margin, piece.first, goes_on=False)
    goal = Smoothing(after.slot.take("posteriors", batch.transitions.width), weights, None)
    if plan(batch, after).smooth(batch, after, done.out.carry, goal).n_untrusted:
        return None
    return Seam((done.out.carry, False), goal.posteriors[0].copy())


def _holds(batch: Batch, before: Leg, after: Leg) -> bool:
    """Check a seam, and correct the score for the size of the guess."""
    if before.carry is None or after.carry is None or is_faint(before.carry):
        return False
    (carry, in_logs), guess = before.carry, after.start[0]
    carry = np.exp(carry) if in_logs else carry
    if not rows_agree(carry[np.newaxis], guess[np.newaxis]):
        return False
    before.pieces[-1].scores += math.log(carry.sum() / guess.sum())
    found = after.first_posterior
    return found is None or posteriors_agree(
        batch.transitions, found[np.newaxis], before.later[np.newaxis]
    )


def _cut(batch: Batch, pieces: list[Piece], leg_steps: int, weights: Floats | None) -> list[Leg]:
    """An even number of equal legs, joined wherever the chain does not forget."""
    n_steps = pieces[-1].hi - pieces[0].lo
    n_legs = min(len(pieces), 2 * -(-n_steps // (2 * leg_steps)))
    most = min(n_steps // n_legs // _MARGIN_SHARE, batch.long_steps // 2)
    seams: dict[int, Seam | None] = {0: Seam((batch.transitions.start, False))}
    batch.run(
        lambda cut: {cut: _guess(batch, pieces[cut], most, weights)},
        [len(pieces) * i // n_legs for i in range(1, n_legs if most else 0)],
        seams.update,
        n_steps,
    )
    cuts = [(cut, seam) for cut, seam in seams.items() if seam]
    cuts.append((len(pieces), Seam((NO_VALUES, False))))
    return [
        Leg(pieces[first:end], here.prediction, there.posterior)
        for (first, here), (end, there) in itertools.pairwise(cuts)
    ]


def run_in_legs(
    batch: Batch,
    pieces: list[Piece],
    leg_steps: int,
    run: Callable[[list[Leg]], None],
    weights: Floats | None = None,
) -> bool:
    """Have `run` do the legs of a sequence, and say whether that was done and every seam holds.

    Posteriors are guessed only if there are `weights`. A leg that is impossible sets no carry.
    """
    if pieces[-1].hi - pieces[0].lo <= leg_steps or len(pieces) == 1:
        return False
    legs = _cut(batch, pieces, leg_steps, weights)
    if len(legs) == 1:
        return False
    run(legs)
    if all(_holds(batch, *pair) for pair in itertools.pairwise(legs)):
        return True
    for piece in pieces:
        piece.scores.fill(0.0)
    return False
