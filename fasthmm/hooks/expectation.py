"""The E-step through a subclass's hooks, which are called one sequence at a time."""

import functools
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.family import Sums
from fasthmm.hooks.emissions import HookedEmissions
from fasthmm.hooks.overrides import STATISTICS_HOOKS, overrides
from fasthmm.inference.algorithms import log_lattice
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import LogMatrix
from fasthmm.inference.expectation import expectation
from fasthmm.model.hmm import HMM
from fasthmm.training.steps import weighted_score

#: Marks statistics to which the inherited hook has left the chain's counts to be added.
CHAIN_OWED = "start and trans are still to be added"


def hooked_e_step(shard: Sequences, estimator: Any, model: HMM | None, density_hook: str) -> Sums:
    """What the hooks gather from a shard, with its log-likelihood as ``log_prob``.

    The chain is that of `model`, or with None the estimator's own.
    """
    given = HookedEmissions(estimator, None).logs(shard, density_hook)
    batch = (model or estimator._unhooked_model())._bound(shard, estimator.n_jobs, LogMatrix(given))
    posteriors = np.zeros(given.values.shape)
    counts = expectation(batch, shard.weights, posteriors)
    log_prob = weighted_score(batch, counts.scores, shard.weights)
    stats = estimator._initialize_sufficient_statistics()
    if overrides(estimator, STATISTICS_HOOKS[1]):
        lattices = _lattices(batch, given.values, shard.bounds, estimator.implementation)
        with np.errstate(under="ignore"):
            for X, weights, logs, *passes in _by_sequence(shard, posteriors, *lattices):
                estimator._accumulate_sufficient_statistics(stats, X, logs, weights, *passes)
    else:
        # The inherited hook reads no lattice, and takes all the sequences as well as one.
        values, missing = shard.data
        seen = slice(None) if missing is None else ~missing[:, 0]
        estimator._add_statistics(stats, values[seen], posteriors[seen])
        stats["nobs"] += sum(1 for _ in _by_sequence(shard))
    # These two come from the whole batch at once, unless the subclass counted its own.
    inherited = stats.pop(CHAIN_OWED, False)
    for name, value in ("start", counts.start), ("trans", counts.moves):
        if inherited or not np.any(stats.get(name, 0)):
            stats[name] = stats.get(name, 0) + value
    return Sums(stats, log_prob=log_prob)


def _by_sequence(shard: Sequences, *arrays: Floats) -> Iterator[list[Array]]:
    """For each sequence that counts: its observed steps, and the rows of `arrays` at those."""
    values, missing = shard.data
    for s, (lo, hi) in enumerate(pairwise(shard.bounds.tolist())):
        rows = slice(lo, hi) if missing is None else lo + np.flatnonzero(~missing[lo:hi, 0])
        if len(X := values[rows]) and (not len(shard.weights) or shard.weights[s]):
            yield [X, *(array[rows] for array in arrays)]


def _lattices(batch: Batch, logs: Floats, bounds: Ints, implementation: str) -> tuple[Floats, ...]:
    """The likelihoods and both passes (n, K), as that mode of hmmlearn shows them to a hook."""
    alpha, beta = log_lattice(batch, reverse=False), log_lattice(batch, reverse=True)
    if implementation != "scaling":
        return logs, alpha, beta
    lengths = np.diff(bounds)
    with np.errstate(under="ignore", over="ignore", invalid="ignore"):
        so_far = functools.reduce(np.logaddexp, alpha.T)
        before = np.roll(so_far, 1)
        before[bounds[:-1][lengths > 0]] = 0.0
        remaining = so_far[np.repeat(bounds[1:] - 1, lengths)] - before
        return np.exp(logs), np.exp(alpha - so_far[:, None]), np.exp(beta - remaining[:, None])
