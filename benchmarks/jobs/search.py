"""`fasthmm.fit` on data from known models: whether it finds the best fit, and how soon."""

from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.jobs.job import Call

_LENGTHS = [300] * 10
_DRAWS = 10


def _sticky(k: int) -> np.ndarray:
    return np.where(np.eye(k), 0.95, 0.05 / (k - 1))


def _truth(kind: str, rng: np.random.Generator) -> Any:
    fasthmm = import_module("fasthmm")
    em, cycle = fasthmm.emissions, 0.1 * np.eye(4) + 0.9 * np.roll(np.eye(4), 1, axis=1)
    noisy = np.column_stack([rng.normal(0, 1.5, (4, 2)), np.zeros(4)]), np.tile([1, 1, 1e4], (4, 1))
    family = {
        "volatility": em.Gaussian([0, 0, 0], [0.3, 1.2, 6]),
        "overlap": em.Gaussian(1.2 * np.arange(5), np.ones(5)),
        "units": em.Gaussian(*noisy),
        "many": em.Gaussian(rng.normal(0, 1.3, (10, 4)), np.ones((10, 4))),
        "counts": em.Poisson([0.5, 2.5, 6, 12]),
        "symbols": em.Categorical(rng.dirichlet(np.ones(8), 4)),
        "cycle": em.Gaussian([0, 1.5, 3, 1.5], np.full(4, 0.8**2)),
    }[kind]
    return fasthmm.HMM("stationary", cycle if kind == "cycle" else _sticky(family.n_states), family)


def _problems(kind: str, seed: int, lengths: list[int]) -> list[tuple[Any, np.ndarray]]:
    rng = np.random.default_rng([seed, 14])
    truths = [_truth(kind, rng) for _ in range(_DRAWS)]
    return [(truth, np.vstack([truth.sample(n, rng)[0] for n in lengths])) for truth in truths]


def _best_score(truth: Any, X: np.ndarray, lengths: Any, who: Contender) -> float:
    """Fit with fasthmm's search, or with one of hmmlearn's starts run to convergence."""
    family = type(truth.emissions)
    if who.library == "fasthmm":
        fasthmm = import_module("fasthmm")
        return fasthmm.fit(X, truth.n_states, family(), lengths=lengths, n_jobs=1).log_likelihood
    model = who.estimator(f"{family.__name__}HMM", truth.n_states, n_iter=1000, random_state=0)
    return model.fit(X, lengths).monitor_.history[-1]


def found(kind: str, seed: int, who: Contender) -> Call:
    """Find the percentage of fits that come within 0.5 of EM from the truth, or above it."""
    fasthmm, problems = import_module("fasthmm"), _problems(kind, seed, _LENGTHS)
    goals = [fasthmm.fit(X, truth, lengths=_LENGTHS).log_likelihood - 0.5 for truth, X in problems]
    return Call(
        lambda: [_best_score(*problem, _LENGTHS, who) for problem in problems],
        figure=lambda scores: 100 * float(np.mean(np.greater(scores, goals))),
    )


def timed(kind: str, seed: int, who: Contender, n_steps: int = _LENGTHS[0]) -> Call:
    """Fit the same data sets, for the time that one takes."""
    problems = _problems(kind, seed, lengths := [n_steps] * len(_LENGTHS))
    return Call(lambda: [_best_score(*problem, lengths, who) for problem in problems], size=_DRAWS)


def many(n_sets: int, seed: int, who: Contender) -> Call:
    """Fit two Gaussian states to each of many data sets of 500 steps; hmmlearn takes a tenth."""
    fasthmm = import_module("fasthmm")
    truth = fasthmm.HMM("stationary", _sticky(2), fasthmm.emissions.Gaussian([0, 2], [1, 1]))
    rng = np.random.default_rng(seed)
    datasets = [truth.sample(500, rng)[0] for _ in range(n_sets)]
    if who.library == "fasthmm":
        return Call(lambda: fasthmm.fit_many(datasets, 2, n_jobs=who.threads), size=n_sets)
    some = datasets[::10]
    return Call(lambda: [_best_score(truth, X, None, who) for X in some], size=len(some))
