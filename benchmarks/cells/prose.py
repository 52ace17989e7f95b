"""Tokens, sentences and lemmas from running text."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from benchmarks.cells.cell import Cell
from benchmarks.jobs import prose
from benchmarks.jobs.corpora import TREEBANKS

_FIGURES = "tokens", "sentences", "lemmas"


def cells(scale: float, seed: int) -> Iterator[Cell]:
    split = "test" if scale == 1 else "dev"
    for name, treebank in product(_FIGURES, [*TREEBANKS, prose.CHINESE]):
        job = partial(prose.figure, treebank, split, name)
        yield Cell(f"prose/{name}/{treebank}", job, unit="%", turns=1)
    for name in "xpos", "upos", *_FIGURES:
        job = partial(prose.figure, prose.BUILT_IN, split, name)
        yield Cell(f"prose/built-in/{name}", job, unit="%", turns=1)
