"""Drawing a sequence from a model."""

import functools
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints, is_sparse
from fasthmm.data.context import Context
from fasthmm.emissions import Family
from fasthmm.emissions.columns import blocks_of
from fasthmm.emissions.probabilities import thresholds
from fasthmm.emissions.regression import Regression
from fasthmm.inference import checks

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


def generator_of(random_state: Any) -> np.random.Generator:
    """A generator from any kind of seed."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    return np.random.default_rng(random_state)


def first_distribution(model: "HMM", state: int | None) -> Floats:
    """The start (K,), or certainty of a given `state`."""
    if state is None:
        return model.start
    if checks.count_argument("currstate", state, 0) >= model.n_states:
        raise ValueError(f"currstate must be a state from 0 to {model.n_states - 1}, not {state}")
    return np.asarray(np.arange(model.n_states) == state, np.float64)


def draws_as_hmmlearn(model: "HMM") -> bool:
    """Whether hmmlearn has such a model, so that a seed must give its draws."""
    return not model._law.covariates and type(model.emissions).sampler is not Family.sampler


def drawn(
    model: "HMM", first: Floats, n_paths: int, context: Context, generator: np.random.Generator
) -> tuple[Ints, list[Array]]:
    """Paths (m, n) from the distribution `first`, and each column's observations (m, n) on them."""
    shape, moves, columns = (n_paths, context.n_steps), model._law, list[Array]()
    paths = moves.paths(first, shape, context.inputs(moves.covariates), generator)
    for family, own, _ in blocks_of(model.emissions):
        if isinstance(family, Regression):
            values = family.continued(paths, context.of_columns(own), generator)
        else:
            values = np.reshape(family.sample(paths.ravel(), generator), (*shape, -1))
        columns.extend(np.moveaxis(family.named(values), 2, 0))
    return paths, columns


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
