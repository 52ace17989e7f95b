"""Other people's models on the array functions and on PyTorch."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.contenders import DYNAMAX, OURS, Contender
from benchmarks.jobs.job import Call

PYTORCH_CRF = Contender("pytorch-crf", "pytorch-crf")
_SEQUENCES = 32


def crf(operation: str, n_steps: int, n_tags: int, who: Contender) -> Call:
    """A CRF's loss with all its gradients, or its paths; in float32, on ragged sequences."""
    torch = import_module("torch")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    layer = import_module("fasthmm.torch" if who == OURS else "torchcrf").CRF(n_tags, True)
    emissions = torch.randn(_SEQUENCES, n_steps, n_tags, requires_grad=operation == "loss")
    tags = torch.randint(n_tags, (_SEQUENCES, n_steps))
    lengths = torch.randint(n_steps // 2, n_steps + 1, (_SEQUENCES, 1))
    lengths[0] = n_steps
    mask, size = torch.arange(n_steps) < lengths, int(lengths.sum())

    def learn() -> Any:
        loss = -layer(emissions, tags, mask)
        return loss.detach(), *torch.autograd.grad(loss, [emissions, *layer.parameters()])

    def decode() -> Any:
        with torch.no_grad():
            return layer.decode(emissions, mask)

    if operation == "decode":
        return Call(decode, lambda paths: {"paths": np.concatenate(paths)}, size, tolerance=0)
    names = "loss", "emissions", "start", "end", "transitions"
    return Call(
        learn, lambda found: dict(zip(names, map(np.asarray, found), strict=True)), size, 1e-3
    )


def stepwise_posteriors(n_states: int, n_steps: int, who: Contender) -> Call:
    """The posteriors of one sequence, whose every step has a sticky matrix of its own."""
    rng = np.random.default_rng(0)
    matrices = rng.random((n_steps, n_states, n_states)) + n_states * np.eye(n_states)
    matrices /= matrices.sum(axis=2, keepdims=True)
    problem = np.full(n_states, 1 / n_states), matrices, rng.normal(size=(n_steps, n_states))
    if who == DYNAMAX:
        run = import_module("benchmarks.jobs.dynamax").smoother(*problem)
    else:
        run = partial(import_module("fasthmm").posteriors, *problem, n_jobs=who.threads)
    return Call(run, lambda found: {"posteriors": np.asarray(found)}, n_steps)
