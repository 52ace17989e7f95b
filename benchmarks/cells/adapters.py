"""hmmlearn and librosa on our kernels, and the variational estimators."""

from collections.abc import Iterator
from functools import partial

from benchmarks import contenders as by
from benchmarks.cells.cell import OPERATIONS, Cell, method, methods
from benchmarks.jobs import adapters
from benchmarks.jobs.models import Data


def cells(scale: float, seed: int) -> Iterator[Cell]:
    rivals = by.HMMLEARN + by.ACCELERATED
    for k, n in (2, 10_000), (4, 10_000), (64, 1_000):
        yield from methods(f"accelerate/K{k}", Data(k, n), rivals)
        for operation in OPERATIONS:
            yield method(f"accelerate/{operation}/single/K{k}", operation, Data(k, 5), rivals)
    yield Cell("librosa/pyin", partial(adapters.pyin, 10), [adapters.LIBROSA], grows="seconds")
    for k in 2, 16, 256:
        job = partial(adapters.viterbi, Data(k, 1_000))
        yield Cell(f"librosa/viterbi/K{k}", job, [adapters.LIBROSA])
    sizes = {"small": (200, "long"), "short": (10_000, "short"), "long": (100_000, "long")}
    for family in "categorical", "gaussian":
        for name, (n, shape) in sizes.items():
            data = Data(4, n, shape, family, n_features=3, covariance="full", n_symbols=4)
            job = partial(adapters.variational_fit, data)
            yield Cell(f"variational/{family}/{name}", job, by.HMMLEARN)
