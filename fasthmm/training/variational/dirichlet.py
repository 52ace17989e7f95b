"""Beliefs about rows of probabilities. For the counts q and p of a posterior and its prior:

E log θ[i] = ψ(q[i]) - ψ(Σ q)
KL(q || p) = Σ (q - p) E log θ - log B(q) + log B(p),    log B(q) = Σ log Γ(q) - log Γ(Σ q)
"""  # noqa: D400

import copy
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Sequences
from fasthmm.emissions import Categorical
from fasthmm.emissions.family import Family, Sums
from fasthmm.emissions.probabilities import normalised
from fasthmm.inference import checks
from fasthmm.inference.evidence import Evidence, GivenLogs, LogTable
from fasthmm.training.variational.unnormalised import Unnormalised

# It stands for a count of 0, whose expected logarithm of -1 / count must stay finite when summed.
_LEAST_COUNT = 1e-280


def _log_beta(counts: Floats) -> float:
    return float(gammaln(counts).sum() - gammaln(counts.sum(axis=-1)).sum())


class Dirichlet:
    """A `prior` and a `posterior`, both (V,) or (K, V), over distributions along the last axis."""

    def __init__(self, prior: Floats, posterior: Floats) -> None:
        self.prior, self.posterior = prior, posterior
        self._floored_prior = np.maximum(prior, _LEAST_COUNT)
        self._prior_log_beta = _log_beta(self._floored_prior)

    def expected(self) -> tuple[Floats, float]:
        """The expected logarithm of each probability, and the divergence from the prior."""
        counts = np.maximum(self.posterior, _LEAST_COUNT)
        logs = digamma(counts) - digamma(counts.sum(axis=-1, keepdims=True))
        gained = float(((counts - self._floored_prior) * logs).sum())
        return logs, gained - _log_beta(counts) + self._prior_log_beta

    def counting(self, counts: Floats) -> Self:
        """The prior, updated by `counts`."""
        new = copy.copy(self)
        new.posterior = self.prior + counts
        return new

    def mean(self) -> Floats:
        """The posterior's mean. A row with no counts is even."""
        return normalised(np.where(self.posterior.any(axis=-1, keepdims=True), self.posterior, 1.0))


class SymbolBelief(Dirichlet):
    """The `EmissionBelief` about a table (K, V) of symbols' probabilities."""

    def family(self) -> tuple[Family, float]:
        """See `EmissionBelief.family`."""
        logs, divergence = self.expected()
        return _ExpectedSymbols.of(logs=logs), divergence

    def after(self, statistics: Sums, fixed: frozenset[str]) -> Self:
        """See `EmissionBelief.after`."""
        return self if "probabilities" in fixed else self.counting(statistics["counts"])


class _ExpectedSymbols(Unnormalised, Categorical):
    """Symbols with `logs` (K, V), whose exponentials could underflow in every state."""

    logs: Floats

    def evidence(self, shard: Sequences, n_jobs: int | None = 1) -> Evidence:
        """See `Family.evidence`. One more symbol, which any state explains, fills the gaps."""
        (values, gaps), (n_states, n_symbols) = shard.data, self.logs.shape
        symbols, missing = values[:, 0], None if gaps is None else gaps[:, 0]
        checks.check_symbols("X", symbols, n_symbols, missing, n_jobs)
        if missing is not None:
            symbols = np.where(missing, np.int64(n_symbols), symbols)
        table = np.zeros((n_symbols + 1, n_states))
        table[:-1] = self.logs.T
        return LogTable(GivenLogs(table, 0.0), symbols)

    def totals(self, sums: Floats) -> Sums:
        """See `Categorical.totals`."""
        return super().totals(sums[:-1])
