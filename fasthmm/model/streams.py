"""The kernels behind an `OnlineFilter`, for one transition matrix or for one a step."""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.inference.batch import PIECE_CELLS, PIECE_WORK
from fasthmm.inference.evidence import Evidence
from fasthmm.inference.stepwise import StepTransitions
from fasthmm.inference.transitions import Dynamics, Transitions
from fasthmm.kernels.recursions.online import PREDICTION, SCORE, STATE_ROWS, online_kernels
from fasthmm.kernels.stepwise.online import state_rows, stepwise_online_kernels

#: The most values that the window of a stream may hold.
MAX_WINDOW_CELLS = 2**27


class Chunk(NamedTuple):
    """Some steps of a stream."""

    transitions: Dynamics
    evidence: Evidence


class Stream:
    """Advances the `state` (rows, width) of a stream whose answers wait for `lag` steps."""

    def __init__(self, moves: Dynamics, lag: int, rows_a_step: int) -> None:
        if lag > (most := MAX_WINDOW_CELLS // (moves.width * rows_a_step)):
            raise ValueError(f"lag is {lag}, but this model allows at most {most}")
        self._moves, self._lag = moves, lag
        step_cost = (moves.step_cost + 100 * moves.width) * (1 + 2 * lag)
        most_cells = PIECE_CELLS // (moves.width * rows_a_step)
        self.piece_steps = max(1, min(most_cells, PIECE_WORK // step_cost))

    def _first_state(self, n_rows: int) -> Floats:
        state = np.zeros((n_rows, self._moves.width))
        state[PREDICTION], state[SCORE, 1] = self._moves.log_start(), 1.0
        return state


class FixedStream(Stream):
    """Under one matrix."""

    def __init__(self, moves: Transitions, lag: int) -> None:
        super().__init__(moves, lag, 1)
        self._matrices, self._kernels = moves.guarded(), online_kernels(moves.layout)

    def first_state(self) -> Floats:
        """Before any step."""
        return self._first_state(self._lag + STATE_ROWS)

    def take(self, chunk: Chunk, steps: range, n_seen: int, state: Floats, out: Floats) -> int:
        """Take in some `steps` of a chunk, and return the first that is impossible, or -1."""
        logs = chunk.evidence.logs(steps.start, steps.stop)
        return self._kernels.take_steps(self._matrices, *logs, n_seen, state, out)

    def smooth(self, state: Floats, now: int, out: Floats) -> None:
        """Fill `out` (m, K) with the posteriors of the m steps up to `now`."""
        self._kernels.smooth_window(self._matrices, state, now, len(out), out)


class VaryingStream(Stream):
    """Under matrices that come with the steps. Its methods are those of `FixedStream`."""

    def __init__(self, moves: StepTransitions, lag: int) -> None:
        super().__init__(moves, lag, moves.n_states)
        self._kernels = stepwise_online_kernels(moves.layout)

    def first_state(self) -> Floats:
        """Before any step."""
        return self._first_state(state_rows(self._moves.n_states, self._lag))

    def take(self, chunk: Chunk, steps: range, n_seen: int, state: Floats, out: Floats) -> int:
        """The chunk has its own matrices."""
        assert isinstance(chunk.transitions, StepTransitions)
        matrices = chunk.transitions.log_matrices(steps.start, steps.stop)
        logs = chunk.evidence.logs(steps.start, steps.stop)
        return self._kernels.take_steps(matrices, *logs, n_seen, state, out)

    def smooth(self, state: Floats, now: int, out: Floats) -> None:
        """The window holds what it needs of the matrices."""
        self._kernels.smooth_window(self._moves.n_states, state, now, len(out), out)
