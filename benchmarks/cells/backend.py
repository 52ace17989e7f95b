"""The array functions and PyTorch, under other people's models."""

from collections.abc import Iterator

from benchmarks.cells.cell import Cell


def cells(scale: float, seed: int) -> Iterator[Cell]:
    yield from ()
