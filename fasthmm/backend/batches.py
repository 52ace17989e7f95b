"""hmmlearn's three loops over sequences, each as one batch.

A short sequence takes less time than a call into a kernel does. Each function here declines
where a batch would not pay, would pass over a subclass's own step, or meets anything odd, such as
an impossible sequence. hmmlearn's loop then runs.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.family import Sums
from fasthmm.inference import algorithms, checks
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import Evidence, GivenLogs, LogMatrix
from fasthmm.inference.expectation import expectation
from fasthmm.inference.transitions import Transitions

# A batch pays from so many sequences, unless their lattices have more values than this on average.
_LEAST_SEQUENCES, _MOST_CELLS = 10, 2**12
# hmmlearn's densities make temporaries of (n, K, n_features).
_BLOCK_CELLS = 2**20

_CHAIN = "startprob_", "transmat_", "startprob_subnorm_", "transmat_subnorm_"
_POSTERIOR_STEPS = "_compute_posteriors_log", "_compute_posteriors_scaling"
_E_STEPS = (
    *_POSTERIOR_STEPS,
    *("_fit_log", "_fit_scaling", "_initialize_sufficient_statistics"),
    *(f"_accumulate_sufficient_statistics{mode}" for mode in ("", "_log", "_scaling")),
)


class DeclinedError(Exception):
    """The call is left to hmmlearn."""


def _require(condition: object) -> None:
    if not condition:
        raise DeclinedError


def pays(model: Any, X: Array, lengths: Any) -> bool:
    """Whether the sequences are many and short."""
    many = hasattr(lengths, "__len__") and len(lengths) >= _LEAST_SEQUENCES
    return many and len(X) * model.n_components <= _MOST_CELLS * len(lengths)


def _overrides(model: Any, *steps: str) -> bool:
    homes = (getattr(getattr(model, step), "__module__", None) or "" for step in steps)
    return not all(home.startswith(("hmmlearn.", "fasthmm.")) for home in homes)


class _Densities(Evidence):
    """A model's densities of `X` (n, n_features), whose `steps` give logarithms and plain values.

    hmmlearn's own take any block of rows. A subclass's may look along a sequence, so they get each.
    """

    def __init__(
        self, model: Any, X: Array, bounds: Ints, steps: tuple[str, str], logs: bool
    ) -> None:
        super().__init__(len(X), model.n_components)
        self.most_steps = max(1024, _BLOCK_CELLS // (self.n_states * X.shape[1]))
        self.by_sequence = _overrides(model, *steps)
        self._model, self._X, self._bounds = model, X, bounds
        self._in_logs = logs or not self.by_sequence
        self._density: Callable[[Array], Floats] = getattr(model, steps[not self._in_logs])
        self._chain = self._current_chain() if self.by_sequence else b""

    def _current_chain(self) -> bytes:
        return b"".join(np.asarray(getattr(self._model, name, 0)).tobytes() for name in _CHAIN)

    def _of_sequence(self, X: Array) -> Floats:
        values = self._density(X)
        # A subclass may use its density to give each sequence a chain of its own.
        _require(self._current_chain() == self._chain)
        return values

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        if self.by_sequence:
            first, last = self._bounds.searchsorted((lo, hi))
            parts = sequences(self._X[lo:hi], np.diff(self._bounds[first : last + 1]))
            values = np.concatenate([*map(self._of_sequence, parts)])
        else:
            values = self._density(self._X[lo:hi])
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = values if self._in_logs else np.log(values)
        _require(logs.shape == (hi - lo, self.n_states) and logs.max() < math.inf)
        return LogMatrix(GivenLogs(logs, 0.0)).logs(0, hi - lo)

    def new_statistics(self) -> Sums:
        return Sums(self._model._initialize_sufficient_statistics())

    def added(self, statistics: Sums, lo: int, hi: int, posteriors: Floats) -> Sums:
        # From a lattice of one step, hmmlearn counts no moves.
        shares = posteriors[:, : self.n_states]
        self._model._accumulate_sufficient_statistics(
            statistics, self._X[lo:hi], shares[:1], shares, None, None
        )
        return statistics


def sequences(X: Array, lengths: Any) -> list[Array]:
    """Cut the rows of `X` into its sequences."""
    if lengths is None:
        return [X]
    parts, end = [], 0
    for length in np.ravel(lengths).tolist():
        parts.append(X[end : (end := end + length)])
    if end != len(X):
        raise ValueError(f"lengths sums to {end}, but there are {len(X)} steps")
    return parts


def _batch(model: Any, X: Array, lengths: Any, logs: bool, subnorm: str = "") -> Batch:
    """The sequences under the model. A variational E-step's names have the infix `subnorm`."""
    sizes, n_states = np.asarray(lengths), model.n_components
    start, moves = getattr(model, f"startprob{subnorm}_"), getattr(model, f"transmat{subnorm}_")
    start = checks.parameter("startprob_", start, (n_states,))
    moves = checks.parameter("transmat_", moves, (n_states, n_states))
    _require(sizes.min() > 0 and start.min() >= 0 and moves.min() >= 0)
    bounds = checks.sequence_bounds(sizes, len(X))
    steps = f"_compute{subnorm}_log_likelihood", f"_compute{subnorm}_likelihood"
    evidence = _Densities(model, X, bounds, steps, logs)
    batch = Batch(Transitions(start, moves), evidence, bounds, 1)
    _require(not evidence.by_sequence or sizes.max() <= batch.piece_steps)
    return batch


def _total(scores: Floats) -> float:
    _require((total := float(scores.sum())) > -math.inf)
    return total


def score(
    model: Any, X: Array, lengths: Any = None, *, compute_posteriors: bool
) -> tuple[float, Floats]:
    """The log-likelihood, and the posteriors (n, K) or an array of no rows."""
    _require(pays(model, X, lengths) and not _overrides(model, *_POSTERIOR_STEPS))
    batch = _batch(model, X, lengths, model.implementation == "log")
    posteriors = np.empty((len(X) if compute_posteriors else 0, model.n_components))
    if compute_posteriors:
        return _total(algorithms.fill_posteriors(batch, posteriors)), posteriors
    return _total(algorithms.log_likelihoods(batch)), posteriors


def best_paths(model: Any, X: Array, lengths: Any) -> list[tuple[float, Ints]]:
    """For each sequence, the log-probability of Viterbi's path, and its states."""
    _require(not _overrides(model, "_decode_viterbi"))
    scores, path = algorithms.viterbi_paths(_batch(model, X, lengths, True))
    _require(scores.min() > -math.inf)
    return list(zip(scores.tolist(), sequences(path, lengths), strict=True))


def e_step(model: Any, X: Array, lengths: Any) -> tuple[dict[str, Any], float]:
    """The statistics, under hmmlearn's names, and the log-likelihood."""
    _require(pays(model, X, lengths) and not _overrides(model, *_E_STEPS))
    model._estep_begin()
    subnorm = "_subnorm" if hasattr(model, "_compute_subnorm_likelihood") else ""
    batch = _batch(model, X, lengths, model.implementation == "log", subnorm)
    scores, start, moves, stats = expectation(batch)
    start, moves = start * ("s" in model.params), moves * ("t" in model.params)
    return {**stats, "nobs": len(lengths), "start": start, "trans": moves}, _total(scores)
