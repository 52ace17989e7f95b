"""Whole programs as users write them: build an estimator, `fit` it from its own start, `decode`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from benchmarks.contenders import OURS, SCALING, Contender
from benchmarks.jobs.job import Answer, Call, disagreement

_STAY = 0.95
_EMISSIONS = ("emissionprob_", "lambdas_", "means_", "covars_", "weights_")
_PARAMETERS = ("startprob_", "transmat_", *_EMISSIONS)
# Rounding differs between the libraries, and up to a hundred iterations carry it along.
_TOLERANCE = 1e-6

# X and lengths, for each of a program's fits.
Batches = list[tuple[np.ndarray, np.ndarray | None]]


def _path(rng: np.random.Generator, k: int, n: int) -> np.ndarray:
    """Draw the states of a sticky chain, which leaves for any other state alike."""
    return np.cumsum((rng.random(n) > _STAY) * rng.integers(1, k, size=n)) % k


def _normals(rng: np.random.Generator, k: int, d: int, states: np.ndarray) -> np.ndarray:
    """Give each state a mean and correlated noise of its own; the states overlap a little."""
    means = rng.normal(size=(k, d)) if d > 1 else 2.5 * np.arange(k)[:, None]
    shapes = rng.uniform(0.6, 1.4, size=(k, 1, 1)) * np.eye(d)
    shapes += rng.normal(scale=0.3 / np.sqrt(d), size=(k, d, d)) * (1 - np.eye(d))
    return means[states] + np.einsum(
        "tij,tj->ti", shapes[states], rng.normal(size=(len(states), d))
    )


def _series(rng: np.random.Generator, k: int, n: int, d: int = 1, n_windows: int = 1) -> Batches:
    """Draw one Gaussian series, and cut windows of `n` steps that move on by a tenth of that."""
    X = _normals(rng, k, d, _path(rng, k, n + (n_windows - 1) * (n // 10)))
    return [(X[i * (n // 10) :][:n], None) for i in range(n_windows)]


def _symbols(rng: np.random.Generator, k: int, n: int, n_symbols: int) -> Batches:
    odds = rng.dirichlet(np.full(n_symbols, 2), size=k).cumsum(axis=1)[_path(rng, k, n), :-1]
    return [((odds < rng.random((n, 1))).sum(axis=1, keepdims=True), None)]


def _counts(rng: np.random.Generator, k: int, n: int, d: int) -> Batches:
    return [(rng.poisson(rng.gamma(2, 0.5, size=(k, d))[_path(rng, k, n)]), None)]


def _utterances(rng: np.random.Generator, k: int, n_sequences: int, d: int) -> Batches:
    """Draw sequences that pass through the states in order, about twelve steps in each."""
    stays = rng.geometric(1 / 12, size=(n_sequences, k))
    states = np.tile(np.arange(k), n_sequences).repeat(stays.ravel())
    return [(_normals(rng, k, d, states), stays.sum(axis=1))]


def _left_to_right(k: int) -> dict[str, np.ndarray]:
    moves = np.eye(k) + np.eye(k, k=1)
    return {"startprob_": np.eye(k)[0], "transmat_": moves / moves.sum(axis=1, keepdims=True)}


def _pitches(k: int) -> dict[str, np.ndarray]:
    """Return a state for each pitch, with dense transitions that fall off with distance."""
    pitch = np.arange(k, dtype=float)[:, None]
    moves = np.exp(-abs(pitch - pitch.T) / 2)
    chain = {"startprob_": np.full(k, 1 / k), "transmat_": moves / moves.sum(axis=1, keepdims=True)}
    return chain | {"means_": pitch, "covars_": np.full((k, 1), 4.0)}


def _melody(rng: np.random.Generator, k: int, n: int) -> Batches:
    states, odds = [k // 2], _pitches(k)["transmat_"].cumsum(axis=1)[:, :-1]
    for draw in rng.random(n - 1):
        states.append(odds[states[-1]].searchsorted(draw))
    return [(rng.normal(states, 2)[:, None], None)]


class Program(NamedTuple):
    """A user's whole job.

    Attributes
    ----------
    estimator : str
        The class's name.
    n_states : int
    draw : callable
        Returns the batches, from a generator, the number of states and `sizes`.
    sizes : tuple of int
    options : mapping
        The estimator's arguments that are not defaults.
    given : callable, optional
        Returns the parameters that the user sets, from the number of states.
    fits : bool
        Whether `fit` comes before `decode`.
    """

    estimator: str
    n_states: int
    draw: Callable[..., Batches]
    sizes: tuple[int, ...]
    options: Mapping[str, Any] = {}
    given: Callable[[int], dict[str, np.ndarray]] | None = None
    fits: bool = True

    def model(self, who: Contender, parameters: Mapping[str, np.ndarray], seed: int = 0) -> Any:
        model = who.estimator(self.estimator, self.n_states, random_state=seed, **self.options)
        for name, value in parameters.items():
            setattr(model, name, value.copy())
        return model


_FULL = {"covariance_type": "full"}
_WORD = 5, _utterances, (60, 13)

PROGRAMS = {
    "regimes": Program("GaussianHMM", 3, _series, (2500, 2), _FULL | {"n_iter": 100}),
    "walk-forward": Program("GaussianHMM", 2, _series, (500, 1, 20), {"n_iter": 50}),
    "copy-number": Program("GaussianHMM", 5, _series, (500_000,)),
    "dna": Program("CategoricalHMM", 2, _symbols, (10**6, 4), {"tol": -np.inf}),
    "behaviour": Program("GaussianHMM", 15, _series, (20_000, 20), _FULL),
    "spikes": Program("PoissonHMM", 8, _counts, (20_000, 80)),
    "word": Program("GaussianHMM", *_WORD, {"n_iter": 20, "init_params": "mc"}, _left_to_right),
    "word-mixtures": Program(
        "GMMHMM", *_WORD, {"n_mix": 2, "n_iter": 20, "init_params": "mcw"}, _left_to_right
    ),
    "classroom": Program("CategoricalHMM", 2, _symbols, (200, 6), {"n_iter": 100, "tol": -np.inf}),
    "pitch": Program("GaussianHMM", 300, _melody, (4000,), given=_pitches, fits=False),
}


def short_programs(n_steps: int) -> dict[str, Program]:
    """Return programs with two states and default settings, on so many steps."""
    return {
        "gaussian": Program("GaussianHMM", 2, _series, (n_steps,)),
        "categorical": Program("CategoricalHMM", 2, _symbols, (n_steps, 3)),
    }


def _parameters(model: Any) -> dict[str, Any]:
    return {name: getattr(model, name) for name in _PARAMETERS if hasattr(model, name)}


def _check_path(program: Program, model: Any, batch: tuple, path: np.ndarray) -> None:
    """Hold a path against hmmlearn's under the same parameters.

    Symbols make paths tie, so the last bits in which two fits differ can choose another one.
    """
    parameters = _parameters(model)
    if program.estimator == "GaussianHMM" and model.covariance_type == "diag":
        parameters["covars_"] = model.covars_.diagonal(axis1=1, axis2=2)
    if differing := np.count_nonzero(program.model(SCALING, parameters).predict(*batch) != path):
        raise AssertionError(f"the path differs from hmmlearn's at {differing} steps")


def job(program: Program, seed: int, who: Contender, decodes: bool = True) -> Call:
    """Run a program on data drawn from the seed, which is also the estimator's."""
    batches = program.draw(np.random.default_rng(seed), program.n_states, *program.sizes)
    given = program.given(program.n_states) if program.given else {}

    def one(batch: tuple) -> tuple:
        model = program.model(who, given, seed)
        if program.fits:
            model.fit(*batch)
        return model, model.decode(*batch) if decodes else None

    def answer(results: list[tuple]) -> Answer:
        parts = {}
        for i, (batch, (model, decoded)) in enumerate(zip(batches, results, strict=True)):
            ending, monitor = _parameters(model), model.monitor_
            if program.fits:
                ending |= {"iterations": monitor.iter, "log-likelihood": monitor.history[-1]}
            if decoded:
                ending["log-probability"] = decoded[0]
            if decoded and who == OURS:
                _check_path(program, model, batch, decoded[1])
            parts |= {f"{name} in batch {i}": part for name, part in ending.items()}
        return parts

    return Call(lambda: [*map(one, batches)], answer, tolerance=_TOLERANCE)


def _start_problem(rng: np.random.Generator) -> tuple[int, np.ndarray]:
    """Draw a number of states and data: real, whole numbers, or a few rows many times over."""
    k, d, n = rng.integers(2, 13), rng.choice([1, 2, 3, 8, 20]), int(10 ** rng.uniform(1.4, 3.7))
    X = _series(rng, k, n, d)[0][0]
    return int(k), [X, np.rint(2 * X).astype(int), rng.choice(X[: 2 * k], n)][rng.integers(3)]


def same_starts(n_problems: int, seed: int, who: Contender) -> Call:
    """Find the percentage of seeded problems where `GaussianHMM` starts as hmmlearn's does."""

    def same(number: int) -> bool:
        k, X = _start_problem(np.random.default_rng([seed, number]))
        # An iteration that updates nothing leaves the start in place.
        options = {"params": "", "n_iter": 1, "random_state": seed * n_problems + number}
        ours, theirs = (c.estimator("GaussianHMM", k, **options).fit(X) for c in (who, SCALING))
        return not disagreement(_parameters(ours), _parameters(theirs), 1e-10)

    return Call(lambda: 100 * np.mean([*map(same, range(n_problems))]), figure=float)
