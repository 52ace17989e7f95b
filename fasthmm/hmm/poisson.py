"""The estimator for independent counts of events."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.emissions.counts import Poisson
from fasthmm.emissions.family import Statistics
from fasthmm.emissions.observations import Observations, read_counts
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus, overall_moments


class PoissonHMM(BaseHMM):
    """A hidden Markov model that emits D independent Poisson counts at each step.

    Parameters
    ----------
    lambdas_prior, lambdas_weight : float or array-like of shape (K, D)
        The shape and the rate of a gamma prior on the means.
    params, init_params : str
        As for `BaseHMM`, with "l" for `lambdas_`. `BaseHMM` has the other parameters.

    Attributes
    ----------
    lambdas_ : ndarray of shape (K, D)
        Each state's mean counts.
    """

    lambdas_: Floats
    _letters: ClassVar[dict[str, str]] = BaseHMM._letters | {"l": "lambdas_"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        lambdas_prior: Any = 0.0,
        lambdas_weight: Any = 0.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
        *,
        n_init: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_components,
            startprob_prior,
            transmat_prior,
            algorithm,
            random_state,
            n_iter,
            tol,
            verbose,
            params,
            init_params,
            implementation,
            n_init=n_init,
            n_jobs=n_jobs,
        )
        self.lambdas_prior = lambdas_prior
        self.lambdas_weight = lambdas_weight

    def _read(self, X: Any) -> Observations:
        return read_counts(X)

    def _family(self) -> Poisson:
        shape = self.n_components, getattr(self, "n_features", None)
        rates = checks.finite_parameter("lambdas_", np.atleast_2d(self._fitted("lambdas_")), shape)
        checks.refuse_where("lambdas_", rates, rates < 0, "a mean count cannot be negative")
        self.lambdas_, self.n_features = rates, rates.shape[1]
        return Poisson(rates)

    def _emission_scalars(self) -> dict[str, int]:
        return {"l": self.n_components * self.n_features}

    def _start_emissions(self, corpus: Corpus) -> None:
        stream = self._continued_stream()
        if not self._needs_init("l", "lambdas_"):
            return
        # A gamma distribution with the mean and the variance of all the counts together.
        moments = corpus.total(overall_moments, "diagonal")
        n_counts = max(moments.weight.sum(), 1.0)
        mean = (moments.weight * moments.means).sum() / n_counts
        variance = moments.scatter(mean - moments.centres).sum() / n_counts
        shape = self.n_components, self.n_features
        if not variance:
            self.lambdas_ = np.full(shape, mean)
            return
        drawn = stream.gamma(mean**2 / variance, variance / mean, shape)
        # For very sparse counts a draw can underflow to 0, which would rule out every event.
        self.lambdas_ = np.maximum(drawn, np.finfo(np.float64).tiny)

    def _follow_labels(self, rows: Floats, labels: Ints, letters: str) -> None:
        if "l" in letters:
            sums, n_seen = self.lambdas_.copy(), np.ones(self.lambdas_.shape)
            np.add.at(sums, labels, np.nan_to_num(rows))
            np.add.at(n_seen, labels, ~np.isnan(rows))
            self.lambdas_ = sums / n_seen

    def _update_emissions(self, statistics: Statistics) -> None:
        if "l" in self.params:
            size = self.n_components, self.n_features
            shape = checks.prior("lambdas_prior", self.lambdas_prior, size)
            rate = checks.prior("lambdas_weight", self.lambdas_weight, size)
            self.lambdas_ = self._family().updated(statistics, shape, rate)
