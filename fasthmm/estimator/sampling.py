"""Drawing data from an estimator, and paths from its posterior."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.emissions.family import thresholds
from fasthmm.estimator.core import hook
from fasthmm.estimator.queries import Queries
from fasthmm.inference import checks
from fasthmm.inference.alternatives import sampled_paths


def legacy_seed(random_state: Any) -> Any:
    """A seed that scikit-learn accepts. It takes no Generator, so one is asked for an integer."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return random_state


def _stepper(start: Floats, moves: Any, stream: np.random.RandomState) -> Callable[[int], int]:
    """Make the function that draws the state after a given one, or after -1 the first."""

    @functools.cache
    def options(state: int) -> tuple[Any, Floats]:
        if state >= 0 and checks.is_sparse(moves):
            row = slice(moves.indptr[state], moves.indptr[state + 1])
            return moves.indices[row].tolist(), thresholds(moves.data[row])
        return range(len(start)), thresholds(start if state < 0 else moves[state])

    def step(state: int) -> int:
        targets, limits = options(state)
        return int(targets[limits.searchsorted(stream.random_sample(), "right")])

    return step


class Sampling(Queries):
    """Random draws."""

    #: A seed, and the stream made from it that initialisation drew on; see `_continued_stream`.
    _stream: tuple[Any, np.random.RandomState] | None = None

    def _continued_stream(self) -> np.random.RandomState:
        """A stream for initialisation that `sample` goes on drawing from, as in hmmlearn."""
        stream: np.random.RandomState = check_random_state(legacy_seed(self.random_state))
        if isinstance(self.random_state, int | np.integer):
            self._stream = self.random_state, stream
        return stream

    def _source(self, random_state: Any) -> Any:
        if random_state is not None:
            return random_state
        if self._stream is not None and self._stream[0] == self.random_state:
            return self._stream[1]
        return self.random_state

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, Ints]:
        """Draw one sequence from the model.

        Parameters
        ----------
        n_samples : int
            Its length.
        random_state : int, RandomState or Generator, optional
            By default the estimator's. An integer or a RandomState draws what hmmlearn draws, step
            by step. A `numpy.random.Generator` draws all steps at once, which is much faster.
        currstate : int, optional
            The first state. By default it is drawn from `startprob_`.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        states : ndarray of shape (n_samples,)
        """
        start, moves, family = self._checked_parameters()
        n_samples = checks.count_argument("n_samples", n_samples, 1)
        if currstate is not None and checks.count_argument("currstate", currstate, 0) >= len(start):
            raise ValueError(
                f"currstate must be a state from 0 to {len(start) - 1}, not {currstate}"
            )
        source = self._source(random_state)
        if self._overrides("_generate_sample_from_state"):
            family = None
        elif family is None:
            message = "only states were drawn: override _generate_sample_from_state to draw X"
            warnings.warn(message, stacklevel=2)
        if isinstance(source, np.random.Generator) and family is not None:
            first = start if currstate is None else int(currstate)
            path = self.chain.simulate(n_samples, first, source)
            return family.sample(path, source), path
        stream = check_random_state(legacy_seed(source))
        step = _stepper(start, moves, stream)
        emit = functools.partial(self._generate_sample_from_state, random_state=stream)
        draw = emit if family is None else family.sampler(stream)
        states = [step(-1) if currstate is None else int(currstate)]
        rows = [draw(states[0])]
        for _ in range(n_samples - 1):
            states.append(step(states[-1]))
            rows.append(draw(states[-1]))
        X = np.array(rows)
        return X if X.ndim > 1 else X[:, np.newaxis], np.array(states)

    def sample_paths(
        self, X: Any, n_paths: int, random_state: Any = None, *, states: Any = None
    ) -> Ints:
        """Draw whole paths of one sequence from their posterior distribution.

        Parameters
        ----------
        X, states
            As for `score_sequences`.
        n_paths : int
            How many paths.
        random_state : int, RandomState or Generator, optional
            By default the estimator's.

        Returns
        -------
        ndarray of shape (n_paths, n_steps)
        """
        source = self.random_state if random_state is None else random_state
        if source is None or isinstance(source, np.random.RandomState):
            source = check_random_state(source).randint(2**31, size=4)
        n_paths = checks.count_argument("n_paths", n_paths, 1)
        return sampled_paths(self._one_sequence(X, states), n_paths, np.random.default_rng(source))

    @hook
    def _generate_sample_from_state(self, state: int, random_state: Any = None) -> Any:
        """Hook: one observation (n_features,) from `state`, drawn with a RandomState."""
        family = self._family()
        return () if family is None else family.sampler(check_random_state(random_state))(state)
