"""Mixed columns, regression and covariates."""

from collections.abc import Iterator
from functools import partial

from benchmarks.cells.cell import Cell
from benchmarks.jobs import covariates
from benchmarks.jobs.covariates import GAUSSIAN, STATSMODELS


def cells(scale: float, seed: int) -> Iterator[Cell]:
    yield Cell("switching/areturns", covariates.areturns, [STATSMODELS], sizeless="a real series")
    yield Cell(
        "switching/simulated", partial(covariates.simulated, int(scale * 1e5)), [STATSMODELS]
    )
    n_steps = int(scale * 1e6)
    yield Cell("movement/iteration", partial(covariates.movement, n_steps), [GAUSSIAN])
    yield Cell("movement/memory", partial(covariates.movement_memory, n_steps), unit="B", turns=1)
