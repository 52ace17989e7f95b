"""Log-scores in place of probabilities, as in a conditional random field.

Each matrix gives up a *shift*, which changes no posterior and no path, and which the caller adds to
the results. For sums over paths it brings each row's exponentials to at most 1 in all. For the best
paths it is 0 unless all the scores are large, so that they are added as they were given.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints, frozen
from fasthmm.inference import checks
from fasthmm.inference.transitions import Transitions
from fasthmm.kernels.recursions.layout import pack
from fasthmm.kernels.recursions.offsets import LARGE, fill_weights, measure_rows


class Sizes(NamedTuple):
    """The largest score, and the `common_offset`, of each of m matrices: (m,)."""

    tops: Floats
    offsets: Floats

    @classmethod
    def checked(cls, name: str, scores: Array, unused: Bools) -> Self:
        """Check and measure `scores` (m, K, K). Those that are `unused` (m,) count as zeros."""
        tops, offsets = np.empty((2, len(scores)))
        for rows in checks.row_blocks(scores):
            block = frozen(scores[rows], np.float64)
            measure_rows(block.reshape(len(block), -1), tops[rows], offsets[rows])
        tops[unused] = offsets[unused] = 0.0
        if len(tops) and math.isnan(tops.item(first := int(tops.argmax()))):
            checks.refuse_non_scores(name, scores[first : first + 1], first)
        return cls(tops, offsets)

    def ceiling(self) -> float:
        """The largest score once the offsets are gone, if that is above 0."""
        return float((self.tops - self.offsets).max(initial=0.0))


def measured(name: str, values: Any, shape: tuple[int | None, ...]) -> tuple[Floats, float, float]:
    """Check one vector or matrix of scores, and return it with its top and its offset."""
    scores, sizes = checks.parameter(name, values, shape), np.empty((2, 1))
    measure_rows(scores.reshape(1, -1), sizes[0], sizes[1])
    top, offset = sizes.ravel().tolist()
    if math.isnan(top):
        checks.refuse_non_scores(name, scores)
    return scores, top, offset


def shift_for_sums(tops: Any, n_states: int) -> Any:
    """The shifts of matrices with these `tops`: whole numbers, so that their sums are exact."""
    return np.ceil(tops + math.log(n_states))


def less(scores: Floats, shift: float) -> Floats:
    """The scores, less a shift. One that passes float64 is -inf."""
    if not outsized(shift):
        return scores - shift if shift else scores
    with np.errstate(over="ignore"):
        return scores - shift


def outsized(ceiling: float) -> bool:
    """Whether a shift from that `ceiling` to 0 would cost the other scores their digits."""
    return ceiling > LARGE


def weights_of(logs: Floats, for_paths: bool = False) -> Floats:
    """The exponentials, of which only the impossible are 0. `for_paths`, all others are 1."""
    weights = np.empty(logs.shape)
    fill_weights(frozen(logs, np.float64).ravel(), for_paths, weights.ravel())
    weights.setflags(write=False)
    return weights


class Scores(Transitions):
    """The shifted scores of the first state (K,) and of the moves (K, K).

    A weight that underflows stays a subnormal number, which the guard takes to be lost. Whatever
    works in logs reads the scores themselves. `for_paths`, nothing else may be asked.
    """

    def __init__(
        self, log_start: Floats, logs: Floats, for_paths: bool = False, lift: bool = True
    ) -> None:
        super().__init__(weights_of(log_start, for_paths), weights_of(logs, for_paths), lift)
        self.start_from_logs(log_start)
        self._logs = logs

    @classmethod
    def for_paths(cls, log_start: Floats, logs: Floats) -> Self:
        """Scores of any size, for the best paths alone."""
        scores = cls(log_start, logs, for_paths=True)
        scores.ceiling = max(0.0, log_start.item(log_start.argmax()), logs.item(logs.argmax()))
        return scores

    def unlifted(self) -> "Scores":
        """See `Transitions.unlifted`."""
        return Scores(self.log_start()[: self.n_states], self._logs, lift=False)

    def _nonzero_logs(self) -> Floats:
        sources, targets, _ = self.nonzeros()
        return self._logs[sources, targets]

    def _pack(self, transpose: bool, logs: bool, packed: Floats) -> None:
        if logs:
            padded = np.full((self.width, self.width), -np.inf)
            padded[: self.n_states, : self.n_states] = self._logs
            pack(frozen(padded, np.float64), transpose, False, packed)
        else:
            super()._pack(transpose, logs, packed)

    def logs_along(self, lo: int, before: Ints, after: Ints) -> Floats:
        """See `Dynamics.logs_along`."""
        return self._logs[before, after]
