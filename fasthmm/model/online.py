"""Inference on a stream, with no look-ahead beyond a fixed lag."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.columns import in_order, row_in_order
from fasthmm.data.sequences import Sequences
from fasthmm.data.table import Table
from fasthmm.errors import ImpossibleSequenceError
from fasthmm.inference.batch import PIECE_CELLS, PIECE_WORK
from fasthmm.inference.checks import count_argument
from fasthmm.inference.evidence import Evidence
from fasthmm.kernels.recursions.online import PREDICTION, SCORE, STATE_ROWS, online_kernels
from fasthmm.storage import migrations

if TYPE_CHECKING:
    from fasthmm.model.hmm import HMM

#: The most values that the window of a stream may hold.
MAX_WINDOW_CELLS = 2**27


class OnlineFilter:
    """The posterior of a stream's states, in constant memory. A model's `online` makes one.

    It keeps the parameters that the model had then, and can be pickled at any point. How the stream
    is cut into chunks does not change a bit of its answers.

    Attributes
    ----------
    lag : int
        How many later observations each answer waits for.
    n_seen : int
        The observations so far.
    """

    __module__ = "fasthmm"

    def __init__(self, model: "HMM", lag: int, strict: bool) -> None:
        self.lag, moves = count_argument("lag", lag, 0), model._moves
        if self.lag * moves.width > MAX_WINDOW_CELLS:
            most = MAX_WINDOW_CELLS // moves.width
            raise ValueError(f"lag is {lag}, but this model allows at most {most}")
        self.n_seen = 0
        self._model = model
        #: As an estimator does, it then takes neither NaN nor text.
        self._strict = strict
        self._layout = moves.layout
        self._n_states = moves.n_states
        self._matrices = moves.guarded()
        step_cost = (moves.step_cost + 100 * moves.width) * (1 + 2 * self.lag)
        self._piece_steps = max(1, min(PIECE_CELLS // moves.width, PIECE_WORK // step_cost))
        self._state = np.zeros((self.lag + STATE_ROWS, moves.width))
        self._state[PREDICTION] = moves.log_start()
        self._state[SCORE, 1] = 1.0

    def __getstate__(self) -> dict[str, Any]:
        state = {
            "model": self._model,
            "lag": self.lag,
            "n_seen": self.n_seen,
            "window": self._state,
        }
        return migrations.stamped({**state, "strict": self._strict})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrations.stream_state(state)
        OnlineFilter.__init__(self, state["model"], state["lag"], state["strict"])
        self.n_seen, self._state[:] = state["n_seen"], state["window"]

    def _read(self, X: Any) -> Evidence:
        family, columns = self._model.emissions, self._model.columns
        if columns:
            X = in_order(row_in_order(X, columns), columns)
        n_columns = family.n_features or 1
        if n_columns > 1 and np.ndim(X) == 1 and len(X) in (0, n_columns):
            X = np.reshape(X if np.ma.isMaskedArray(X) else np.asarray(X), (-1, n_columns))
        if self._strict:
            return family.evidence(Sequences.whole(family.read(X)))
        with Table([X] if X is None or isinstance(X, str) else X) as table:
            return family.evidence(Sequences.whole(family.read(family.coded(table))))

    def update(self, X: Any) -> Floats:
        """Take in the next observations. If that fails, the filter stays as it was.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            A chunk of any length, or one observation. Masked entries are missing.

        Returns
        -------
        ndarray of shape (m, K)
            P(state at t | observations up to t + lag) for each step t that became final. Once the
            stream is `lag` steps long, m is n.
        """
        evidence, state = self._read(X), self._state.copy()
        n_steps, n_seen = evidence.n_steps, self.n_seen
        n_silent = min(n_steps, max(0, self.lag - n_seen))
        out = np.empty((n_steps - n_silent, self._n_states))
        take_steps = online_kernels(self._layout).take_steps
        for lo in range(0, n_steps, self._piece_steps):
            hi = min(lo + self._piece_steps, n_steps)
            final = out[max(0, lo - n_silent) : max(0, hi - n_silent)]
            stuck = take_steps(self._matrices, *evidence.logs(lo, hi), n_seen + lo, state, final)
            if stuck >= 0:
                detail = f" of the stream, which is row {lo + stuck} of this chunk"
                raise ImpossibleSequenceError(0, n_seen + lo + stuck, detail)
        self._state, self.n_seen = state, n_seen + n_steps
        return out

    def pending(self) -> Floats:
        """The answers that still wait for later observations, as they stand.

        Returns
        -------
        ndarray of shape (min(lag, n_seen), K)
            P(state at t | observations so far) for the latest steps. If the stream has ended,
            these are its last answers.
        """
        out = np.empty((min(self.lag, self.n_seen), self._n_states))
        smooth_window = online_kernels(self._layout).smooth_window
        smooth_window(self._matrices, self._state, self.n_seen - 1, len(out), out)
        return out

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of the observations so far."""
        return float(self._state[SCORE, 0] + math.log(self._state[SCORE, 1]))

    @property
    def forecast(self) -> Floats:
        """P(next state | observations so far), of shape (K,)."""
        with np.errstate(under="ignore"):
            weights: Floats = np.exp(self._state[PREDICTION, : self._n_states])
            weights /= weights.sum()
        return weights
