"""Very long sequences, and fits on Dask."""

from collections.abc import Iterator
from functools import partial

from benchmarks import contenders as by
from benchmarks.cells.cell import OPERATIONS, Cell, method
from benchmarks.jobs import clusters, processes
from benchmarks.jobs.models import Data


def cells(scale: float, seed: int) -> Iterator[Cell]:
    long = Data(16, int(scale * 1e8), n_symbols=256, symbol_type="uint8")
    for op in OPERATIONS:
        yield method(f"long/time/{op}", op, long, [by.SHORTER])
        job = partial(processes.resident_in_method, op, long)
        yield Cell(f"long/memory/{op}", job, unit="B", turns=1)
    job = partial(clusters.fit, 8, max(1, int(scale * 2500)))
    yield Cell("dask/fit", job, [by.TWO_WORKERS], grows="n_sequences")
    for part, unit, n_shards in ("sent", "B", 8), ("sent", "B", 100), ("overhead", "s", 100):
        job = partial(clusters.iteration, max(2, int(scale * n_shards)), unit)
        yield Cell(f"dask/{part}/{n_shards}-shards", job, unit=unit, turns=2, grows="n_shards")
