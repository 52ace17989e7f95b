"""The estimators' methods, and the array functions."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import contenders as by
from benchmarks.contenders import Contender
from benchmarks.jobs.job import Call
from benchmarks.jobs.models import Data, problem

_ANSWERS = {
    "score": lambda result: {"log-likelihood": result},
    "decode": lambda result: {"log-probability": result[0], "path": result[1]},
    "filter_proba": lambda result: {"filtered": result},
    "predict_proba": lambda result: {"posteriors": result},
}
# Variants that do another job, for its time alone.
_OTHER_DATA = {
    by.SHORTER: {"n_steps": 10**6},
    by.SIXTEEN: {"n_states": 16},
    by.MILDER: {"fill": 1e-10},
}


def _fitted(model: Any) -> dict[str, Any]:
    moves = model.transmat_
    answer = {"log-likelihood": model.monitor_.history[0], "stays": moves.diagonal()}
    return answer if sparse.issparse(moves) else answer | {"transitions": moves}


def _prepare(operation: str, data: Data, who: Contender, n_iter: int) -> Call:
    task = problem(data)
    if operation != "fit":
        run = partial(getattr(task.model(who), operation), task.X, task.lengths)
        return Call(run, _ANSWERS[operation], data.n_steps)
    build = partial(task.model, who, n_iter=n_iter, tol=-np.inf)
    return Call(lambda: build().fit(task.X, task.lengths), _fitted, data.n_steps * n_iter)


def multiply_adds(operation: str, data: Data) -> int:
    """Count what the recursions need for a step: K², and three times that for EM."""
    return data.n_states**2 * (3 if operation == "fit" else 1)


def method(operation: str, data: Data, who: Contender, n_iter: int = 1) -> Call:
    """Call a query of an estimator with given parameters, or `n_iter` iterations of its `fit`."""
    if who == by.DYNAMAX:
        from benchmarks.jobs import dynamax

        data = data._replace(shape="equal") if data.shape == "short" else data
        call = dynamax.prepare(operation, problem(data))
        return call._replace(same_as=partial(method, operation, data))
    if who == by.LOG and operation == "fit" and n_iter > 1:
        # This mode is the slower here, and a part of the job already takes it seconds.
        part = partial(method, operation, data._replace(n_steps=data.n_steps // 5))
        return part(who)._replace(same_as=part)
    if who in _OTHER_DATA:
        call = _prepare(operation, data._replace(**_OTHER_DATA[who]), who, n_iter)
        return Call(call.run, size=call.size)
    data = data._replace(chain="filled") if who == by.DENSE else data
    call = _prepare(operation, data, who, n_iter)
    if who == by.PEAK:
        from benchmarks.jobs import peak

        return peak.prepare(call.size, multiply_adds(operation, data))
    if who in by.ACCELERATED:
        from fasthmm.backend import accelerate

        def run() -> Any:
            with accelerate():
                return call.run()

        return call._replace(run=run)
    return call


def iteration(data: Data, n_iter: int, who: Contender) -> Call:
    """Run so many iterations of `fit` that each one's own cost is what counts."""
    return method("fit", data, who, n_iter)._replace(size=n_iter)


def default_fit(data: Data, who: Contender) -> Call:
    """Do a whole `GaussianHMM.fit` with default settings, its k-means included."""
    X = problem(data).X
    return Call(
        lambda: who.estimator("GaussianHMM", data.n_states, random_state=0).fit(X),
        lambda model: {"means": model.means_, "iterations": model.monitor_.iter},
        tolerance=1e-6,
    )


def online_step(data: Data, who: Contender) -> Call:
    """Take one observation: an online filter's update, against hmmlearn's `score`."""
    X, model = problem(data).X, problem(data).model(who)
    if who != by.OURS:
        return Call(lambda: model.score(X), lambda _: {"filtered": model.predict_proba(X)})
    stream = model.online()
    return Call(lambda: stream.update(X), lambda _: {"filtered": model.online().update(X)})


def lattice(operation: str, data: Data, who: Contender) -> Call:
    """Fill the `forward` or `backward` lattice from an (n, K) matrix of log-emissions."""
    startprob, transmat, emissionprob = problem(data).parameters.values()
    inputs = startprob, transmat, np.log(emissionprob.T[problem(data).X[:, 0]])
    if who == by.OURS:
        function = getattr(import_module("fasthmm"), operation)
        run = partial(function, *inputs[operation == "backward" :], n_jobs=1)
    else:
        run = partial(getattr(import_module("hmmlearn._hmmc"), f"{operation}_log"), *inputs)
    scored = who != by.OURS and operation == "forward"
    return Call(run, lambda out: {"lattice": out[1] if scored else out}, data.n_steps, 1e-10)
