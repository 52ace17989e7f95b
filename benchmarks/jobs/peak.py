"""The limit: multiply-adds on registers alone, as fast as one core does them."""

from typing import Any

import numpy as np
from llvmlite import binding

from benchmarks.jobs.job import Call, expect
from fasthmm.kernels.jit import kernel
from fasthmm.kernels.vector import fma, load, store

_LANES = 8 if binding.get_host_cpu_features().get("avx512f") else 4
# Twelve independent registers hide the instruction's latency, and do not spill. They make two
# vectors, because LLVM takes one apart unless its width is a power of two.
_WIDE, _NARROW = 8 * _LANES, 4 * _LANES
_WIDTH = _WIDE + _NARROW


@kernel
def _multiply_add(values: Any, ones: Any, count: int) -> None:
    wide, narrow = load(values, 0, _WIDE), load(values, _WIDE, _NARROW)
    for i in range(count):
        # Hoisted out of the loop, the factor would take as many registers as the sums.
        one = ones[i & 1]
        wide = fma(one, one, wide)
        narrow = fma(one, one, narrow)
    store(values, 0, wide)
    store(values, _WIDE, narrow)


def prepare(n_steps: int, per_step: int) -> Call:
    """Prepare a loop of so many multiply-adds for each step."""
    count = -(-n_steps * per_step // _WIDTH)

    def run() -> float:
        values = np.zeros(_WIDTH)
        _multiply_add(values, np.ones(2), count)
        return values.sum()

    return Call(run, expect(count * _WIDTH), n_steps)
