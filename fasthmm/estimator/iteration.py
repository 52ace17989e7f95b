"""One EM iteration of an estimator: compiled throughout, or through a subclass's hooks."""

from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats
from fasthmm.emissions.family import Statistics
from fasthmm.estimator.core import DENSITY_HOOKS, hook
from fasthmm.estimator.initialisation import Initialisation
from fasthmm.inference import checks
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import LogMatrix
from fasthmm.inference.expectation import expectation
from fasthmm.inference.filtering import log_lattice
from fasthmm.inference.transitions import Transitions
from fasthmm.training.corpus import Corpus, Sequences
from fasthmm.training.steps import e_step, updated_distributions, weighted_score

E_STEP_HOOKS = (
    *DENSITY_HOOKS,
    "_initialize_sufficient_statistics",
    "_accumulate_sufficient_statistics",
)

_CHAIN_OWED = "start and trans are still to be added"


def _as_scaled(logs: Floats, alpha: Floats, beta: Floats) -> tuple[Floats, Floats, Floats]:
    """One sequence's log lattices, as hmmlearn's scaling mode shows them to a hook."""
    so_far = np.logaddexp.reduce(alpha, axis=1, keepdims=True)
    remaining = so_far[-1] - np.vstack([[0.0], so_far[:-1]])
    with np.errstate(under="ignore", over="ignore"):
        return np.exp(logs), np.exp(alpha - so_far), np.exp(beta - remaining)


class Iteration(Initialisation):
    """The E-step and the M-step."""

    def _statistics(self, corpus: Corpus) -> Statistics:
        """The E-step over all the data, with the log-likelihood as ``log_prob``."""
        start, moves, family = self._parameters()
        if family is None or self._overrides(*E_STEP_HOOKS):
            return corpus.total(self._hooked_statistics)
        return corpus.total(e_step, start, moves, family, self.n_jobs)

    def _hooked_statistics(self, shard: Sequences) -> Statistics:
        start, moves, _ = self._parameters()
        given = self._hooked_logs(shard)
        logs = given.values
        batch = shard.batch(Transitions(start, moves), LogMatrix(given), self.n_jobs)
        posteriors = np.zeros(logs.shape)
        counts = expectation(batch, shard.weights, posteriors)
        log_prob = weighted_score(batch, counts.scores, shard.weights)
        statistics = self._initialize_sufficient_statistics()
        with np.errstate(under="ignore"):
            self._accumulate_each(statistics, shard, batch, logs, posteriors)
        # These two come from the whole batch at once, unless the subclass counted its own.
        inherited = statistics.pop(_CHAIN_OWED, False)
        for name, value in ("start", counts.start), ("trans", counts.moves):
            if inherited or not np.any(statistics.get(name, 0)):
                statistics[name] = statistics.get(name, 0) + value
        return {**statistics, "log_prob": log_prob}

    def _accumulate_each(
        self,
        statistics: Statistics,
        shard: Sequences,
        batch: Batch,
        logs: Floats,
        posteriors: Floats,
    ) -> None:
        values, missing = shard.data
        alpha, beta = log_lattice(batch, reverse=False), log_lattice(batch, reverse=True)
        for s, rows in enumerate(map(slice, shard.bounds[:-1], shard.bounds[1:])):
            seen = slice(None) if missing is None else ~missing[rows, 0]
            X = values[rows][seen]
            if len(X) and (not len(shard.weights) or shard.weights[s]):
                lattices = logs[rows], alpha[rows], beta[rows]
                if self.implementation == "scaling":
                    lattices = _as_scaled(*lattices)
                lattice, forward, backward = (part[seen] for part in lattices)
                self._accumulate_sufficient_statistics(
                    statistics, X, lattice, posteriors[rows][seen], forward, backward
                )

    def _family_statistics(self, X: Any, posteriors: Floats) -> Statistics:
        family = self._family()
        if family is None:
            return {}
        evidence = family.evidence(self._read(X))
        padded, sums = np.zeros((len(X), evidence.width)), evidence.new_statistics()
        padded[:, : family.n_states] = posteriors
        evidence.accumulate(sums, 0, len(X), padded)
        return family.named(sums)

    def _update_emissions(self, statistics: Statistics) -> None:
        """The M-step for the emission parameters that `params` names."""

    def _check_update(self, before: dict[str, Any]) -> None:
        """Judge an M-step from the attributes `before`, once a subclass has had its turn."""
        if self._overrides("_do_mstep"):
            self._parameters()

    @hook
    def _initialize_sufficient_statistics(self) -> Statistics:
        """Hook: the empty statistics, a dictionary that each E-step fills."""
        n_states = self.n_components
        nothing = np.empty((0, self._n_columns()), np.int64), np.empty((0, n_states))
        chain = {"nobs": 0, "start": np.zeros(n_states), "trans": np.zeros((n_states, n_states))}
        return chain | self._family_statistics(*nothing)

    @hook
    def _accumulate_sufficient_statistics(
        self,
        stats: Statistics,
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Floats,
        bwdlattice: Floats,
    ) -> None:
        """Hook: add one sequence's observed steps to `stats`. The lattices are (n, K).

        `posteriors` already carries the sequence's weight. The start and transition counts are
        added after the last sequence.
        """
        stats["nobs"] += 1
        stats[_CHAIN_OWED] = True
        for name, value in self._family_statistics(X, posteriors).items():
            stats[name] = stats[name] + value

    @hook
    def _do_mstep(self, stats: Statistics) -> None:
        """Hook: update the parameters that `params` names from `stats`."""
        n_states = self.n_components
        if "s" in self.params:
            prior = checks.prior("startprob_prior", self.startprob_prior, (n_states,))
            self.startprob_ = updated_distributions(self.startprob_, stats["start"], prior)
        if "t" in self.params:
            prior = checks.prior("transmat_prior", self.transmat_prior, (n_states, n_states))
            moves = checks.transition_matrix("transmat_", self.transmat_, n_states)
            self.transmat_ = updated_distributions(moves, stats["trans"], prior)
        self._update_emissions(stats)
