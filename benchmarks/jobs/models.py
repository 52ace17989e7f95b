"""Seeded random models, and data for them."""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.contenders import Contender

_EQUAL_LENGTH = 20
_N_MIX = 3
_N_TRIALS = 20
# Fills a banded matrix's zeros, yet moves no answer by more than the tolerance.
_FILL = 1e-40


class Problem(NamedTuple):
    estimator: str
    options: dict[str, Any]
    parameters: dict[str, Any]
    X: np.ndarray
    lengths: np.ndarray | None

    def model(self, who: Contender, **options: Any) -> Any:
        """Build a contender's estimator, with these parameters."""
        model = who.estimator(self.estimator, init_params="", **self.options, **options)
        for name, value in self.parameters.items():
            setattr(model, name, value)
        return model


class Data(NamedTuple):
    """A model and a batch. `shape` is "long", "short" (5 to 35 steps) or "equal" (20 steps)."""

    n_states: int
    n_steps: int
    shape: str = "long"
    family: str = "categorical"
    n_features: int = 1
    covariance: str = "diag"
    n_symbols: int = 1000
    symbol_type: str = "int64"
    chain: str = "random"


@functools.lru_cache(maxsize=2)
def problem(data: Data) -> Problem:
    """Draw the parameters and observations."""
    rng, k = np.random.default_rng(0), data.n_states
    chain = {"startprob_": _rows(rng, k), "transmat_": _CHAINS[data.chain](rng, k)}
    estimator, options, parameters, X = _FAMILIES[data.family](data, rng)
    options["n_components"] = k
    return Problem(estimator, options, chain | parameters, X, _lengths(data, rng))


def _rows(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.dirichlet(np.ones(shape[-1]), size=shape[:-1])


def _band(rng: np.random.Generator, k: int) -> sparse.csr_array:
    """Draw a ring of states, each of which stays or moves one or two ahead."""
    ahead = (np.arange(k)[:, None] + np.arange(3)) % k
    return sparse.csr_array((_rows(rng, k, 3).ravel(), ahead.ravel(), 3 * np.arange(k + 1)))


def _lengths(data: Data, rng: np.random.Generator) -> np.ndarray | None:
    if data.shape == "equal":
        return np.full(data.n_steps // _EQUAL_LENGTH, _EQUAL_LENGTH)
    if data.shape == "short":
        ends = np.cumsum(rng.integers(5, 36, size=data.n_steps // 5))
        return np.diff([0, *ends[ends <= data.n_steps - 5], data.n_steps])
    return None


def _categorical(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    parameters = {"emissionprob_": _rows(rng, data.n_states, data.n_symbols)}
    X = rng.integers(data.n_symbols, size=(data.n_steps, 1), dtype=data.symbol_type)
    return "CategoricalHMM", {"n_features": data.n_symbols}, parameters, X


def _normals(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    """Draw means and covariances, for states or their components, and data around those means."""
    d, options = data.n_features, {"covariance_type": data.covariance}
    shape = (data.n_states, _N_MIX) if data.family == "gmm" else (data.n_states,)
    means = rng.normal(scale=1.5, size=(*shape, d))
    covars = rng.uniform(0.7, 1.5, size=(*shape, d))
    if data.covariance == "full":
        tilts = rng.normal(scale=0.3, size=(*shape, d, d))
        covars = covars[..., None] * np.eye(d) + tilts @ np.swapaxes(tilts, -1, -2)
    X = rng.choice(means.reshape(-1, d), data.n_steps) + rng.normal(size=(data.n_steps, d))
    normals = {"means_": means, "covars_": covars}
    if data.family == "gmm":
        return "GMMHMM", options | {"n_mix": _N_MIX}, normals | {"weights_": _rows(rng, *shape)}, X
    return "GaussianHMM", options, normals, X


def _multinomial(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    odds = _rows(rng, data.n_states, data.n_features)
    X = rng.multinomial(_N_TRIALS, rng.choice(odds, data.n_steps))
    return "MultinomialHMM", {"n_trials": _N_TRIALS}, {"emissionprob_": odds}, X


def _poisson(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    rates = rng.uniform(1, 20, size=(data.n_states, data.n_features))
    return "PoissonHMM", {}, {"lambdas_": rates}, rng.poisson(rng.choice(rates, data.n_steps))


_CHAINS = {
    "random": lambda rng, k: _rows(rng, k, k),
    "banded": _band,
    "filled": lambda rng, k: _band(rng, k).toarray() + _FILL,
}
_FAMILIES = {
    "categorical": _categorical,
    "gaussian": _normals,
    "gmm": _normals,
    "multinomial": _multinomial,
    "poisson": _poisson,
}
