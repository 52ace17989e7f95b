"""The result of `fit`."""

import dataclasses
import functools
import math
from types import SimpleNamespace
from typing import Any

from fasthmm.arrays import Floats
from fasthmm.data.observations import Observations
from fasthmm.data.sequences import Sequences
from fasthmm.display.summary import Summary
from fasthmm.fitting import errors, report
from fasthmm.model.hmm import HMM
from fasthmm.storage import migrations


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """A fitted model, with what is needed to trust it. It keeps a copy of the data for that.

    Attributes
    ----------
    model : HMM
    log_likelihood : float
        Weighted, and joint with any labels.
    n_parameters : int
        The values that were free: not those fixed or masked, nor a stationary start.
    converged : bool
    shares : ndarray of shape (K,)
        Each state's share of the steps.
    fixed : frozenset of str
        The parameters that were not estimated.
    n_starts, n_finished, n_agreed : int
        How many starts were tried, how many of those ran to the end, and how many found this fit.
    n_iterations : int
        Of all the starts together.
    n_missing : int
        The values that the data lacked.
    separated : tuple of (int, int)
        The moves of a `Logit` that the covariates decide perfectly; it has no finite maximum then.
    """

    __module__ = "fasthmm"

    model: HMM
    log_likelihood: float
    n_parameters: int
    shares: Floats
    fixed: frozenset[str]
    converged: bool
    n_iterations: int
    n_starts: int
    n_finished: int
    n_agreed: int
    n_missing: int
    separated: tuple[tuple[int, int], ...]
    _shard: Sequences

    @property
    def aic(self) -> float:
        """Akaike's information criterion; lower is better."""
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian information criterion; lower is better. Missing steps do not count."""
        return (
            math.log(max(1.0, self._shard.n_observed())) * self.n_parameters
            - 2 * self.log_likelihood
        )

    @functools.cached_property
    def _errors(self) -> errors.Errors:
        return errors.standard_errors(self.model, self._shard, self.fixed, self.n_parameters)

    @property
    def standard_errors(self) -> SimpleNamespace:
        """From the observed information, shaped as the model, as in ``.emissions.rates``.

        A value has NaN if it is fixed, on its boundary, or not pinned down by the data; `summary`
        says which. They are computed when first asked for, with two E-steps for each parameter.
        """
        return self._errors.shaped(self.model)

    def summary(self) -> Summary:
        """Show the estimates with their errors, each state's share and stay, and the search."""
        too_many = max(self.n_parameters, self.model.n_states) > errors.MAX_PARAMETERS
        return report.summary(self, self._shard, None if too_many else self._errors)

    def __repr__(self) -> str:
        return f"<Fit: {report.title(self.model)}, log-likelihood {self.log_likelihood:.4f}>"

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return migrations.stamped(state | {"_shard": (*self._shard.data, *self._shard[1:])})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrations.unstamped(state)[1]
        values, missing, *rest = state["_shard"]
        self.__dict__.update(state, _shard=Sequences(Observations(values, missing), *rest))
