"""Seeded random models, and data for them."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.contenders import Contender

_EQUAL_LENGTH = 20
_N_MIX = 3
_N_TRIALS = 20


class Problem(NamedTuple):
    estimator: str
    options: dict[str, Any]
    parameters: dict[str, NDArray[Any]]
    X: NDArray[Any]
    lengths: NDArray[np.int64] | None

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


@functools.lru_cache(maxsize=2)
def problem(data: Data) -> Problem:
    """Draw the parameters and observations."""
    rng = np.random.default_rng(0)
    k = data.n_states
    chain = {"startprob_": _rows(rng, k), "transmat_": _rows(rng, k, k)}
    estimator, options, parameters, X = _FAMILIES[data.family](data, rng)
    return Problem(
        estimator, {"n_components": k, **options}, chain | parameters, X, _lengths(data, rng)
    )


def _rows(rng: np.random.Generator, *shape: int) -> NDArray[np.float64]:
    return rng.dirichlet(np.ones(shape[-1]), size=shape[:-1])


def _lengths(data: Data, rng: np.random.Generator) -> NDArray[np.int64] | None:
    if data.shape == "long":
        return None
    if data.shape == "equal":
        return np.full(data.n_steps // _EQUAL_LENGTH, _EQUAL_LENGTH)
    ends = np.cumsum(rng.integers(5, 36, size=data.n_steps // 5))
    return np.diff([0, *ends[ends <= data.n_steps - 5], data.n_steps])


def _categorical(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    parameters = {"emissionprob_": _rows(rng, data.n_states, data.n_symbols)}
    X = rng.integers(data.n_symbols, size=(data.n_steps, 1), dtype=data.symbol_type)
    return "CategoricalHMM", {"n_features": data.n_symbols}, parameters, X


def _normals(data: Data, rng: np.random.Generator, *shape: int) -> tuple[Any, ...]:
    """Return means and covariances for an array of components, and draws around those means."""
    d = data.n_features
    means = rng.normal(scale=1.5, size=(*shape, d))
    covars = rng.uniform(0.7, 1.5, size=(*shape, d))
    if data.covariance == "full":
        tilts = rng.normal(scale=0.3, size=(*shape, d, d))
        covars = covars[..., None] * np.eye(d) + tilts @ np.swapaxes(tilts, -1, -2)
    X = rng.choice(means.reshape(-1, d), data.n_steps) + rng.normal(size=(data.n_steps, d))
    return {"means_": means, "covars_": covars}, X


def _gaussian(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    return "GaussianHMM", {"covariance_type": data.covariance}, *_normals(data, rng, data.n_states)


def _mixture(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    parameters, X = _normals(data, rng, data.n_states, _N_MIX)
    parameters["weights_"] = _rows(rng, data.n_states, _N_MIX)
    return "GMMHMM", {"covariance_type": data.covariance, "n_mix": _N_MIX}, parameters, X


def _multinomial(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    odds = _rows(rng, data.n_states, data.n_features)
    X = rng.multinomial(_N_TRIALS, rng.choice(odds, data.n_steps))
    return "MultinomialHMM", {"n_trials": _N_TRIALS}, {"emissionprob_": odds}, X


def _poisson(data: Data, rng: np.random.Generator) -> tuple[Any, ...]:
    rates = rng.uniform(1, 20, size=(data.n_states, data.n_features))
    return "PoissonHMM", {}, {"lambdas_": rates}, rng.poisson(rng.choice(rates, data.n_steps))


_FAMILIES = {
    "categorical": _categorical,
    "gaussian": _gaussian,
    "gmm": _mixture,
    "multinomial": _multinomial,
    "poisson": _poisson,
}
