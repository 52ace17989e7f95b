"""The array functions and PyTorch, under other people's models."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from benchmarks import contenders as by
from benchmarks.cells.cell import Cell
from benchmarks.jobs import backend


def cells(scale: float, seed: int) -> Iterator[Cell]:
    for op, (n, k) in product(["loss", "decode"], [(50, 17), (128, 64)]):
        yield Cell(f"crf/{op}/K{k}", partial(backend.crf, op, n, k), [backend.PYTORCH_CRF])
    for k, n in (4, 100_000), (16, 20_000):
        job = partial(backend.stepwise_posteriors, k, n)
        yield Cell(f"stepwise/posteriors/K{k}", job, [by.DYNAMAX])
