"""The estimator for symbols."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.emissions.categorical import Categorical
from fasthmm.emissions.family import Statistics, normalised
from fasthmm.emissions.observations import Observations, read_symbols
from fasthmm.estimator.core import hook
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus, Sequences

#: The most emission probabilities that `fit` makes, so that one stray symbol cannot exhaust memory.
MAX_TABLE_CELLS = 2**29
#: The same, where there are many more symbols than steps, so that most of them cannot occur.
MAX_UNSEEN_CELLS = 2**24


def _check_symbols(shard: Sequences, limit: int) -> None:
    values, missing = shard.data
    checks.check_symbols("X", values[:, 0], limit, None if missing is None else missing[:, 0])


def _n_symbols(shard: Sequences) -> int:
    _check_symbols(shard, np.iinfo(np.int64).max)
    values, missing = shard.data
    return int(values.max() if missing is None else values.max(where=~missing, initial=0)) + 1


class CategoricalHMM(BaseHMM):
    """A hidden Markov model that emits one symbol, an integer from 0 to V - 1, at each step.

    Parameters
    ----------
    emissionprob_prior : float or array-like of shape (K, V)
        The parameters of a Dirichlet prior; 1 is no prior.
    n_features : int, optional
        V. By default it is taken from `emissionprob_`, or from the largest symbol given to `fit`.
    params, init_params : str
        As for `BaseHMM`, with "e" for `emissionprob_`. `BaseHMM` has the other parameters.

    Attributes
    ----------
    emissionprob_ : ndarray of shape (K, V)
    """

    emissionprob_: Floats
    _letters: ClassVar[dict[str, str]] = BaseHMM._letters | {"e": "emissionprob_"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        *,
        emissionprob_prior: Any = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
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
        self.emissionprob_prior = emissionprob_prior
        self.n_features = n_features

    def _read(self, X: Any) -> Observations:
        return read_symbols(X)

    def _n_columns(self) -> int:
        return 1

    def _family(self) -> Categorical:
        shape = self.n_components, self.n_features
        given = np.atleast_2d(self._fitted("emissionprob_"))
        self.emissionprob_ = checks.distributions("emissionprob_", given, shape)
        self.n_features = self.emissionprob_.shape[1]
        return Categorical(self.emissionprob_)

    def _emission_scalars(self) -> dict[str, int]:
        return {"e": self.n_components * (self.n_features - 1)}

    def _take_n_features(self, corpus: Corpus) -> None:
        if (
            self.n_features is None
            and "e" not in self.init_params
            and hasattr(self, "emissionprob_")
        ):
            self._family()
        if self.n_features is not None:
            corpus.each(_check_symbols, checks.count_argument("n_features", self.n_features, 1))
            return
        n_symbols = max(corpus.each(_n_symbols))
        limit = MAX_UNSEEN_CELLS if n_symbols > 16 * corpus.size().n_steps else MAX_TABLE_CELLS
        if n_symbols * max(8, self._n_states()) > limit:
            raise ValueError(
                f"the largest symbol in X is {n_symbols - 1}, which would take over {limit:,} "
                "expected counts; number the symbols from 0, as "
                "numpy.unique(X, return_inverse=True) does, or set n_features if it is meant"
            )
        self.n_features = n_symbols

    def _known_columns(self) -> int:
        return 1

    @hook
    def _check_and_set_n_features(self, X: Array) -> None:
        super()._check_and_set_n_features(np.reshape(X, (-1, 1)))

    def _start_emissions(self, corpus: Corpus) -> None:
        stream = self._continued_stream()
        if self._needs_init("e", "emissionprob_"):
            drawn = stream.random_sample((self.n_components, self.n_features))
            self.emissionprob_ = normalised(drawn, drawn)

    def _follow_labels(self, rows: Floats, labels: Ints, letters: str) -> None:
        if "e" in letters:
            seen, counts = ~np.isnan(rows[:, 0]), self.emissionprob_.copy()
            np.add.at(counts, (labels[seen], rows[seen, 0].astype(np.int64)), 1.0)
            self.emissionprob_ = normalised(counts, counts)

    def _update_emissions(self, statistics: Statistics) -> None:
        if "e" in self.params:
            shape = self.n_components, self.n_features
            prior = checks.prior("emissionprob_prior", self.emissionprob_prior, shape)
            self.emissionprob_ = Categorical(self.emissionprob_).updated(statistics, prior)
