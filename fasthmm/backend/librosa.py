"""What `accelerate` replaces in librosa: the loop behind its Viterbi decoders and `pyin`."""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from fasthmm.arrays import Array, frozen
from fasthmm.inference.algorithms import viterbi_paths
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import GivenLogs, LogMatrix
from fasthmm.inference.scores import Scores

#: The releases whose results are held against these replacements.
TESTED_VERSIONS = ("0.11.0",)

# In additions: what librosa's loop spends on any step, and what our planning is worth.
_STEP_COST = 32
LEAST_WORK = 2**16


def _viterbi(
    theirs: Callable[..., Any], log_prob: Array, log_trans: Array, log_p_init: Array
) -> Any:
    """The states (n,) and their score (1,), from logarithms of shapes (n, K), (K, K) and (K,).

    A small problem is left to librosa, and so is NaN, which it does not refuse.
    """
    if len(log_prob) * (log_trans.size + _STEP_COST) < LEAST_WORK:
        return theirs(log_prob, log_trans, log_p_init)
    # The first step is added before it is widened, as librosa's float32 rounds that sum.
    first, logs = frozen(log_prob[0] + log_p_init, float), np.array(log_prob, float, order="C")
    logs[0] = 0.0
    moves, ceiling = frozen(log_trans, float), logs.max().item()
    if not ceiling + first.max() + moves.max() < np.inf:
        return theirs(log_prob, log_trans, log_p_init)
    evidence, bounds = LogMatrix(GivenLogs(logs, ceiling)), np.array((0, len(logs)))
    batch = Batch(Scores.for_paths(first, moves), evidence, bounds, 1)
    batch.lowest_ties = True
    scores, path = viterbi_paths(batch)
    return path.astype(np.uint16), scores


def is_in_place() -> bool:
    """Whether librosa has the `replacements` now."""
    return getattr(import_module("librosa.sequence")._viterbi, "func", None) is _viterbi


def replacements() -> list[tuple[Any, str, Any]]:
    """Each module, the name of its attribute, and what to put there."""
    sequence = import_module("librosa.sequence")
    return [(sequence, "_viterbi", functools.partial(_viterbi, sequence._viterbi))]
