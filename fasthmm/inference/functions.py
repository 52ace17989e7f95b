"""The array functions: inference for any emission model, given its log-likelihoods."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.inference import algorithms, checks
from fasthmm.inference.alternatives import drawn_paths, ranked_paths
from fasthmm.inference.batch import Batch
from fasthmm.inference.expectation import expectation
from fasthmm.inference.given import GivenMatrices
from fasthmm.inference.problem import Problem
from fasthmm.inference.scratch import NO_VALUES

OnImpossible = Literal["raise", "mask"]

#: The most values that `nbest` and `sample_paths` may need: the states, and a few for each path.
MAX_PATH_CELLS = 2**31
_CELLS_PER_PATH = 10


class ExpectedCounts(NamedTuple):
    """The result of `expected_counts`.

    Attributes
    ----------
    log_likelihood : ndarray of shape (n_sequences,)
    start : ndarray of shape (K,)
        The expected number of sequences that begin in each state.
    transitions : ndarray or sparse array with the shape of `transmat`
        The expected number of each move, for each matrix; sparse if `transmat` is.
    emissions : ndarray with the shape of `log_emissions`
        The expected number of times that each state uses each row: the posteriors (n, K) or,
        with `symbols`, each symbol's counts (V, K).
    """

    log_likelihood: Floats
    start: Floats
    transitions: Any
    emissions: Floats


def _settle(batch: Batch, scores: Floats, on_impossible: str, out: Array, mask: float) -> None:
    """Raise for an impossible sequence, or write `mask` over its steps of `out` (n, ...)."""
    if on_impossible == "raise":
        algorithms.refuse_impossible(batch, scores)
    elif (scores == -np.inf).any():
        out[np.repeat(scores == -np.inf, np.diff(batch.bounds))] = mask


def _check_choice(on_impossible: str) -> None:
    if on_impossible not in ("raise", "mask"):
        raise ValueError(f"on_impossible must be 'raise' or 'mask', not {on_impossible!r}")


def _probabilities(
    fill: Callable[[Batch, Floats], Floats],
    problem: Problem,
    on_impossible: str,
    out: Floats | None,
    source: Any,
) -> Floats:
    """The distribution of each step's state that `fill` finds, in `out` if there is one."""
    _check_choice(on_impossible)
    batch, padding = problem.batch, problem.padding
    shape = batch.evidence.n_steps, batch.transitions.n_states
    if padding and out is not None:
        checks.output_array(out, (*padding.shape, shape[1]), source)
    rows = checks.output_array(None if padding else out, shape, source)
    _settle(batch, fill(batch, rows), on_impossible, rows, np.nan)
    return padding.padded(rows, 0.0, out) if padding else rows


def counts_of(
    problem: Problem, weights: Floats = NO_VALUES, dtype: Any = np.float64
) -> ExpectedCounts:
    """The E-step, perhaps with `weights` (n_sequences,). An impossible sequence adds nothing.

    Padded posteriors have the `dtype`.
    """
    batch, evidence, moves = problem.batch, problem.batch.evidence, problem.batch.transitions
    padded = problem.padded_logs.collect(dtype) if problem.padded_logs else None
    flat = padded is None and not problem.has_symbols
    by_step = np.zeros((evidence.n_steps, moves.n_states)) if flat else None
    if isinstance(moves, GivenMatrices):
        moves.counts = np.zeros((evidence.n_steps, moves.n_states, moves.n_states))
    scores, start, counts, by_symbol = expectation(batch, weights, by_step)
    if isinstance(moves, GivenMatrices):
        _settle(batch, scores, "mask", moves.counts, 0.0)
        counts = problem.padded(moves.counts)
    elif moves.stepwise:
        counts = counts.reshape(problem.transmat_shape)
    if padded is not None:
        emissions = padded
        emissions[scores == -np.inf] = 0.0
    elif by_step is None:
        emissions = np.ascontiguousarray(by_symbol[:-1, : moves.n_states])
    else:
        emissions = by_step
    return ExpectedCounts(problem.restored(scores), start, counts, emissions)


def log_likelihood(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Compute the log-likelihood of each sequence.

    Parameters
    ----------
    startprob : array-like of shape (K,)
        The first state's distribution.
    transmat : array-like or SciPy sparse matrix of shape (K, K), or array-like of shape (n, K, K)
        Row i is the distribution of the state after i, or all zeros if nothing can follow i. Of n
        matrices, matrix t governs the move into step t, and that of a first step is not read.
    log_emissions : array-like of shape (n, K) or (B, T, K), or (V, K) with `symbols`
        The log-likelihood of each observation under each state; -inf where it is impossible. An
        array (B, T, K) is a padded batch, whose padding is never read. Every other argument and
        result with an axis of n steps then has the axes (B, T), padded with 0, or -1 for states.
    lengths : array-like of shape (n_sequences,), optional
        How the n steps are cut into sequences. By default they are one, unless `log_emissions` or
        `symbols` is a list with an array for each. A padded batch has B, which are T by default.
    symbols : array-like of shape (n,), or (B, T) with `lengths`, optional
        For each step, the row of `log_emissions` that it uses.
    transition_index : array-like of shape (n,), optional
        For each step, the matrix of a `transmat` (M, K, K) that governs the move into it. That of
        a first step is not read.
    log_scores : bool
        Whether `startprob`, `transmat` and `end` are log-scores, which need not sum to anything
        and are -inf for what is forbidden. The result is then the log-partition function.
    end : array-like of shape (K,), optional
        The weight of finishing in each state. A row of `transmat` may sum to 1 with or without it.
    n_jobs : int, optional
        The most threads to use; by default every core. Results do not depend on it.

    Returns
    -------
    ndarray of shape (n_sequences,)
        It is -inf for an impossible sequence and 0 for an empty one.
    """
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("sums", startprob, transmat, log_emissions, lengths, *options)
    return problem.restored(algorithms.log_likelihoods(problem.batch))


def forward(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Compute log alpha: log P(observations up to t, state at t). It does not depend on `end`.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.

    Returns
    -------
    ndarray of shape (n, K)
    """
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("rows", startprob, transmat, log_emissions, lengths, *options)
    return problem.restored_lattice(algorithms.log_lattice(problem.batch, False), False)


def backward(
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Compute log beta: log P(observations after t, and the end | state at t).

    Parameters
    ----------
    transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.

    Returns
    -------
    ndarray of shape (n, K)
    """
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("rows", None, transmat, log_emissions, lengths, *options)
    batch, log_end = problem.batch, problem.log_end
    last = None if log_end is None else batch.transitions.padded_logs(log_end)
    return problem.restored_lattice(algorithms.log_lattice(batch, True, last), True)


def filtered(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
    out: Floats | None = None,
) -> Floats:
    """Compute P(state at t | observations up to t). It does not depend on `end`.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.
    on_impossible, out
        As for `posteriors`.

    Returns
    -------
    ndarray of shape (n, K)
    """
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("rows", startprob, transmat, log_emissions, lengths, *options)
    return _probabilities(algorithms.fill_filter, problem, on_impossible, out, log_emissions)


def posteriors(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
    out: Floats | None = None,
) -> Floats:
    """Compute P(state at t | the whole sequence).

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.
    on_impossible : {"raise", "mask"}
        Whether an impossible sequence raises `ImpossibleSequenceError` or gets rows of NaN.
    out : ndarray of shape (n, K), optional
        The array to fill, such as a memory map.

    Returns
    -------
    ndarray of shape (n, K)
    """
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("sums", startprob, transmat, log_emissions, lengths, *options)
    return _probabilities(algorithms.fill_posteriors, problem, on_impossible, out, log_emissions)


def viterbi(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
) -> tuple[Floats, Ints]:
    """Find each sequence's likeliest path.

    Ties go to the lowest state at the last step and to the highest before it, as in hmmlearn.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.
    on_impossible : {"raise", "mask"}
        Whether an impossible sequence raises `ImpossibleSequenceError` or gets -inf and states -1.

    Returns
    -------
    log_prob : ndarray of shape (n_sequences,)
        The joint log-probability of each path and its observations.
    states : ndarray of shape (n,)
    """
    _check_choice(on_impossible)
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("paths", startprob, transmat, log_emissions, lengths, *options)
    scores, path = algorithms.viterbi_paths(problem.batch)
    _settle(problem.batch, scores, on_impossible, path, -1)
    return problem.restored(scores), problem.padded(path, -1)


def posterior_decode(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
) -> tuple[Floats, Ints]:
    """Find the likeliest state at each step.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.
    on_impossible : {"raise", "mask"}
        As for `viterbi`.

    Returns
    -------
    log_prob : ndarray of shape (n_sequences,)
        The joint log-probability of each path and its observations. The likeliest states need not
        form a possible path; it is then -inf.
    states : ndarray of shape (n,)
    """
    _check_choice(on_impossible)
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("sums", startprob, transmat, log_emissions, lengths, *options)
    likelihoods, scores, path = algorithms.posterior_paths(problem.batch)
    _settle(problem.batch, likelihoods, on_impossible, path, -1)
    return problem.restored(scores), problem.padded(path, -1)


def _path_count(name: str, count: Any, batch: Batch) -> int:
    """Check how many paths are asked for each sequence."""
    most = max(
        1, MAX_PATH_CELLS // (batch.evidence.n_steps + _CELLS_PER_PATH * batch.n_sequences + 1)
    )
    if checks.count_argument(name, count, 1) > most:
        raise ValueError(f"{name} is {count}, but a batch of this size allows at most {most}")
    return int(count)


def _padded_paths(problem: Problem, paths: Ints) -> Ints:
    """`paths` (m, n), or for a padded batch (m, B, T)."""
    return np.moveaxis(problem.padded(paths.T, -1), -1, 0)


def nbest(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    n: int = 5,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
) -> tuple[Floats, Ints]:
    """Find each sequence's `n` likeliest paths, best first.

    Row 0 of each result is what `viterbi` returns. Where a sequence has fewer than `n` possible
    paths, the rest are -inf and -1.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.
    n : int
        How many paths for each sequence.
    on_impossible : {"raise", "mask"}
        As for `viterbi`.

    Returns
    -------
    log_prob : ndarray of shape (n, n_sequences)
        The joint log-probability of each path and its observations.
    states : ndarray of shape (n, n_steps)
    """
    _check_choice(on_impossible)
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("paths", startprob, transmat, log_emissions, lengths, *options)
    scores, paths = ranked_paths(problem.batch, _path_count("n", n, problem.batch))
    _settle(problem.batch, scores[0], on_impossible, paths.T, -1)
    return problem.restored(scores), _padded_paths(problem, paths)


def sample_paths(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    n_paths: int = 1,
    random_state: Any = None,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
) -> Ints:
    """Draw whole paths from P(states | the whole sequence), independently for each sequence.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.
    n_paths : int
        How many paths for each sequence.
    random_state : int, Generator or RandomState, optional
        The source of the draws; by default a fresh one.
    on_impossible : {"raise", "mask"}
        Whether an impossible sequence raises `ImpossibleSequenceError` or gets the states -1.

    Returns
    -------
    ndarray of shape (n_paths, n)
    """
    _check_choice(on_impossible)
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("sums", startprob, transmat, log_emissions, lengths, *options)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    n_paths = _path_count("n_paths", n_paths, problem.batch)
    generator = np.random.default_rng(random_state)
    scores, paths = drawn_paths(problem.batch, n_paths, generator)
    _settle(problem.batch, scores, on_impossible, paths.T, -1)
    return _padded_paths(problem, paths)


def expected_counts(
    startprob: ArrayLike,
    transmat: Any,
    log_emissions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    symbols: ArrayLike | None = None,
    transition_index: ArrayLike | None = None,
    log_scores: bool = False,
    end: ArrayLike | None = None,
    n_jobs: int | None = None,
    on_impossible: OnImpossible = "raise",
) -> ExpectedCounts:
    """Run the E-step of Baum–Welch, for any emission model.

    Parameters
    ----------
    startprob, transmat, log_emissions, lengths, symbols, transition_index, log_scores, end, n_jobs
        As for `log_likelihood`.
    on_impossible : {"raise", "mask"}
        Whether an impossible sequence raises `ImpossibleSequenceError` or adds no counts.

    Returns
    -------
    ExpectedCounts
        ``(log_likelihood, start, transitions, emissions)``, of the shape (n_sequences,) and those
        of `startprob`, `transmat` and `log_emissions`. With `log_scores`, the last three are the
        gradients of the summed log-partition function.
    """
    _check_choice(on_impossible)
    options = symbols, transition_index, log_scores, end, n_jobs
    problem = Problem("sums", startprob, transmat, log_emissions, lengths, *options)
    counts = counts_of(problem)
    if on_impossible == "raise":
        algorithms.refuse_impossible(problem.batch, counts.log_likelihood)
    return counts
