"""The seven compiled functions that hmmlearn calls, with its signatures, on our kernels.

Rows need not sum to 1, as those of the variational models do not. Lattices are (n, K).
"""

import functools
import math
import threading
from typing import Any, cast

import numpy as np

from fasthmm.arrays import Floats, Ints, sealed
from fasthmm.inference.algorithms import viterbi_paths
from fasthmm.inference.batch import Batch
from fasthmm.inference.engines import plan
from fasthmm.inference.engines.engine import backtrace
from fasthmm.inference.engines.rows import Tiles
from fasthmm.inference.evidence import GivenLogs, LogMatrix
from fasthmm.inference.transitions import Transitions, dense_layout
from fasthmm.kernels.recursions import standalone
from fasthmm.kernels.recursions.scans import all_between
from fasthmm.kernels.recursions.viterbi import OUTSIZED

# hmmlearn's scaling mode gives up on a step that is less likely than this.
_LEAST_STEP = 1e-300
_recent = threading.local()


def _array(name: str, values: Any, shape: tuple[int, ...], least: float = 0.0) -> Floats:
    array = np.ascontiguousarray(values, np.float64)
    if array.shape != shape:
        raise ValueError(f"shape mismatch: {name} must have the shape {shape}, not {array.shape}")
    if not array.flags.writeable:
        array = array.copy()
    if not all_between(array.ravel(), least, math.inf):
        raise ValueError(f"{name} holds NaN, +inf or a value under {least}")
    return array


def _frames(values: Any, transitions: Transitions, logs: bool) -> Floats:
    shape = max(1, len(values)), transitions.n_states
    return _array("the frame probabilities", values, shape, -math.inf if logs else 0.0)


def _transitions(startprob: Any, transmat: Any) -> Transitions:
    """The parameters, prepared once for all the sequences that hmmlearn passes with them."""
    matrix = np.asarray(transmat, np.float64)
    content, start = (matrix.shape, matrix.tobytes()), None
    if startprob is not None:
        start = np.asarray(startprob, np.float64).tobytes()
    known = getattr(_recent, "entry", None)
    if known is None or known[0] != content or start not in (None, known[1]):
        size = len(matrix)
        first = np.zeros(size) if startprob is None else _array("startprob", startprob, (size,))
        prepared = Transitions(first, sealed(_array("transmat", matrix, (size, size))), lift=False)
        known = _recent.entry = content, start, prepared
    transitions: Transitions = known[2]
    return transitions


def _batch(transitions: Transitions, logs: Floats) -> Batch:
    evidence = LogMatrix(GivenLogs(logs, logs.max().item()))
    return Batch(transitions, evidence, np.array((0, len(logs))), 1)


@functools.lru_cache(maxsize=1)
def _engine(transitions: Transitions) -> Tiles:
    """The engine that the plan gives one short sequence."""
    batch = _batch(transitions, np.zeros((1, transitions.n_states)))
    return cast(Tiles, plan(batch, batch.pieces(range(1))[0]))


def _log_lattice(transitions: Transitions, logs: Floats, reverse: bool) -> tuple[float, Floats]:
    lattice = np.empty(logs.shape)
    chain, columns = transitions.chain(reverse), transitions.guard_columns(reverse)
    fill = standalone.log_lattice(transitions.layout, reverse)
    return fill(chain, columns, transitions.log_start(reverse), logs, lattice), lattice


def forward_log(startprob: Any, transmat: Any, log_frameprob: Any) -> tuple[float, Floats]:
    """The log-likelihood and log alpha."""
    transitions = _transitions(startprob, transmat)
    return _log_lattice(transitions, _frames(log_frameprob, transitions, True), False)


def backward_log(startprob: Any, transmat: Any, log_frameprob: Any) -> Floats:
    """Log beta."""
    transitions = _transitions(startprob, transmat)
    return _log_lattice(transitions, _frames(log_frameprob, transitions, True), True)[1]


def viterbi(startprob: Any, transmat: Any, log_frameprob: Any) -> tuple[float, Ints]:
    """The best path's log-probability and states (n,)."""
    transitions = _transitions(startprob, transmat)
    logs = _frames(log_frameprob, transitions, True)
    if all_between(logs.ravel(), -math.inf, OUTSIZED / len(logs)):
        path, layout = np.empty(len(logs), np.int64), transitions.layout
        passes = _engine(transitions).viterbi_kernel(layout), backtrace(layout)
        matrices = transitions.chain(logs=True), transitions.by_columns(logs=True).matrix
        score = standalone.best_path(layout, *passes)(
            *matrices, transitions.log_start(), logs, path
        )
        if not -math.inf < score < -OUTSIZED:
            return score, path
    scores, path = viterbi_paths(_batch(transitions, logs))
    return scores.item(), path


def forward_scaling(startprob: Any, transmat: Any, frameprob: Any) -> tuple[float, Floats, Floats]:
    """The log-likelihood, the filter, and the factors (n,) that normalised it."""
    transitions = _transitions(startprob, transmat)
    emissions = _frames(frameprob, transitions, False)
    lattice, factors = np.empty(emissions.shape), np.empty(len(emissions))
    layout = transitions.layout
    fill = standalone.normalised_forward(layout, _engine(transitions).forward_kernel(layout))
    score = fill(transitions.chain(), transitions.start, emissions, lattice, factors)
    if math.isnan(score):
        with np.errstate(all="ignore"):
            score, alpha = _log_lattice(transitions, np.log(emissions), False)
            so_far = np.logaddexp.reduce(alpha, axis=1)
            lattice = np.exp(alpha - so_far[:, np.newaxis])
            factors = np.exp(-np.diff(so_far, prepend=0.0))
        if not (factors <= 1 / _LEAST_STEP).all():
            raise ValueError("a step underflows in scaling mode; use implementation='log'")
    return score, lattice, factors


def backward_scaling(startprob: Any, transmat: Any, frameprob: Any, scaling: Any) -> Floats:
    """Beta, scaled by the factors `scaling` (n,) of `forward_scaling`."""
    transitions = _transitions(startprob, transmat)
    emissions = _frames(frameprob, transitions, False)
    lattice, factors = np.empty(emissions.shape), _array("scaling", scaling, emissions.shape[:1])
    standalone.normalised_backward(transitions.layout)(
        transitions.chain(transpose=True).matrix, transitions.width, emissions, factors, lattice
    )
    return lattice


def compute_scaling_xi_sum(
    fwdlattice: Any, transmat: Any, bwdlattice: Any, frameprob: Any
) -> Floats:
    """The expected moves (K, K), from scaled lattices."""
    transitions = _transitions(None, transmat)
    emissions, n_states = _frames(frameprob, transitions, False), transitions.n_states
    alpha = _array("the forward lattice", fwdlattice, emissions.shape)
    beta = _array("the backward lattice (use implementation='log')", bwdlattice, emissions.shape)
    sums = np.zeros((transitions.width, transitions.width))
    standalone.scaled_moves(dense_layout(transitions.width))(alpha, beta, emissions, sums)
    moves: Floats = sums[:n_states, :n_states] * transitions.transmat
    return moves


def compute_log_xi_sum(
    fwdlattice: Any, transmat: Any, bwdlattice: Any, log_frameprob: Any
) -> Floats:
    """The logarithms of the expected moves (K, K). The forward lattice alone determines them."""
    transitions = _transitions(None, transmat)
    columns, n_states = transitions.guard_columns(), transitions.n_states
    sums, faint_counts = np.zeros((transitions.width, transitions.width)), np.zeros(len(columns[1]))
    standalone.moves_from_logs(transitions.layout, dense_layout(transitions.width))(
        transitions.guarded(), _frames(fwdlattice, transitions, True), sums, faint_counts
    )
    with np.errstate(divide="ignore", under="ignore"):
        moves = sums[:n_states, :n_states] * transitions.transmat
        if len(faint_counts):
            moves[transitions.nonzeros()[:2]] += faint_counts
        logs: Floats = np.log(moves)
    return logs
