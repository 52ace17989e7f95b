"""Whole programs, and the search for the best fit."""

from collections.abc import Iterator
from functools import partial

from benchmarks import contenders as by
from benchmarks.cells.cell import Cell
from benchmarks.jobs import estimators, search, whole
from benchmarks.jobs.models import Data


def cells(scale: float, seed: int) -> Iterator[Cell]:
    yield from _whole(seed)
    yield from _search(seed)


def _whole(seed: int) -> Iterator[Cell]:
    for name, program in whole.PROGRAMS.items():
        yield Cell(f"whole/{name}", partial(whole.job, program, seed), by.HMMLEARN)
    for n in 10, 30, 100, 1000, 10_000:
        for name, program in whole.short_programs(n).items():
            job = partial(whole.job, program, seed, decodes=False)
            yield Cell(f"short-fit/{name}/T{n}", job, by.HMMLEARN)
    for family in "categorical", "gaussian":
        job = partial(estimators.iteration, Data(2, 200, family=family, n_symbols=6), 100)
        yield Cell(f"iteration/{family}", job, [by.SCALING])
    yield Cell("start/gaussian", partial(whole.same_starts, 300, seed), unit="%", turns=1)


def _search(seed: int) -> Iterator[Cell]:
    for kind in "volatility", "overlap", "units", "many", "counts", "symbols", "cycle":
        yield Cell(f"found/{kind}", partial(search.found, kind, seed), [by.SCALING], "%", turns=1)
        yield Cell(f"search/{kind}", partial(search.timed, kind, seed), [by.SCALING], turns=2)
    yield Cell("fit-many/T500", partial(search.many, 1000, seed), [by.SCALING, by.TWO_THREADS])
