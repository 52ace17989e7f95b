"""Baum–Welch for symbols, as a function of arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Floats
from fasthmm.data.observations import Observations
from fasthmm.data.sequences import Sequences
from fasthmm.emissions import Categorical
from fasthmm.inference import checks
from fasthmm.inference.ragged import joined
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.em import run_em

_NAMES = {"transitions": "transmat", "probabilities": "emissionprob"}


class BaumWelchResult(NamedTuple):
    """The result of `baum_welch`.

    Attributes
    ----------
    startprob : ndarray of shape (K,)
    transmat : ndarray or sparse array of shape (K, K)
    emissionprob : ndarray of shape (K, V)
    log_likelihoods : ndarray of shape (n_iterations,)
        That of the parameters which each iteration began with.
    """

    startprob: Floats
    transmat: Any
    emissionprob: Floats
    log_likelihoods: Floats


def baum_welch(
    startprob: ArrayLike,
    transmat: Any,
    emissionprob: ArrayLike,
    symbols: ArrayLike,
    lengths: ArrayLike | None = None,
    n_iter: int = 10,
    tol: float = 0.01,
    *,
    n_jobs: int | None = None,
) -> BaumWelchResult:
    """Improve a categorical model by EM. The arguments are not changed, and zeros stay zeros.

    Parameters
    ----------
    startprob : array-like of shape (K,)
    transmat : array-like or SciPy sparse matrix of shape (K, K)
    emissionprob : array-like of shape (K, V)
        The model to start from.
    symbols : array-like of shape (n,)
        Integers from 0 to V - 1, or a list with an array of them for each sequence.
    lengths : array-like of shape (n_sequences,), optional
        How the n steps are cut into sequences. By default they are one.
    n_iter : int
        The most iterations.
    tol : float
        Stop when an iteration gains less log-likelihood than this.
    n_jobs : int, optional
        The most threads to use; by default every core.

    Returns
    -------
    BaumWelchResult
        ``(startprob, transmat, emissionprob, log_likelihoods)``.
    """
    start = checks.distributions("startprob", startprob, (None,))
    table = checks.parameter("emissionprob", emissionprob, (len(start), None))
    with checks.renamed(_NAMES):
        model = HMM.borrowing(start, transmat, Categorical.borrowing(table))
    symbols, lengths = joined("symbols", symbols, lengths, n_columns=1)
    picks = checks.integer_vector("symbols", symbols)
    checks.check_symbols("symbols", picks, table.shape[1])
    bounds = checks.sequence_bounds(lengths, len(picks))
    corpus = LocalCorpus(Sequences(Observations(picks[:, np.newaxis]), bounds))
    last, monitor = run_em(model, corpus, n_iter, tol, n_jobs)
    model = last.model if last else model
    found = model.start, model.transitions, model.emissions.parameters["probabilities"]
    start, moves, table = (part.copy() for part in found)
    return BaumWelchResult(start, moves, table, np.array(monitor.history))
