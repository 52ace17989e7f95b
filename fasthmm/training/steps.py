"""The two halves of an EM iteration. Priors enter the M-step alone, so statistics add up."""

import sys
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.emissions.family import UNVISITED, Family, Statistics, normalised, with_prior
from fasthmm.inference.batch import Batch
from fasthmm.inference.checks import is_sparse
from fasthmm.inference.expectation import expectation
from fasthmm.inference.filtering import log_likelihoods, refuse_impossible
from fasthmm.inference.transitions import Transitions
from fasthmm.training.corpus import Sequences


def weighted_score(batch: Batch, scores: Floats, weights: Floats) -> float:
    """Sum the sequences' scores. An impossible one raises, unless it weighs nothing."""
    if len(weights):
        scores = np.where(weights > 0, scores, 0.0) * weights
    refuse_impossible(batch, scores)
    return float(scores.sum())


def training_score(batch: Batch, weights: Floats) -> float:
    """The log-likelihood that EM raises: weighted, and joint with any labels."""
    return weighted_score(batch, log_likelihoods(batch), weights)


def e_step(
    shard: Sequences, startprob: Floats, transmat: Any, family: Family, n_jobs: int | None
) -> Statistics:
    """The expected statistics of a shard, with its log-likelihood as ``log_prob``."""
    batch = shard.batch(Transitions(startprob, transmat), family.evidence(shard.data), n_jobs)
    scores, start, moves, sums = expectation(batch, shard.weights)
    with np.errstate(under="ignore"):
        return {
            "log_prob": weighted_score(batch, scores, shard.weights),
            "nobs": len(scores),
            "start": start,
            "trans": moves,
            **family.named(sums),
        }


def updated_distributions(old: Any, counts: Any, prior: Floats) -> Any:
    """The M-step for the start distribution or the transitions. Zeros stay zeros."""
    if not is_sparse(old):
        return normalised(np.where(old == 0, 0.0, with_prior(counts, prior)), old)
    entries = old.tocoo()
    rows, columns = entries.row, entries.col
    prior = np.broadcast_to(prior, old.shape)[rows, columns]
    values = with_prior(np.asarray(counts[rows, columns]), prior)
    sums = np.bincount(rows, values, old.shape[0])[rows]
    values = np.where(sums > UNVISITED, values / np.maximum(sums, UNVISITED), entries.data)
    return sys.modules["scipy.sparse"].csr_array((values, (rows, columns)), old.shape)
