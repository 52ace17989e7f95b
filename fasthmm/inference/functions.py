"""The array functions: inference for any emission model, given its log-likelihoods."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.inference import algorithms, checks
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import Evidence, GivenLogs, LogMatrix, LogTable
from fasthmm.inference.expectation import expectation
from fasthmm.inference.ragged import joined
from fasthmm.inference.transitions import Transitions

OnImpossible = Literal["raise", "mask"]


class ExpectedCounts(NamedTuple):
    """The result of `expected_counts`.

    Attributes
    ----------
    log_likelihood : ndarray of shape (n_sequences,)
    start : ndarray of shape (K,)
        The expected number of sequences that begin in each state.
    transitions : ndarray or sparse array of shape (K, K)
        The expected number of each move; sparse if `transmat` is.
    emissions : ndarray with the shape of `log_emissions`
        The expected number of times that each state uses each row: the posteriors (n, K) or,
        with `symbols`, each symbol's counts (V, K).
    """

    log_likelihood: Floats
    start: Floats
    transitions: Any
    emissions: Floats


def _batch(
    startprob: ArrayLike | None,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None,
    symbols: ArrayLike | None,
    n_jobs: int | None,
    on_impossible: str = "raise",
) -> Batch:
    if on_impossible not in ("raise", "mask"):
        raise ValueError(f"on_impossible must be 'raise' or 'mask', not {on_impossible!r}")
    if symbols is None:
        log_emissions, lengths = joined("log_emissions", log_emissions, lengths)
    else:
        symbols, lengths = joined("symbols", symbols, lengths, n_columns=1)
    for name, array in ("log_emissions", log_emissions), ("symbols", symbols):
        if isinstance(array, np.ndarray) and np.any(getattr(array, "mask", False)):
            raise ValueError(f"{name} is masked; a missing step has a log-likelihood of 0 instead")
    start = None if startprob is None else checks.distributions("startprob", startprob, (None,))
    n_states = None if start is None else len(start)
    matrix = checks.transition_matrix("transmat", transmat, n_states, zero_rows=True)
    transitions = Transitions(np.zeros(matrix.shape[0]) if start is None else start, matrix)
    logs = GivenLogs.checked("log_emissions", log_emissions, transitions.n_states)
    evidence: Evidence = LogMatrix(logs)
    if symbols is not None:
        picks = checks.integer_vector("symbols", symbols)
        checks.check_symbols("symbols", picks, len(logs.values))
        evidence = LogTable(logs, picks)
    return Batch(transitions, evidence, checks.sequence_bounds(lengths, evidence.n_steps), n_jobs)


def _settle(batch: Batch, scores: Floats, on_impossible: str, out: Array, mask: float) -> None:
    """Raise for an impossible sequence, or write `mask` over its steps of `out`."""
    if on_impossible == "raise":
        algorithms.refuse_impossible(batch, scores)
    elif (scores == -np.inf).any():
        out[np.repeat(scores == -np.inf, np.diff(batch.bounds))] = mask


def log_likelihood(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Compute the log-likelihood of each sequence.

    Parameters
    ----------
    startprob : array-like of shape (K,)
        The first state's distribution.
    transmat : array-like or SciPy sparse matrix of shape (K, K)
        Row i is the distribution of the state after i, or all zeros if nothing can follow i.
    log_emissions : array-like of shape (n, K), or (V, K) with `symbols`
        The log-likelihood of each observation under each state; -inf where it is impossible.
    lengths : array-like of shape (n_sequences,), optional
        How the n steps are cut into sequences. By default they are one, unless `log_emissions` or
        `symbols` is a list with an array for each.
    symbols : array-like of shape (n,), optional
        For each step, the row of `log_emissions` that it uses.
    n_jobs : int, optional
        The most threads to use; by default every core. Results do not depend on it.

    Returns
    -------
    ndarray of shape (n_sequences,)
        It is -inf for an impossible sequence and 0 for an empty one.
    """
    return algorithms.log_likelihoods(
        _batch(startprob, transmat, log_emissions, lengths, symbols, n_jobs)
    )


def forward(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Compute log alpha: log P(observations up to t, state at t).

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, n_jobs
        As for `log_likelihood`.

    Returns
    -------
    ndarray of shape (n, K)
    """
    batch = _batch(startprob, transmat, log_emissions, lengths, symbols, n_jobs)
    return algorithms.log_lattice(batch, reverse=False)


def backward(
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Compute log beta: log P(observations after t | state at t).

    Parameters
    ----------
    transmat, log_emissions, lengths, symbols, n_jobs
        As for `log_likelihood`.

    Returns
    -------
    ndarray of shape (n, K)
    """
    return algorithms.log_lattice(
        _batch(None, transmat, log_emissions, lengths, symbols, n_jobs), reverse=True
    )


def posteriors(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
    out: Floats | None = None,
) -> Floats:
    """Compute P(state at t | the whole sequence).

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, n_jobs
        As for `log_likelihood`.
    on_impossible : {"raise", "mask"}
        Whether an impossible sequence raises `ImpossibleSequenceError` or gets rows of NaN.
    out : ndarray of shape (n, K), optional
        The array to fill, such as a memory map.

    Returns
    -------
    ndarray of shape (n, K)
    """
    batch = _batch(startprob, transmat, log_emissions, lengths, symbols, n_jobs, on_impossible)
    shape = batch.evidence.n_steps, batch.transitions.n_states
    out = checks.output_array(out, shape, log_emissions)
    _settle(batch, algorithms.fill_posteriors(batch, out), on_impossible, out, np.nan)
    return out


def viterbi(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
) -> tuple[Floats, Ints]:
    """Find each sequence's likeliest path.

    Ties go to the lowest state at the last step and to the highest before it, as in hmmlearn.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, n_jobs
        As for `log_likelihood`.
    on_impossible : {"raise", "mask"}
        Whether an impossible sequence raises `ImpossibleSequenceError` or gets -inf and states -1.

    Returns
    -------
    log_prob : ndarray of shape (n_sequences,)
        The joint log-probability of each path and its observations.
    states : ndarray of shape (n,)
    """
    batch = _batch(startprob, transmat, log_emissions, lengths, symbols, n_jobs, on_impossible)
    scores, path = algorithms.viterbi_paths(batch)
    _settle(batch, scores, on_impossible, path, -1)
    return scores, path


def posterior_decode(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
) -> tuple[Floats, Ints]:
    """Find the likeliest state at each step.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, n_jobs, on_impossible
        As for `viterbi`.

    Returns
    -------
    log_prob : ndarray of shape (n_sequences,)
        The joint log-probability of each path and its observations. The likeliest states need not
        form a possible path; it is then -inf.
    states : ndarray of shape (n,)
    """
    batch = _batch(startprob, transmat, log_emissions, lengths, symbols, n_jobs, on_impossible)
    likelihoods, scores, path = algorithms.posterior_paths(batch)
    _settle(batch, likelihoods, on_impossible, path, -1)
    return scores, path


def expected_counts(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
) -> ExpectedCounts:
    """Run the E-step of Baum–Welch, for any emission model.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, n_jobs
        As for `log_likelihood`.
    on_impossible : {"raise", "mask"}
        Whether an impossible sequence raises `ImpossibleSequenceError` or adds no counts.

    Returns
    -------
    ExpectedCounts
        ``(log_likelihood, start, transitions, emissions)``, of shapes (n_sequences,), (K,), (K, K)
        and that of `log_emissions`.
    """
    batch = _batch(startprob, transmat, log_emissions, lengths, symbols, n_jobs, on_impossible)
    n_states = batch.transitions.n_states
    by_step = np.zeros((batch.evidence.n_steps, n_states)) if symbols is None else None
    scores, start, moves, by_symbol = expectation(batch, posteriors_out=by_step)
    if on_impossible == "raise":
        algorithms.refuse_impossible(batch, scores)
    emissions = np.ascontiguousarray(by_symbol[:-1, :n_states]) if by_step is None else by_step
    return ExpectedCounts(scores, start, moves, emissions)
