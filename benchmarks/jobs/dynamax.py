"""dynamax at its best: its bare inference functions under jit and vmap, in float64, on one core."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import jax
import numpy as np

from benchmarks.jobs.job import Answer, Call, one_core
from benchmarks.jobs.models import Problem

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)
# XLA has no setting for its threads: it counts the cores that it may use when it starts.
with one_core():
    from dynamax.hidden_markov_model import inference

    jax.numpy.zeros(1).block_until_ready()

_E_STEP = attrgetter("marginal_loglik", "trans_probs", "smoothed_probs")
_OPERATIONS = {
    "score": lambda *model: [inference.hmm_filter(*model).marginal_loglik],
    "decode": inference.hmm_posterior_mode,
    "fit": lambda *model: _E_STEP(inference.hmm_two_filter_smoother(*model)),
}


def prepare(operation: str, task: Problem) -> Call:
    """Prepare a categorical model's operation; for `fit`, the E-step alone."""

    @jax.jit
    def run(startprob: Any, transmat: Any, emissionprob: Any, symbols: Any) -> Any:
        table = jax.numpy.log(emissionprob.T)

        def sequence(steps: Any) -> Any:
            return _OPERATIONS[operation](startprob, transmat, table[steps])

        return sequence(symbols) if task.lengths is None else jax.vmap(sequence)(symbols)

    def answer(result: Any) -> Answer:
        """Score dynamax's path, which need not be ours: it breaks ties by another rule."""
        if operation != "decode":
            return {"log-likelihood": np.sum(result[0])}
        (start, moves, emits), path = task.parameters.values(), np.asarray(result)
        factors = start[path[..., 0]], moves[path[..., :-1], path[..., 1:]], emits[path, symbols]
        return {"log-probability": sum(np.log(factor).sum() for factor in factors)}

    symbols = task.X[:, 0] if task.lengths is None else task.X.reshape(len(task.lengths), -1)
    inputs = [jax.device_put(array) for array in (*task.parameters.values(), symbols)]
    return Call(lambda: jax.block_until_ready(run(*inputs)), answer, len(task.X))


def smoother(startprob: Any, matrices: Any, logs: Any) -> Callable[[], Any]:
    """Prepare the posteriors alone, so that XLA drops the smoother's other results."""
    run = jax.jit(lambda *model: inference.hmm_smoother(*model).smoothed_probs)
    # Its matrix t governs the move out of step t.
    inputs = [jax.device_put(array) for array in (startprob, matrices[1:], logs)]
    return lambda: jax.block_until_ready(run(*inputs))
