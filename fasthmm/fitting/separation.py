"""The values of a fitted logit that have no finite best."""

import warnings

import numpy as np

from fasthmm.arrays import Bools, Floats
from fasthmm.data.sequences import Sequences
from fasthmm.errors import FitWarning, callers_level
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus
from fasthmm.training.steps import e_step
from fasthmm.transitions import Logit
from fasthmm.transitions.logit_steps import LogitSums

Moves = tuple[tuple[int, int], ...]

# Fewer expected steps than this are none.
_NONE = 1e-3


def typical(shard: Sequences) -> Floats:
    """Each covariate's median, and the usual distance from it of other values: (2, C)."""
    assert shard.covariates is not None
    middle = np.quantile(shard.covariates, 0.5, axis=0, method="lower")
    gaps = abs(shard.covariates - middle).T
    return np.array([middle, [np.median(own[own > 0]) if own.any() else 1.0 for own in gaps]])


def never_taken(moves: LogitSums) -> Bools:
    """The moves (K, K) that the data do not show."""
    return np.asarray(moves.sums.counts < _NONE * min(1.0, moves.sums.counts.max()))


def _undoubted(moves: LogitSums, usual: Floats) -> tuple[Floats, Bools]:
    """Each move's principal directions (K, K, 1 + C, m), and which leave no step in doubt.

    In the units of `typical`, which outliers do not set, a curvature counts the doubtful steps.
    """
    sums, scales = moves.about(usual[0]).sums, np.r_[1.0, usual[1]]
    squares = np.outer(scales, scales)
    curvatures, axes = np.linalg.eigh(np.einsum("ijjce->ijce", sums.bends) / squares)
    # Covariates that nearly follow from one another are flat too, but hardly vary that way.
    spreads = np.einsum("ijcd,ce,ijed->ijd", axes, sums.gram / squares, axes) / sums.gram[0, 0]
    least = _NONE * min(1.0, sums.counts.max()) * np.minimum(spreads, 1.0)
    # The intercepts are those at covariates of 0, and not at their medians.
    axes[:, :, 0] -= np.einsum("c,ijcd->ijd", usual[0] / usual[1], axes[:, :, 1:])
    return axes, curvatures < least


def separated(logit: Logit, moves: LogitSums, usual: Floats) -> Bools:
    """The values (K, K, 1 + C) that run off, because the covariates decide a move perfectly."""
    (directions, flat), taken = _undoubted(moves, usual), ~never_taken(moves)
    runs_off = ((abs(directions) > 1e-3) & flat[:, :, np.newaxis]).any(axis=3)
    contested = logit.free & taken & (taken.sum(axis=1, keepdims=True) > 1)
    return np.asarray(runs_off & contested[..., np.newaxis])


def separation_note(moves: Moves) -> str:
    """What to say of these separated moves."""
    listed = ", ".join(f"from {i} to {j}" for i, j in moves)
    return (
        f"The covariates separate perfectly: they decide the moves {listed} with no exception, so "
        "the likelihood rises for ever with those coefficients. They are left large and finite; "
        "trust their signs and ratios, not their size."
    )


def separated_moves(model: HMM, corpus: Corpus, n_jobs: int | None) -> Moves:
    """Find the moves of a fitted model that its covariates decide perfectly, and warn of them."""
    if not isinstance(model.transitions, Logit):
        return ()
    usual = np.median(corpus.each(typical), axis=0)
    found = separated(model.transitions, corpus.total(e_step, model, n_jobs).moves, usual)
    moves = tuple((i, j) for i, j in np.argwhere(found.any(axis=2)).tolist())
    if moves:
        warnings.warn(separation_note(moves), FitWarning, stacklevel=callers_level())
    return moves
