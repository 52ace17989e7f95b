"""The estimator for independent counts of events."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.emissions import Poisson
from fasthmm.estimator.starts import continued
from fasthmm.inference import checks
from fasthmm.model.sampling import passing_stream
from fasthmm.training.corpus import Corpus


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
    __module__ = "fasthmm.hmm"
    _family = Poisson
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
        self._take_arguments(locals())

    _read = staticmethod(Poisson.read)

    def _emissions(self) -> Poisson:
        rates = self._array("lambdas_", self.n_components, self._n_columns())
        self.n_features = rates.shape[1]
        return Poisson.borrowing(rates)

    def _drawn_emissions(self, corpus: Corpus, letters: str) -> dict[str, Any]:
        stream = passing_stream(self.random_state)
        rates = {"lambdas_": self._drawn_rates(corpus, stream)} if "l" in letters else {}
        return rates | continued(self.random_state, stream)

    def _drawn_rates(self, corpus: Corpus, stream: np.random.RandomState) -> Floats:
        """From a gamma distribution with the mean and the variance of all the counts together."""
        moments, shape = corpus.moments("diagonal"), (self.n_components, self.n_features)
        n_counts = max(moments.weight.sum(), 1.0)
        mean = (moments.weight * moments.means).sum() / n_counts
        variance = moments.scatter(mean - moments.centres).sum() / n_counts
        if not variance:
            return np.full(shape, mean)
        drawn = stream.gamma(mean**2 / variance, variance / mean, shape)
        # For very sparse counts a draw can underflow to 0, which would rule out every event.
        return np.maximum(drawn, np.finfo(np.float64).tiny)

    def _following_labels(self, rows: Floats, labels: Ints, letters: str) -> dict[str, Any]:
        if "l" not in letters:
            return {}
        sums, n_seen = self.lambdas_.copy(), np.ones(self.lambdas_.shape)
        np.add.at(sums, labels, np.nan_to_num(rows))
        np.add.at(n_seen, labels, ~np.isnan(rows))
        return {"lambdas_": sums / n_seen}

    def _emission_prior(self, corpus: Corpus | None, fixed: frozenset[str]) -> tuple[Floats, ...]:
        names = "lambdas_prior", "lambdas_weight"
        return tuple(checks.prior(name, getattr(self, name), self.lambdas_.shape) for name in names)
