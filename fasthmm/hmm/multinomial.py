"""The estimator for counts that share a number of trials."""

from typing import Any, ClassVar

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.base import BaseHMM
from fasthmm.emissions.counts import Multinomial
from fasthmm.emissions.family import Statistics, normalised
from fasthmm.emissions.observations import Observations, read_counts
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus, Sequences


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
    _letters: ClassVar[dict[str, str]] = BaseHMM._letters | {"e": "emissionprob_"}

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
        self.n_trials = n_trials

    def _read(self, X: Any) -> Observations:
        data = read_counts(X).whole_steps("a multinomial")
        if data.values.shape[1] == 1:
            raise ValueError(
                "X has one column, but MultinomialHMM takes a count for each outcome; for one "
                "symbol a step, use CategoricalHMM"
            )
        return data

    def _family(self) -> Multinomial:
        shape = self.n_components, getattr(self, "n_features", None)
        given = np.atleast_2d(self._fitted("emissionprob_"))
        self.emissionprob_ = checks.distributions("emissionprob_", given, shape)
        self.n_features = self.emissionprob_.shape[1]
        return Multinomial(self.emissionprob_, self.n_trials)

    def _emission_scalars(self) -> dict[str, int]:
        return {"e": self.n_components * (self.n_features - 1)}

    def _take_n_features(self, corpus: Corpus) -> None:
        super()._take_n_features(corpus)
        totals = set().union(*corpus.each(_totals, self.n_trials))
        if self.n_trials is None and len(totals) == 1:
            self.n_trials = np.int64(totals.pop())

    def _start_emissions(self, corpus: Corpus) -> None:
        stream = self._continued_stream()
        if self._needs_init("e", "emissionprob_"):
            drawn = stream.random_sample((self.n_components, self.n_features))
            self.emissionprob_ = normalised(drawn, drawn)

    def _follow_labels(self, rows: Floats, labels: Ints, letters: str) -> None:
        if "e" in letters:
            counts = self.emissionprob_.copy()
            np.add.at(counts, labels, np.nan_to_num(rows))
            self.emissionprob_ = normalised(counts, counts)

    def _update_emissions(self, statistics: Statistics) -> None:
        if "e" in self.params:
            self.emissionprob_ = self._family().updated(statistics)
