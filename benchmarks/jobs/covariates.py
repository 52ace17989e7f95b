"""Models with lags, mixed columns and covariates."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.jobs.job import Call

STATSMODELS = Contender("statsmodels", "statsmodels", least_calls=1)
GAUSSIAN = Contender("fasthmm, Gaussian")


def _their_model(series: np.ndarray) -> Any:
    regimes = import_module("statsmodels.tsa.regime_switching.markov_regression")
    return regimes.MarkovRegression(series[1:], 2, exog=series[:-1], switching_variance=True)


def _fitting(ours: Any, theirs: Any, who: Contender) -> Call:
    if who == STATSMODELS:
        return Call(theirs, lambda result: {"score": result.llf}, tolerance=1e-6)
    return Call(ours, lambda fit: {"score": fit.log_likelihood}, tolerance=1e-6)


def areturns(who: Contender) -> Call:
    """Fit a switching autoregression to a real series, each library from its own starts."""
    fasthmm = import_module("fasthmm")
    tests = import_module("statsmodels.tsa.regime_switching.tests.test_markov_regression")
    series, family = np.array(tests.areturns), fasthmm.emissions.Regression(lags=1)
    return _fitting(
        lambda: fasthmm.fit(series, 2, family, n_jobs=1), lambda: _their_model(series).fit(), who
    )


def simulated(n_steps: int, who: Contender) -> Call:
    """Make one run from the same rough parameters."""
    fasthmm = import_module("fasthmm")

    def model(stay: float, intercepts: Any, slopes: Any, variances: Any) -> Any:
        values = {"intercepts": intercepts, "coefficients": slopes, "covariances": variances}
        moves = [[stay, 1 - stay], [1 - stay, stay]]
        return fasthmm.HMM("stationary", moves, fasthmm.emissions.Regression(lags=1, **values))

    series = model(0.75, [0.8, 2], [0.08, 0.53], [0.35, 2.6]).sample(n_steps, 0)[0][:, 0]
    rough = model(0.5, [0.5, 1.5], [0, 0.3], [1, 2])
    start = np.array([0.5, 0.5, 0.5, 1.5, 0, 0.3, 1, 2])
    return _fitting(
        lambda: fasthmm.fit(series, rough, n_jobs=1), lambda: _their_model(series).fit(start), who
    )


def _iteration(n_steps: int, who: Contender) -> Any:
    """One iteration has no public call, so this takes the library's own."""
    fasthmm, rng = import_module("fasthmm"), np.random.default_rng(0)
    em, steps = fasthmm.emissions, import_module("fasthmm.training.steps")
    start, covariates = np.full(3, 1 / 3), {"heat": rng.normal(size=n_steps)}
    if who == GAUSSIAN:
        family = em.Gaussian([[0, 0], [2, 1], [4, 0]], np.ones((3, 2)))
        model = fasthmm.HMM(start, 0.05 + 0.85 * np.eye(3), family)
        data = model.sample(n_steps, rng)[0]
    else:
        others = 1 - np.eye(3)
        values = {"intercepts": -3 * others, "coefficients": others * rng.normal(0, 0.5, (3, 3))}
        step, angle = em.Gamma([1, 2, 4], [0.1, 0.3, 0.6]), em.VonMises([3, 0, 0], [0.5, 1, 5])
        moves = fasthmm.transitions.Logit("heat", **values)
        model = fasthmm.HMM(start, moves, {"step": step, "angle": angle})
        drawn = model.sample(n_steps, rng, covariates=covariates)[0]
        data = covariates | {"step": drawn[:, 0], "angle": drawn[:, 1]}
    shard = model._taken(data, None, None, None)[1]
    corpus = import_module("fasthmm.training.corpus").LocalCorpus(shard)
    return lambda: steps.em_step(model, corpus, steps.Priors(), 1)


def movement(n_steps: int, who: Contender) -> Call:
    """Take one iteration of a model of animal movement."""
    return Call(_iteration(n_steps, who), size=n_steps)


def movement_memory(n_steps: int, who: Contender) -> Call:
    """Find the most that it allocates, on a new thread, which has no buffers yet."""
    iterate = _iteration(n_steps, who)
    iterate()

    def peak() -> int:
        tracemalloc.start()
        try:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(iterate).result()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    return Call(peak, figure=float)
