"""The seven compiled functions that hmmlearn calls, with its signatures, on our kernels.

Rows need not sum to 1, as those of the variational models do not. Lattices are (n, K).

hmmlearn's own take a microsecond or two on a short sequence. So Python checks only the shapes here,
and one call of a kernel does the rest.
"""

import functools
import math
import threading
from typing import Any, NoReturn

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.algorithms import viterbi_paths
from fasthmm.inference.batch import Batch
from fasthmm.inference.engines.engine import backtrace
from fasthmm.inference.evidence import GivenLogs, LogMatrix
from fasthmm.inference.scratch import aligned
from fasthmm.inference.transitions import Transitions, dense_layout
from fasthmm.kernels.recursions import standalone
from fasthmm.kernels.recursions.layout import Layout, padded_width
from fasthmm.kernels.recursions.memo import N_PARTS, forget
from fasthmm.kernels.recursions.pruning import n_ceilings
from fasthmm.kernels.recursions.viterbi import OUTSIZED

# hmmlearn's scaling mode gives up on a step that is less likely than this.
_LEAST_STEP = 1e-300
# A sequence with more steps and more multiply-adds than these repays a look for zeros.
_MANY_STEPS, _MUCH_WORK = 32, 2**18


def _room(n_states: int) -> tuple[Layout, Floats]:
    """The dense layout, and an empty memo."""
    width = padded_width(n_states)
    memo = aligned(N_PARTS * (width + n_ceilings(width)), width).reshape(N_PARTS, -1, width)
    forget(memo)
    return dense_layout(width), memo


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.room = functools.lru_cache(maxsize=4)(_room)


_this_thread = _ThisThread()


def _shaped(values: Any, shape: tuple[int, ...]) -> Floats:
    array = np.ascontiguousarray(values, float)
    if array.shape != shape:
        raise ValueError(f"shape mismatch: an array of {array.shape}, where {shape} is needed")
    return array


def _problem(transmat: Any, frames: Any) -> tuple[Layout, Floats, Floats, Floats]:
    """The layout, the matrix (K, K), its memo and the frames (n, K)."""
    frames = np.ascontiguousarray(frames, float)
    if frames.ndim != 2 or not frames.size:
        raise ValueError(f"shape mismatch: a sequence must be (n, K), not {frames.shape}")
    n_steps, n_states = frames.shape
    transmat = _shaped(transmat, (n_states, n_states))
    layout, memo = _this_thread.room(n_states)
    if n_steps > _MANY_STEPS and not layout.narrow and n_steps * transmat.size > _MUCH_WORK:
        layout = Transitions(transmat[0], transmat).layout
    return layout, transmat, memo, frames


def _refuse(hint: str = "") -> NoReturn:
    raise ValueError(
        "the model's parameters, or what it computed from them and the data, hold NaN, +inf or a "
        f"negative probability{hint}"
    )


def _log_lattice(start: Any, transmat: Any, logs: Any, reverse: bool) -> tuple[float, Floats]:
    layout, transmat, memo, logs = _problem(transmat, logs)
    start, lattice = _shaped(start, (len(transmat),)), np.empty(logs.shape)
    score = standalone.log_lattice(layout, reverse)(start, transmat, memo, logs, lattice)
    if math.isnan(score):
        _refuse()
    return score, lattice


def forward_log(startprob: Any, transmat: Any, log_frameprob: Any) -> tuple[float, Floats]:
    """The log-likelihood and log alpha."""
    return _log_lattice(startprob, transmat, log_frameprob, False)


def backward_log(startprob: Any, transmat: Any, log_frameprob: Any) -> Floats:
    """Log beta."""
    return _log_lattice(np.ones(len(startprob)), transmat, log_frameprob, True)[1]


def viterbi(startprob: Any, transmat: Any, log_frameprob: Any) -> tuple[float, Ints]:
    """The best path's log-probability and states (n,)."""
    layout, transmat, memo, logs = _problem(transmat, log_frameprob)
    start, path = _shaped(startprob, (len(transmat),)), np.empty(len(logs), np.int64)
    score = standalone.best_path(layout, backtrace(layout))(start, transmat, memo, logs, path)
    if score >= -OUTSIZED or score == -math.inf:
        return score, path
    forward_log(start, transmat, logs)  # its checks
    evidence = LogMatrix(GivenLogs(logs, logs.max().item()))
    batch = Batch(Transitions(start, transmat), evidence, np.array((0, len(logs))), 1)
    scores, path = viterbi_paths(batch)
    return scores.item(), path


def forward_scaling(startprob: Any, transmat: Any, frameprob: Any) -> tuple[float, Floats, Floats]:
    """The log-likelihood, the filter, and the factors (n,) that normalised it."""
    layout, transmat, memo, emissions = _problem(transmat, frameprob)
    start = _shaped(startprob, (len(transmat),))
    lattice, factors = np.empty(emissions.shape), np.empty(len(emissions))
    score = standalone.normalised_forward(layout)(
        start, transmat, memo, emissions, lattice, factors
    )
    if math.isnan(score):
        with np.errstate(all="ignore"):
            score, alpha = forward_log(start, transmat, np.log(emissions))
            lattice = shares(alpha)
            steps, likeliest = np.arange(len(alpha)), lattice.argmax(axis=1)
            so_far = alpha[steps, likeliest] - np.log(lattice[steps, likeliest])
            factors = np.exp(-np.diff(so_far, prepend=0.0))
        if not (factors <= 1 / _LEAST_STEP).all():
            raise ValueError("a step underflows in scaling mode; use implementation='log'")
    return score, lattice, factors


def shares(logs: Floats) -> Floats:
    """Each row of ``exp(logs)`` (n, K), over its sum."""
    out, width = np.empty(logs.shape), padded_width(logs.shape[1])
    standalone.shares_of_logs(dense_layout(width))(np.ascontiguousarray(logs, float), width, out)
    return out


def backward_scaling(startprob: Any, transmat: Any, frameprob: Any, scaling: Any) -> Floats:
    """Beta, scaled by the factors `scaling` (n,) of `forward_scaling`."""
    layout, transmat, memo, emissions = _problem(transmat, frameprob)
    lattice, factors = np.empty(emissions.shape), _shaped(scaling, (len(emissions),))
    if not standalone.normalised_backward(layout)(transmat, memo, emissions, factors, lattice):
        _refuse()
    return lattice


def compute_scaling_xi_sum(
    fwdlattice: Any, transmat: Any, bwdlattice: Any, frameprob: Any
) -> Floats:
    """The expected moves (K, K), from scaled lattices."""
    _, transmat, memo, emissions = _problem(transmat, frameprob)
    alpha, beta = _shaped(fwdlattice, emissions.shape), _shaped(bwdlattice, emissions.shape)
    moves, width = np.empty(transmat.shape), memo.shape[2]
    fill = standalone.scaled_moves(dense_layout(width))
    if not fill(transmat, width, alpha, beta, emissions, moves):
        _refuse("; if the backward lattice overflowed, use implementation='log'")
    return moves


def compute_log_xi_sum(
    fwdlattice: Any, transmat: Any, bwdlattice: Any, log_frameprob: Any
) -> Floats:
    """The logarithms of the expected moves (K, K). The forward lattice alone determines them."""
    layout, transmat, memo, alpha = _problem(transmat, fwdlattice)
    fill = standalone.moves_from_logs(layout, dense_layout(memo.shape[2]))
    if not fill(transmat, memo, alpha, moves := np.empty(transmat.shape)):
        _refuse()
    with np.errstate(divide="ignore"):
        return np.log(moves, out=moves)
