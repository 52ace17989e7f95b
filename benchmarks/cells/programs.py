"""Whole programs, and the search for the best fit."""

from collections.abc import Iterator
from functools import partial

from benchmarks import contenders as by
from benchmarks.cells.cell import Cell
from benchmarks.jobs import estimators, search, whole
from benchmarks.jobs.job import Call
from benchmarks.jobs.models import Data


def cells(scale: float, seed: int) -> Iterator[Cell]:
    yield from _whole(seed)
    yield from _search(seed)


def _run(program: whole.Program, seed: int, n: int, who: by.Contender, decodes: bool) -> Call:
    return whole.job(program._replace(sizes=(n, *program.sizes[1:])), seed, who, decodes)


def _program(name: str, program: whole.Program, seed: int, decodes: bool = True) -> Cell:
    """Make a cell that grows by the program's first size: its steps, or its sequences."""
    job = partial(_run, program, seed, program.sizes[0], decodes=decodes)
    return Cell(name, job, by.HMMLEARN, grows="n")


def _whole(seed: int) -> Iterator[Cell]:
    for name, program in whole.PROGRAMS.items():
        yield _program(f"whole/{name}", program, seed)
    for n in 10, 30, 100, 1000, 10_000:
        for name, program in whole.short_programs(n).items():
            yield _program(f"short-fit/{name}/T{n}", program, seed, decodes=False)
    for family in "categorical", "gaussian":
        job = partial(estimators.iteration, Data(2, 200, family=family, n_symbols=6), 100)
        yield Cell(f"iteration/{family}", job, [by.SCALING])
    yield Cell("start/gaussian", partial(whole.same_starts, 300, seed), unit="%", turns=1)


def _search(seed: int) -> Iterator[Cell]:
    for kind in "volatility", "overlap", "units", "many", "counts", "symbols", "cycle":
        yield Cell(f"found/{kind}", partial(search.found, kind, seed), [by.SCALING], "%", turns=1)
        yield Cell(f"search/{kind}", partial(search.timed, kind, seed), [by.SCALING], turns=2)
    job = partial(search.many, 1000, seed)
    yield Cell("fit-many/T500", job, [by.SCALING, by.TWO_THREADS], grows="n_sets")
