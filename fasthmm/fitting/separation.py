"""Telling the user that a logit separates perfectly."""

import warnings

import numpy as np

from fasthmm.errors import FitWarning, callers_level
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus
from fasthmm.training.steps import e_step
from fasthmm.transitions import Logit

Moves = tuple[tuple[int, int], ...]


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
    found = model.transitions.separated(corpus.total(e_step, model, n_jobs).moves)
    moves = tuple((i, j) for i, j in np.argwhere(found).tolist())
    if moves:
        warnings.warn(separation_note(moves), FitWarning, stacklevel=callers_level())
    return moves
