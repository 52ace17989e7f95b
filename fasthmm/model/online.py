"""Inference on a stream, with no look-ahead beyond a fixed lag."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.columns import in_order, row_in_order, row_labels
from fasthmm.data.parts import ANY, as_array
from fasthmm.data.sequences import Sequences
from fasthmm.data.table import Table
from fasthmm.errors import ImpossibleSequenceError
from fasthmm.inference.checks import count_argument
from fasthmm.kernels.recursions.online import PREDICTION, SCORE
from fasthmm.model.streams import Chunk, FixedStream, VaryingStream
from fasthmm.storage import migrations

if TYPE_CHECKING:
    from fasthmm.model.hmm import HMM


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
        self.lag = count_argument("lag", lag, 0)
        self.n_seen = 0
        self._model = model
        #: As an estimator does, it then takes neither NaN nor text.
        self._strict = strict
        self._stream: FixedStream | VaryingStream
        if on := model._law.covariates:
            self._stream = VaryingStream(model._moves_at(np.empty((0, len(on)))), self.lag)
        else:
            self._stream = FixedStream(model._moves, self.lag)
        self._state = self._stream.first_state()
        #: The latest observations, for an autoregression.
        self._past = np.full((model.emissions.lags, model.emissions.n_features or 1), np.nan)

    def __getstate__(self) -> dict[str, Any]:
        state = {
            "model": self._model,
            "lag": self.lag,
            "n_seen": self.n_seen,
            "window": self._state,
            "past": self._past,
        }
        return migrations.stamped({**state, "strict": self._strict})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrations.stream_state(state)
        OnlineFilter.__init__(self, state["model"], state["lag"], state["strict"])
        self.n_seen, self._state[:] = state["n_seen"], state["window"]
        self._past = state.get("past", self._past)

    def _read(self, X: Any) -> tuple[Chunk, Floats]:
        """A chunk, and the latest observations after it."""
        model, family, wanted = self._model, self._model.emissions, self._model._wanted
        n_columns = (family.n_features or 1) + len(wanted.covariates)
        by_label = wanted.by_name and row_labels(X) is not None
        if wanted.columns and not wanted.by_name:
            X, wanted = in_order(row_in_order(X, wanted.columns), wanted.columns), ANY
        if n_columns > 1 and not by_label and np.ndim(X) == 1 and len(X) in (0, n_columns):
            X = np.reshape(as_array(X), (-1, n_columns))
        if self._strict:
            return Chunk(model._moves, family.evidence(Sequences.whole(family.read(X)))), self._past
        with Table([X] if X is None or isinstance(X, str) else X, wanted=wanted) as table:
            if self.n_seen:
                table.goes_on_from(self._past)
            evidence = family.evidence(Sequences.whole(family.read(family.coded(table))))
            on = model._law.covariates
            moves = model._moves_at(table.entering(on)) if on else model._moves
            return Chunk(moves, evidence), table.tails(family.lags)[
                -1
            ] if family.lags else self._past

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
        (chunk, past), state, stream = self._read(X), self._state.copy(), self._stream
        n_steps, n_seen = chunk.evidence.n_steps, self.n_seen
        n_silent = min(n_steps, max(0, self.lag - n_seen))
        out = np.empty((n_steps - n_silent, self._model.n_states))
        for lo in range(0, n_steps, stream.piece_steps):
            hi = min(lo + stream.piece_steps, n_steps)
            final = out[max(0, lo - n_silent) : max(0, hi - n_silent)]
            stuck = stream.take(chunk, range(lo, hi), n_seen + lo, state, final)
            if stuck >= 0:
                detail = f" of the stream, which is row {lo + stuck} of this chunk"
                raise ImpossibleSequenceError(0, n_seen + lo + stuck, detail)
        self._state, self._past, self.n_seen = state, past, n_seen + n_steps
        return out

    def pending(self) -> Floats:
        """The answers that still wait for later observations, as they stand.

        Returns
        -------
        ndarray of shape (min(lag, n_seen), K)
            P(state at t | observations so far) for the latest steps. If the stream has ended,
            these are its last answers.
        """
        out = np.empty((min(self.lag, self.n_seen), self._model.n_states))
        self._stream.smooth(self._state, self.n_seen - 1, out)
        return out

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of the observations so far."""
        return float(self._state[SCORE, 0] + math.log(self._state[SCORE, 1]))

    @property
    def forecast(self) -> Floats:
        """P(next state | observations so far), of shape (K,)."""
        if self.n_seen and self._model._law.covariates:
            raise ValueError(
                "under a Logit the next state depends on its covariates; multiply the latest "
                "answer by model.transitions.matrices(covariates)[0]"
            )
        with np.errstate(under="ignore"):
            weights: Floats = np.exp(self._state[PREDICTION, : self._model.n_states])
            weights /= weights.sum()
        return weights
