"""One EM iteration, from a model and data to a model. Priors enter the M-step alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.family import Sums
from fasthmm.emissions.probabilities import updated_rows
from fasthmm.inference.algorithms import log_likelihoods, refuse_impossible
from fasthmm.inference.batch import Batch
from fasthmm.inference.expectation import expectation
from fasthmm.kernels.updates.stationary import update_stationary
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus
from fasthmm.transitions.matrix import law_of


@dataclass(slots=True)
class Statistics:
    """What the E-step finds. Those of different data add up."""

    log_likelihood: float
    #: The expected starts (K,), and the moves (K, K) or a logit's sums.
    start: Floats
    moves: Any
    emissions: Sums

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))


class Priors(NamedTuple):
    """The prior of each part of a model, or None; and the parts that stay as they are."""

    start: Floats | None = None
    transitions: Floats | None = None
    emissions: Any = None
    fixed: frozenset[str] = frozenset()
    #: Whether the start follows from the transitions, which are then dense and have no prior.
    stationary: bool = False


class Step(NamedTuple):
    """One iteration or more: the new model, and what the models before it gave."""

    model: HMM
    #: The log-likelihood that each iteration began with.
    scores: list[float]
    #: Each state's expected steps (K,), in the last.
    occupancy: Floats
    #: What to say if the model had to be repaired.
    note: str | None = None


class Allowance(NamedTuple):
    """A step may take up to `n_iter` iterations, and none after one that gains less than `tol`."""

    n_iter: int
    tol: float
    last_score: float


def weighted_score(batch: Batch, scores: Floats, weights: Floats) -> float:
    """Sum the sequences' scores. An impossible one raises, unless it weighs nothing."""
    if len(weights):
        scores = np.where(weights > 0, scores, 0.0) * weights
    refuse_impossible(batch, scores)
    return float(scores.sum())


def training_score(shard: Sequences, model: HMM, n_jobs: int | None) -> float:
    """The log-likelihood that EM raises: weighted, and joint with any labels."""
    batch = model._bound(shard, n_jobs)
    return weighted_score(batch, log_likelihoods(batch), shard.weights)


def e_step(shard: Sequences, model: HMM, n_jobs: int | None) -> Statistics:
    """The expected statistics of a shard."""
    batch = model._bound(shard, n_jobs)
    scores, start, moves, sums = expectation(batch, shard.weights)
    with np.errstate(under="ignore"):
        score = weighted_score(batch, scores, shard.weights)
        return Statistics(score, start, moves, model.emissions.totals(sums))


def m_step(model: HMM, statistics: Statistics, priors: Priors) -> HMM:
    """The model that best fits the statistics."""
    start, moves, family = model.start, model.transitions, model.emissions
    if priors.stationary:
        start, moves = start.copy(), moves.copy()
        update_stationary(statistics.start, statistics.moves, start, moves)
    if "start" not in priors.fixed and not priors.stationary:
        start = updated_rows(start, statistics.start, priors.start, keep_zeros=True)
    if "transitions" not in priors.fixed and not priors.stationary:
        moves = law_of(moves).updated(statistics.moves, priors.transitions)
    if "emissions" not in priors.fixed:
        family = family.updated(statistics.emissions, priors.emissions)
    return model.unchecked(start=start, transitions=moves, emissions=family)


def em_step(model: HMM, corpus: Corpus, priors: Priors, n_jobs: int | None) -> Step:
    """One whole iteration."""
    statistics = corpus.total(e_step, model, n_jobs)
    arrivals = law_of(model.transitions).arrivals(statistics.moves)
    scores, occupancy = [statistics.log_likelihood], statistics.start + arrivals
    with np.errstate(under="ignore"):
        new = m_step(model, statistics, priors)
        if "emissions" in priors.fixed:
            return Step(new, scores, occupancy)
        family, note = new.emissions.mended(model.emissions, statistics.emissions, priors.emissions)
    return Step(new.unchecked(emissions=family) if note else new, scores, occupancy, note)
