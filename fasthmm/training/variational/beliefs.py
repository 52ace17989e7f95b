"""One variational iteration. With q the posterior over the parameters θ, and p their prior:

    E-step   the usual one, with exp(E_q log θ) in place of each probability and density
    bound    that E-step's log-likelihood - KL(q || p)
    M-step   q = p, updated by the expected statistics as though they had been observed

No iteration lowers the bound, which lies under the logarithm of the evidence.
"""  # noqa: D400

from typing import NamedTuple, Protocol, Self

import numpy as np

from fasthmm.emissions.family import Family, Sums
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus
from fasthmm.training.steps import Statistics, Step, e_step
from fasthmm.training.variational.dirichlet import Dirichlet
from fasthmm.training.variational.unnormalised import Unnormalised


class EmissionBelief(Protocol):
    """A conjugate prior over a family's parameters, with its posterior."""

    def family(self) -> tuple[Family, float]:
        """The family of the expected log-densities, and the divergence KL(q || p)."""

    def after(self, statistics: Sums, fixed: frozenset[str]) -> Self:
        """The prior updated by that family's `statistics`, but for the parameters `fixed`."""


class Beliefs(NamedTuple):
    """The priors and posteriors of a model. Emissions that a subclass's hooks define have None."""

    start: Dirichlet
    transitions: Dirichlet
    emissions: EmissionBelief | None

    def model(self) -> "ExpectedModel":
        """What the E-step runs on."""
        (start, of_start), (moves, of_moves) = self.start.expected(), self.transitions.expected()
        family, of_emissions = self.emissions.family() if self.emissions else (None, 0.0)
        with np.errstate(under="ignore"):
            return ExpectedModel.of(
                start=np.exp(start),
                transitions=np.exp(moves),
                emissions=family,
                columns=None,
                stationary=False,
                beliefs=self,
                divergence=of_start + of_moves + of_emissions,
            )

    def after(self, found: Statistics, fixed: frozenset[str]) -> "Beliefs":
        """The M-step."""
        with np.errstate(under="ignore"):
            return Beliefs(
                self.start if "start" in fixed else self.start.counting(found.start),
                self.transitions
                if "transitions" in fixed
                else self.transitions.counting(found.moves),
                self.emissions and self.emissions.after(found.emissions, fixed),
            )


class ExpectedModel(Unnormalised, HMM):
    """The model of exp(E_q log θ) under some `beliefs`, with their `divergence` from the priors."""

    beliefs: Beliefs
    divergence: float


def variational_step(
    model: ExpectedModel, corpus: Corpus, fixed: frozenset[str], n_jobs: int | None
) -> Step:
    """One whole iteration. Its score is the bound."""
    found = corpus.total(e_step, model, n_jobs)
    bound, occupancy = (
        found.log_likelihood - model.divergence,
        found.start + found.moves.sum(axis=0),
    )
    return Step(model.beliefs.after(found, fixed).model(), [bound], occupancy)
