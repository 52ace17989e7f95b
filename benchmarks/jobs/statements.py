"""A job that is one line of a user's program, as for `timeit`."""

import ast
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from benchmarks.contenders import OURS, Contender
from benchmarks.jobs.inputs import Inputs
from benchmarks.jobs.job import Call, one_core, resources

#: The same answer from the plainest input, which shows what an interface adds.
PLAIN = Contender("fasthmm, plain arrays")
#: The work that a call cannot avoid. Its answer is another one.
CORE = Contender("fasthmm, core work")


def _numbers(result: Any) -> Iterator[np.ndarray]:
    if isinstance(result, Mapping | list | tuple):
        for part in result.values() if isinstance(result, Mapping) else result:
            yield from _numbers(part)
    else:
        yield np.ravel(np.asarray(result, float))


def evaluate(lines: Mapping[Contender, str], n: int, seed: int, who: Contender) -> Call:
    """Evaluate a contender's line. The `Inputs` that it names are made first, of the size `n`."""
    resources.enter_context(one_core())  # so no line needs `n_jobs`
    inputs, tree = Inputs(n, seed, who), ast.parse(lines[who], mode="eval")
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    scope = {name: inputs.named(name) for name in sorted(names) if inputs.has(name)}
    run = partial(eval, compile(tree, lines[who], "eval"), scope)
    call = Call(run, reset=inputs.reset)
    if who == CORE or lines.keys() <= {OURS, CORE}:
        return call
    return call._replace(answer=lambda result: {"result": np.concatenate([*_numbers(result)])})
