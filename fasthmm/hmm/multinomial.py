"""The estimator for counts that share a number of trials."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.data.sequences import Sequences
from fasthmm.emissions import Multinomial
from fasthmm.emissions.probabilities import normalised
from fasthmm.estimator.starts import random_table
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus


def _totals(shard: Sequences, n_trials: Any) -> set[int]:
    """Check each row's total against `n_trials`, if set; return the least and greatest totals."""
    n_steps, extremes = len(shard.data.values), set()
    wanted = np.nan if n_trials is None else checks.prior("n_trials", n_trials, (n_steps,))
    for rows in checks.row_blocks(shard.data.values):
        totals = np.einsum("td->t", shard.data.floats(rows))
        wrong = abs(totals - np.broadcast_to(wanted, n_steps)[rows]) > 0
        checks.refuse_where("X.sum(axis=1)", totals, wrong, "it must equal n_trials", rows.start)
        extremes |= {np.fmin.reduce(totals), np.fmax.reduce(totals)}
    return {int(total) for total in extremes if not np.isnan(total)}


class MultinomialHMM(BaseHMM):
    """A hidden Markov model that emits, at each step, how many trials fell on each of D features.

    For one symbol a step, use `CategoricalHMM`.

    Parameters
    ----------
    n_trials : int or array-like of shape (n,), optional
        The total of each row, which `fit` checks and `sample` needs. By default any total is
        accepted, and `fit` sets this if all are equal.
    params, init_params : str
        As for `BaseHMM`, with "e" for `emissionprob_`. `BaseHMM` has the other parameters.

    Attributes
    ----------
    emissionprob_ : ndarray of shape (K, D)
    """

    emissionprob_: Floats
    __module__ = "fasthmm.hmm"
    _family = Multinomial
    _letters: ClassVar[dict[str, str]] = BaseHMM._letters | {"e": "emissionprob_"}
    _settings = (*BaseHMM._settings, "n_trials")

    def __init__(
        self,
        n_components: int = 1,
        n_trials: Any = None,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        *,
        n_init: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self._take_arguments(locals())

    _read = staticmethod(Multinomial.read)

    def _emissions(self) -> Multinomial:
        table = self._array("emissionprob_", self.n_components, self._n_columns())
        self.n_features = table.shape[1]
        totals = np.unique([] if self.n_trials is None else self.n_trials)
        return Multinomial.borrowing(table, int(totals[0]) if len(totals) == 1 else None)

    def _measured(self, corpus: Corpus) -> dict[str, Any]:
        found, totals = super()._measured(corpus), set().union(*corpus.each(_totals, self.n_trials))
        if self.n_trials is None and len(totals) == 1:
            found["n_trials"] = np.int64(totals.pop())
        return found

    def _drawn_emissions(self, corpus: Corpus, letters: str) -> dict[str, Any]:
        return random_table(self, letters)

    def _following_labels(self, rows: Floats, labels: Ints, letters: str) -> dict[str, Any]:
        if "e" not in letters:
            return {}
        counts = self.emissionprob_.copy()
        np.add.at(counts, labels, np.nan_to_num(rows))
        return {"emissionprob_": normalised(counts)}
