"""The E-step through a subclass's hooks, which are called one sequence at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.family import Sums
from fasthmm.hooks.emissions import HookedEmissions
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
    with np.errstate(under="ignore"):
        for arguments in _shown(shard, batch, given.values, posteriors, estimator.implementation):
            estimator._accumulate_sufficient_statistics(stats, *arguments)
    # These two come from the whole batch at once, unless the subclass counted its own.
    inherited = stats.pop(CHAIN_OWED, False)
    for name, value in ("start", counts.start), ("trans", counts.moves):
        if inherited or not np.any(stats.get(name, 0)):
            stats[name] = stats.get(name, 0) + value
    return Sums(stats, log_prob=log_prob)


def _shown(
    shard: Sequences, batch: Batch, logs: Floats, posteriors: Floats, implementation: str
) -> Iterator[tuple[Any, ...]]:
    """For each sequence that counts: its observed steps, and the four lattices at those."""
    values, missing = shard.data
    alpha, beta = log_lattice(batch, reverse=False), log_lattice(batch, reverse=True)
    for s, rows in enumerate(map(slice, shard.bounds[:-1], shard.bounds[1:])):
        seen = slice(None) if missing is None else ~missing[rows, 0]
        X = values[rows][seen]
        if len(X) and (not len(shard.weights) or shard.weights[s]):
            lattices = logs[rows], alpha[rows], beta[rows]
            if implementation == "scaling":
                lattices = _as_scaled(*lattices)
            lattice, forward, backward = (part[seen] for part in lattices)
            yield X, lattice, posteriors[rows][seen], forward, backward


def _as_scaled(logs: Floats, alpha: Floats, beta: Floats) -> tuple[Floats, Floats, Floats]:
    """One sequence's log lattices, as hmmlearn's scaling mode shows them to a hook."""
    so_far = np.logaddexp.reduce(alpha, axis=1, keepdims=True)
    remaining = so_far[-1] - np.vstack([[0.0], so_far[:-1]])
    with np.errstate(under="ignore", over="ignore"):
        return np.exp(logs), np.exp(alpha - so_far), np.exp(beta - remaining)
