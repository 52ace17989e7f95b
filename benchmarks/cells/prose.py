"""Tokens, sentences and lemmas from running text."""

from collections.abc import Iterator

from benchmarks.cells.cell import Cell


def cells(scale: float, seed: int) -> Iterator[Cell]:
    yield from ()
