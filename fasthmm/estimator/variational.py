"""A variational estimator: attributes that convert to `Beliefs` for a fit, and back after it.

Its queries are those of any estimator, on point estimates that a fit leaves beside the posteriors.
"""

from typing import Any, ClassVar, cast

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.estimator.estimator import Estimator
from fasthmm.estimator.trainer import Run, Start, Trainer
from fasthmm.inference import checks
from fasthmm.model.hmm import HMM
from fasthmm.model.sampling import passing_stream
from fasthmm.training import diagnostics
from fasthmm.training.corpus import Corpus
from fasthmm.training.steps import Allowance, Step
from fasthmm.training.variational.beliefs import (
    Beliefs,
    EmissionBelief,
    ExpectedModel,
    variational_step,
)
from fasthmm.training.variational.dirichlet import Dirichlet

#: What follows a parameter's stem in the names of its two attributes.
SIDES = "_prior_", "_posterior_"


def dirichlet_attributes(stem: str, belief: Dirichlet) -> dict[str, Floats]:
    """The prior, the posterior and the point estimate of the probabilities `stem`."""
    values = belief.prior, belief.posterior, belief.mean()
    return {stem + side: value for side, value in zip((*SIDES, "_"), values, strict=True)}


class VariationalEstimator(Estimator):
    """See `fasthmm.base.VariationalBaseHMM`. A family's estimator defines the last two methods."""

    #: The stems of the attributes behind each letter of `params` and `init_params`.
    _stems: ClassVar[dict[str, tuple[str, ...]]] = {"s": ("startprob",), "t": ("transmat",)}

    def _beliefs(self) -> Beliefs:
        """The checked priors and posteriors."""
        n_states = self._n_states()
        return Beliefs(
            Dirichlet(*self._counts("startprob", n_states)),
            Dirichlet(*self._counts("transmat", n_states, n_states)),
            self._emission_belief(),
        )

    def _counts(self, stem: str, *shape: int) -> list[Floats]:
        """The checked prior and posterior of a Dirichlet distribution."""
        return [self._weights(stem + side, *shape) for side in SIDES]

    def _weights(self, name: str, *shape: int) -> Floats:
        """An attribute that must be finite and not negative."""
        return checks.prior(name, checks.parameter(name, self._fitted(name), shape), shape)

    def _believing(self, beliefs: Beliefs, drawn: str = "") -> dict[str, Any]:
        """Writable attributes for `beliefs`. The point estimate of a fixed parameter stays."""
        found = dirichlet_attributes("startprob", beliefs.start)
        found |= dirichlet_attributes("transmat", beliefs.transitions)
        found |= self._emission_attributes(beliefs.emissions)
        kept = {n for k, n in self._letters.items() if k not in self.params + drawn} & {*vars(self)}
        return {name: np.array(value)[()] for name, value in found.items() if name not in kept}

    def _start_beliefs(self, corpus: Corpus) -> tuple[Beliefs, str]:
        """Set the attributes as hmmlearn's fit starts them. Return them, and the letters drawn."""
        letters = "".join(
            letter
            for letter, stems in self._stems.items()
            if any(self._needs_init(letter, stem + side) for stem in stems for side in SIDES)
        )
        size, stream, drawn = corpus.size(), passing_stream(self.random_state), {}
        even = np.full(n_states := self._n_states(), 1 / n_states)
        chain = {"s": ((), size.n_counted), "t": ((n_states,), size.n_steps / n_states)}
        for letter, (rows, weight) in chain.items():
            if letter in letters:
                (stem,), shares = self._stems[letter], stream.dirichlet(even, rows)
                drawn[f"{stem}_prior_"] = self._given_prior(stem, even[0], shares.shape)
                # A sparse random start could rule out the labelled paths.
                drawn[f"{stem}_posterior_"] = weight * np.where(size.n_labelled, even, shares)
        self._set(drawn | self._drawn_emissions(corpus, letters))
        self._set(self._believing(beliefs := self._beliefs(), letters))
        return beliefs, letters

    def _given_prior(self, stem: str, default: Any, shape: tuple[int, ...]) -> Floats:
        """The constructor's prior for `stem`, or else the `default`, broadcast to `shape`."""
        given = getattr(self, name := f"{stem}_prior")
        signed = stem in ("means", "scale")
        return np.full(
            shape, default if given is None else checks.prior(name, given, shape, signed)
        )

    def _emission_belief(self) -> EmissionBelief | None:
        """The checked belief that the attributes describe."""
        return None

    def _emission_attributes(self, belief: Any) -> dict[str, Any]:
        """The inverse of `_emission_belief`, with the point estimates."""
        return {}


class VariationalTrainer(Trainer):
    """One call of a variational `fit`. Its models are `ExpectedModel`s."""

    def start(self, seed: Any) -> Start:
        """See `Trainer.start`."""
        corpus, ready = self.corpus, cast(VariationalEstimator, self.measured(seed))
        beliefs, letters = ready._start_beliefs(corpus)
        ready._converted()  # its checks
        fixed = ready._fixed_parameters()

        def step(model: HMM, _: Allowance) -> Step:
            return variational_step(cast(ExpectedModel, model), corpus, fixed, ready.n_jobs)

        return Start(ready, ready._imposed(ready._zeros(), letters), beliefs.model(), step)

    def update(self, ready: Any, model: Any) -> None:
        """See `Trainer.update`."""
        ready._set(ready._believing(model.beliefs))

    def final_score(self) -> float:
        """The last bound."""
        history = self.estimator.monitor_.history
        return history[-1] if history else -np.inf

    def diagnosis(self, run: Run) -> str | None:
        """See `Trainer.diagnosis`. States that end unused, and so alike, are intended here."""
        return diagnostics.still_gaining(self.estimator.monitor_, self.corpus.size().unit)
