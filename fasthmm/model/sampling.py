"""Drawing a sequence from a model."""

import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints, is_sparse
from fasthmm.emissions.probabilities import thresholds

if TYPE_CHECKING:
    from fasthmm.model.hmm import HMM

_kept = threading.local()


def legacy_seed(random_state: Any) -> Any:
    """A seed that hmmlearn accepts. It takes no Generator, so one is asked for an integer."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    return random_state


def legacy_stream(random_state: Any) -> np.random.RandomState:
    """The stream that hmmlearn would draw from. For None, that is NumPy's global one."""
    seed = legacy_seed(random_state)
    if seed is None or seed is np.random:
        return np.random.mtrand._rand
    if not isinstance(seed, int | np.integer | np.random.RandomState):
        raise ValueError(f"random_state must be an integer, a RandomState or a Generator: {seed!r}")
    return seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)


def passing_stream(random_state: Any) -> np.random.RandomState:
    """As `legacy_stream`, but far quicker, and valid only until this thread's next call."""
    seed = legacy_seed(random_state)
    if not isinstance(seed, int | np.integer):
        return legacy_stream(seed)
    if not hasattr(_kept, "stream"):
        _kept.stream = np.random.RandomState()
    _kept.stream.seed(seed)
    return _kept.stream  # type: ignore[no-any-return]


def _stepper(start: Floats, moves: Any, stream: np.random.RandomState) -> Callable[[int], int]:
    """Make the function that draws the state after a given one, or after -1 the first."""

    @functools.cache
    def options(state: int) -> tuple[Any, Floats]:
        if state >= 0 and is_sparse(moves):
            row = slice(moves.indptr[state], moves.indptr[state + 1])
            return moves.indices[row].tolist(), thresholds(moves.data[row])
        return range(len(start)), thresholds(start if state < 0 else moves[state])

    def step(state: int) -> int:
        targets, limits = options(state)
        return int(targets[limits.searchsorted(stream.random_sample(), "right")])

    return step


def drawn_sequence(
    model: "HMM", n_steps: int, first: int | None, source: Any
) -> tuple[Array, Ints]:
    """Observations and states: all at once from a Generator, else step by step as hmmlearn does."""
    if isinstance(source, np.random.Generator):
        path = model.chain.simulate(n_steps, model.start if first is None else int(first), source)
        return np.asarray(model.emissions.sample(path, source)), path
    stream = legacy_stream(source)
    step, draw = _stepper(model.start, model.transitions, stream), model.emissions.sampler(stream)
    states = [step(-1) if first is None else int(first)]
    rows = [draw(states[0])]
    for _ in range(n_steps - 1):
        states.append(step(states[-1]))
        rows.append(draw(states[-1]))
    return np.array(rows), np.array(states)
