"""hmmlearn and librosa on our kernels, and the variational estimators."""

from collections.abc import Iterator

from benchmarks import contenders as by
from benchmarks.cells.cell import Cell, methods
from benchmarks.jobs.models import Data


def cells(scale: float, seed: int) -> Iterator[Cell]:
    for k, n in (4, 10_000), (64, 1_000):
        yield from methods(f"accelerate/K{k}", Data(k, n), by.HMMLEARN + by.ACCELERATED)
