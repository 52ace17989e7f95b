"""Seeded random models, and data for them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.contenders import Contender

_EQUAL_LENGTH, _N_MIX, _N_TRIALS = 20, 3, 20
# A chain that leaves a state this rarely remembers it for most of a long sequence.
_RARELY = 1e-6


class Problem(NamedTuple):
    model: Callable[..., Any]
    parameters: dict[str, Any]
    X: np.ndarray
    lengths: np.ndarray | None


class Data(NamedTuple):
    """A model and a batch. `shape` is "long", "short" (5 to 35 steps) or "equal" (20 steps).

    `fill` stands for the zeros of a "filled" band or a "stuck" identity and, with `gaps`, for every
    other symbol's probability. Its default moves no answer of the band by more than the tolerance.
    A `contrast` below 1 makes the states' symbols more alike, and at 0 they are the same.
    """

    n_states: int
    n_steps: int
    shape: str = "long"
    family: str = "categorical"
    n_features: int = 1
    covariance: str = "diag"
    n_symbols: int = 1000
    symbol_type: str = "int64"
    chain: str = "random"
    fill: float = 1e-40
    gaps: bool = False
    contrast: float = 1


@functools.lru_cache(maxsize=2)
def problem(data: Data) -> Problem:
    """Draw the parameters and observations."""
    rng, k = np.random.default_rng(0), data.n_states
    parameters = {"startprob_": _rows(rng, k), "transmat_": _transitions(data, rng)}
    name, settings, emissions, X = _emissions(data, rng)

    def model(who: Contender, **options: Any) -> Any:
        """Build a contender's estimator, with these parameters."""
        estimator = who.estimator(name, k, init_params="", **settings, **options)
        for attribute, value in (parameters | emissions).items():
            setattr(estimator, attribute, value)
        return estimator

    return Problem(model, parameters | emissions, X, _lengths(data, rng))


def _rows(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.dirichlet(np.ones(shape[-1]), size=shape[:-1])


def _band(rng: np.random.Generator, k: int) -> sparse.csr_array:
    """Draw a ring of states, each of which stays or moves one or two ahead."""
    ahead = (np.arange(k)[:, None] + np.arange(3)) % k
    return sparse.csr_array((_rows(rng, k, 3).ravel(), ahead.ravel(), 3 * np.arange(k + 1)))


def _transitions(data: Data, rng: np.random.Generator) -> Any:
    k = data.n_states
    if data.chain in ("banded", "filled"):
        return _band(rng, k) if data.chain == "banded" else _band(rng, k).toarray() + data.fill
    moves, same, half = _rows(rng, k, k), np.eye(k), np.arange(k) < k // 2
    if data.chain == "random":
        return moves
    weights = {
        "sticky": 0.95 * same + 0.05 * moves,
        "identity": same,
        "stuck": same + data.fill,
        "cycle": np.roll(same, 1, axis=1),
        "left-to-right": same + _RARELY * np.eye(k, k=1),
        "nearly-reducible": moves * np.where(half[:, None] == half, 1, _RARELY**2),
        "slow": same + _RARELY * moves,
    }[data.chain]
    return weights / weights.sum(axis=1, keepdims=True)


def _lengths(data: Data, rng: np.random.Generator) -> np.ndarray | None:
    n = data.n_steps
    if data.shape == "short":
        ends = np.cumsum(rng.integers(5, 36, size=n // 5))
        return np.diff([0, *ends[ends <= n - 5], n])
    return np.full(n // _EQUAL_LENGTH, _EQUAL_LENGTH) if data.shape == "equal" else None


def _emissions(data: Data, rng: np.random.Generator) -> tuple[str, dict, dict, np.ndarray]:
    """Return the family's estimator, its settings, its emission parameters and observations."""
    k, n, d = data.n_states, data.n_steps, data.n_features
    if data.family == "categorical":
        odds = data.contrast * _rows(rng, k, data.n_symbols) + (1 - data.contrast) / data.n_symbols
        if data.gaps:
            odds[::2, ::2] = odds[1::2, 1::2] = data.fill
            odds /= odds.sum(axis=1, keepdims=True)
        X = rng.integers(data.n_symbols, size=(n, 1), dtype=data.symbol_type)
        return "CategoricalHMM", {"n_features": data.n_symbols}, {"emissionprob_": odds}, X
    if data.family == "multinomial":
        X = rng.multinomial(_N_TRIALS, rng.choice(odds := _rows(rng, k, d), n))
        return "MultinomialHMM", {"n_trials": _N_TRIALS}, {"emissionprob_": odds}, X
    if data.family == "poisson":
        rates = rng.uniform(1, 20, size=(k, d))
        return "PoissonHMM", {}, {"lambdas_": rates}, rng.poisson(rng.choice(rates, n))
    shape = (k, _N_MIX) if data.family == "gmm" else (k,)
    means, covars = rng.normal(scale=1.5, size=(*shape, d)), rng.uniform(0.7, 1.5, (*shape, d))
    if data.covariance == "full":
        tilts = rng.normal(scale=0.3, size=(*shape, d, d))
        covars = covars[..., None] * np.eye(d) + tilts @ np.swapaxes(tilts, -1, -2)
    centres = rng.choice(means.reshape(-1, d), n)
    if data.chain == "stuck":
        # Only a long run of its own data draws such a chain into a state.
        centres = means[np.arange(n) * k // n]
    X = centres + rng.normal(size=(n, d))
    settings, normals = {"covariance_type": data.covariance}, {"means_": means, "covars_": covars}
    if data.family == "gmm":
        return "GMMHMM", settings | {"n_mix": _N_MIX}, normals | {"weights_": _rows(rng, *shape)}, X
    return "GaussianHMM", settings, normals, X
