"""Baum–Welch for symbols, as a function of arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Floats
from fasthmm.emissions.categorical import Categorical
from fasthmm.emissions.family import Statistics
from fasthmm.emissions.observations import Observations
from fasthmm.inference import checks
from fasthmm.inference.ragged import joined
from fasthmm.training.corpus import Sequences
from fasthmm.training.em import run_em
from fasthmm.training.monitor import ConvergenceMonitor
from fasthmm.training.steps import e_step, updated_distributions

_NO_PRIOR = np.array(1.0)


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
    start = checks.distributions("startprob", startprob, (None,)).copy()
    moves = checks.transition_matrix("transmat", transmat, len(start)).copy()
    family = Categorical(
        checks.distributions("emissionprob", emissionprob, (len(start), None)).copy()
    )
    symbols, lengths = joined("symbols", symbols, lengths, n_columns=1)
    picks = checks.integer_vector("symbols", symbols)
    checks.check_symbols("symbols", picks, family.n_features)
    shard = Sequences(
        Observations(picks[:, np.newaxis]), checks.sequence_bounds(lengths, len(picks))
    )

    def m_step(statistics: Statistics) -> None:
        nonlocal start, moves, family
        start = updated_distributions(start, statistics["start"], _NO_PRIOR)
        moves = updated_distributions(moves, statistics["trans"], _NO_PRIOR)
        family = Categorical(family.updated(statistics, _NO_PRIOR))

    n_iter = checks.count_argument("n_iter", n_iter, 0)
    monitor = ConvergenceMonitor(checks.real_argument("tol", tol), n_iter, verbose=False)
    run_em(lambda: e_step(shard, start, moves, family, n_jobs), m_step, monitor, n_iter)
    return BaumWelchResult(start, moves, family.probabilities, np.array(monitor.history))
