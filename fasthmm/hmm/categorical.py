"""The estimator for symbols."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.data.sequences import Sequences
from fasthmm.emissions import Categorical
from fasthmm.emissions.probabilities import normalised
from fasthmm.estimator.starts import random_table
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus

#: The most emission probabilities that `fit` makes, so that one stray symbol cannot exhaust memory.
MAX_TABLE_CELLS = 2**29
#: The same, where there are many more symbols than steps, so that most of them cannot occur.
MAX_UNSEEN_CELLS = 2**24


def _check_symbols(shard: Sequences, limit: int, n_jobs: int | None = 1) -> None:
    values, missing = shard.data
    gaps = None if missing is None else missing[:, 0]
    checks.check_symbols("X", values[:, 0], limit, gaps, n_jobs)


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
    __module__ = "fasthmm.hmm"
    _family = Categorical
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
        self._take_arguments(locals())

    _read = staticmethod(Categorical.read)

    def _emissions(self) -> Categorical:
        table = self._array("emissionprob_", self.n_components, self.n_features)
        self.n_features = table.shape[1]
        return Categorical.borrowing(table)

    def _n_columns(self) -> int:
        return 1

    def _measured(self, corpus: Corpus) -> dict[str, Any]:
        known = self.n_features
        if known is None and "e" not in self.init_params and hasattr(self, "emissionprob_"):
            known = self._array("emissionprob_", self.n_components, None).shape[1]
        if known is not None:
            corpus.each(_check_symbols, checks.count_argument("n_features", known, 1), self.n_jobs)
            return {"n_features": known}
        n_symbols = max(corpus.each(_n_symbols))
        limit = MAX_UNSEEN_CELLS if n_symbols > 16 * corpus.size().n_steps else MAX_TABLE_CELLS
        if n_symbols * max(8, self._n_states()) > limit:
            raise ValueError(
                f"the largest symbol in X is {n_symbols - 1}, which would take over {limit:,} "
                "expected counts; number the symbols from 0, as "
                "numpy.unique(X, return_inverse=True) does, or set n_features if it is meant"
            )
        return {"n_features": n_symbols}

    def _drawn_emissions(self, corpus: Corpus, letters: str) -> dict[str, Any]:
        return random_table(self, letters)

    def _following_labels(self, rows: Floats, labels: Ints, letters: str) -> dict[str, Any]:
        if "e" not in letters:
            return {}
        counts = self.emissionprob_ + self._labelled_counts(rows, labels)
        return {"emissionprob_": normalised(counts)}

    def _labelled_counts(self, rows: Floats, labels: Ints) -> Floats:
        """How often each state (K,) emits each symbol (V,) in the labelled `rows` (m, 1)."""
        seen, counts = ~np.isnan(rows[:, 0]), np.zeros((self.n_components, self.n_features))
        np.add.at(counts, (labels[seen], rows[seen, 0].astype(np.int64)), 1.0)
        return counts

    def _emission_prior(self, corpus: Corpus | None, fixed: frozenset[str]) -> Floats:
        return checks.prior("emissionprob_prior", self.emissionprob_prior, self.emissionprob_.shape)
