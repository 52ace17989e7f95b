"""The limit: multiply-adds on registers alone, as fast as one core does them."""

from typing import Any

import numpy as np
from llvmlite import binding

from benchmarks.jobs.job import Call
from fasthmm.kernels.jit import kernel
from fasthmm.kernels.vector import fma, load, splat, store

# Twelve independent registers hide the instruction's latency, and do not spill.
_WIDTH = 12 * (8 if binding.get_host_cpu_features().get("avx512f") else 4)


@kernel
def _multiply_add(values: Any, one: float, count: int) -> None:
    sums, factor = load(values, 0, _WIDTH), splat(one, _WIDTH)
    for _ in range(count):
        sums = fma(factor, factor, sums)
    store(values, 0, sums)


def prepare(n_operations: int) -> Call:
    """Prepare a loop of that many multiply-adds."""
    count = -(-n_operations // _WIDTH)

    def run() -> Any:
        values = np.zeros(_WIDTH)
        _multiply_add(values, 1.0, count)
        return values

    def check(values: Any) -> None:
        if values.sum() != count * _WIDTH:
            raise AssertionError("the loop skipped multiply-adds")

    return Call(run, check)
