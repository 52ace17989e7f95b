"""dynamax at its best: its bare inference functions under jit and vmap, in float64, on one core."""

from typing import Any

import jax
import numpy as np

from benchmarks.jobs.job import Call, one_core
from benchmarks.jobs.models import Problem

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)
# XLA has no setting for its threads: it counts the cores that it may use when it starts.
with one_core():
    from dynamax.hidden_markov_model import inference

    jax.numpy.zeros(1).block_until_ready()


def _score(*model: Any) -> Any:
    return inference.hmm_filter(*model).marginal_loglik


def _expect(*model: Any) -> Any:
    posterior = inference.hmm_two_filter_smoother(*model)
    return posterior.marginal_loglik, posterior.trans_probs, posterior.smoothed_probs


_OPERATIONS = {"score": _score, "decode": inference.hmm_posterior_mode, "fit": _expect}


def prepare(operation: str, task: Problem) -> Call:
    """Prepare a categorical model's operation; for `fit`, the E-step alone."""

    @jax.jit
    def run(startprob: Any, transmat: Any, emissionprob: Any, symbols: Any) -> Any:
        table = jax.numpy.log(emissionprob.T)

        def sequence(steps: Any) -> Any:
            return _OPERATIONS[operation](startprob, transmat, table[steps])

        return sequence(symbols) if task.lengths is None else jax.vmap(sequence)(symbols)

    symbols = task.X[:, 0] if task.lengths is None else task.X.reshape(len(task.lengths), -1)
    inputs = [jax.device_put(array) for array in (*task.parameters.values(), symbols)]
    answers = {
        "score": lambda result: {"log-likelihood": np.sum(result)},
        "decode": lambda path: {"log-probability": _log_probability(task, symbols, path)},
        "fit": lambda result: {"log-likelihood": np.sum(result[0])},
    }
    return Call(lambda: jax.block_until_ready(run(*inputs)), answers[operation], len(task.X))


def _log_probability(task: Problem, symbols: Any, path: Any) -> float:
    """Score dynamax's path, which need not be ours: it breaks ties by another rule."""
    startprob, transmat, emissionprob = task.parameters.values()
    path = np.asarray(path)
    factors = (
        startprob[path[..., 0]],
        transmat[path[..., :-1], path[..., 1:]],
        emissionprob[path, symbols],
    )
    return float(sum(np.log(factor).sum() for factor in factors))
