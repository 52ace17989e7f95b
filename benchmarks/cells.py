"""The catalogue: every cell is a job and the contenders that do it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product

from benchmarks import contenders as by
from benchmarks.jobs.banded import Banded
from benchmarks.jobs.chains import Simulation, Stationary, Structure
from benchmarks.jobs.estimators import DefaultFit, Method, OnlineStep
from benchmarks.jobs.job import Job
from benchmarks.jobs.lattices import Lattice
from benchmarks.jobs.models import Data
from benchmarks.jobs.processes import PeakMemory, StartUp
from benchmarks.jobs.tagging import Tagging

OPERATIONS = ("score", "decode", "fit")
SHAPES = ("short", "long")
GRID_STEPS = {2: 400_000, 4: 400_000, 16: 200_000, 64: 40_000, 256: 4_000}
EM_ITERATIONS = 3

# hmmlearn's log mode would take most of a sweep's time, and the grid already shows it.
_FAST_PEERS = (by.SCALING, by.DYNAMAX)

# What the tracker's quick comparison covers.
QUICK = (
    "grid",
    "length/*/T1000",
    "length/score/T1000000",
    "states/*/long/K17",
    "states/*/short/K45",
    "lattice/*/K16",
    "call/*/K4",
    "gaussian/*/long/K16-*",
    "family/score/long",
    "family/fit/long",
    "banded",
    "online",
    "chain/simulate/K100",
    "tagger",
    "startup/warm/viterbi",
    "memory/fit",
)


@dataclass(frozen=True)
class Cell:
    """One measurement. Its name is a path, whose first part is its group."""

    name: str
    job: Job
    rivals: tuple[str, ...] = ()

    @property
    def contenders(self) -> tuple[str, ...]:
        return by.OURS, *self.rivals

    @property
    def patience(self) -> int:
        """How many times the usual turns it gets. Ratios near a hardware limit need calm calls."""
        against_peak = by.PEAK in self.rivals and "/short/" in self.name
        return 5 if against_peak or by.TWO_THREADS in self.rivals else 1


def _methods(
    group: str, variant: str, data: Data, rivals: Sequence[str], n_iter: int = 1
) -> Iterator[Cell]:
    for shape, operation in product(SHAPES, OPERATIONS):
        # hmmlearn's modes share one Viterbi routine.
        chosen = tuple(name for name in rivals if operation != "decode" or name != by.LOG)
        job = Method(operation, replace(data, shape=shape), n_iter)
        yield Cell(f"{group}/{operation}/{shape}/{variant}", job, chosen)


def _categorical() -> Iterator[Cell]:
    for k, n in GRID_STEPS.items():
        rivals = (*by.PEERS, by.PEAK) if k >= 64 else by.PEERS
        yield from _methods("grid", f"K{k}", Data(k, n), rivals, EM_ITERATIONS)
    for exponent, operation in product(range(1, 8), OPERATIONS):
        n = 10**exponent
        rivals = by.PEERS if n <= 10**6 and operation != "decode" else _FAST_PEERS
        yield Cell(f"length/{operation}/T{n}", Method(operation, Data(4, n)), rivals)
    for k in 3, 17, 45, 100, 1024:
        n = max(100, min(20_000, 10**6 // k**2 * 20))
        yield from _methods("states", f"K{k}", Data(k, n), _FAST_PEERS)
    for (k, n), operation in product(
        [(4, 100_000), (16, 20_000), (64, 4_000), (256, 500)], ["forward", "backward"]
    ):
        yield Cell(f"lattice/{operation}/K{k}", Lattice(operation, Data(k, n)), (by.LOG,))
    for k, operation in product([4, 16], ["score", "decode", "predict_proba"]):
        yield Cell(f"call/{operation}/K{k}", Method(operation, Data(k, 20)), by.HMMLEARN)
    for k, operation in product([16, 64, 256], OPERATIONS):
        job = Method(operation, Data(k, GRID_STEPS[k], "short"), EM_ITERATIONS)
        yield Cell(f"threads/{operation}/K{k}", job, (by.TWO_THREADS,))


def _families() -> Iterator[Cell]:
    for k, d, covariance, n in [
        (4, 1, "diag", 40_000),
        (4, 3, "full", 20_000),
        (16, 8, "diag", 20_000),
        (16, 8, "full", 10_000),
        (64, 13, "diag", 5_000),
    ]:
        data = Data(k, n, family="gaussian", n_features=d, covariance=covariance)
        yield from _methods("gaussian", f"K{k}-d{d}-{covariance}", data, by.HMMLEARN, EM_ITERATIONS)
    for family in "gmm", "multinomial", "poisson":
        data = Data(8, 5_000, family=family, n_features=4)
        yield from _methods("family", family, data, by.HMMLEARN)
    job = DefaultFit(Data(4, 100_000, family="gaussian", n_features=3))
    yield Cell("default-fit/gaussian", job, by.HMMLEARN)


def _features() -> Iterator[Cell]:
    for (k, n), shape in product([(4, 10_000), (64, 1_000)], SHAPES):
        for operation in OPERATIONS:
            rivals = (*by.HMMLEARN, by.FAST_SCALING, by.FAST_LOG)
            job = Method(operation, Data(k, n, shape))
            yield Cell(f"accelerate/{operation}/{shape}/K{k}", job, rivals)
    for operation in OPERATIONS:
        yield Cell(f"banded/{operation}", Banded(operation, 4096, 100), (by.DENSE,))
    for family in "categorical", "gaussian":
        yield Cell(f"online/{family}", OnlineStep(Data(4, 1, family=family)), by.HMMLEARN)
    yield Cell("chain/stationary/K2000", Stationary(2000), (by.QUANTECON,))
    for k in 4, 100, 2000:
        yield Cell(f"chain/simulate/K{k}", Simulation(k, 10**6), (by.QUANTECON,))
    yield Cell("chain/structure/K1000000", Structure(10**6))
    yield Cell("tagger/train/guesser", Tagging("train", "guesser", 10_000))
    for smoothing in "guesser", "add-alpha":
        yield Cell(f"tagger/predict/{smoothing}", Tagging("predict", smoothing, 100_000))


def _processes() -> Iterator[Cell]:
    for name, estimator in ("viterbi", False), ("estimator", True):
        yield Cell(f"startup/warm/{name}", StartUp(estimator), (by.SCALING,))
        yield Cell(f"startup/cold/{name}", StartUp(estimator, cold=True))
    for operation in OPERATIONS:
        job = PeakMemory(Method(operation, Data(16, 500_000)))
        yield Cell(f"memory/{operation}", job, (by.SCALING,))


CELLS = {cell.name: cell for cell in (*_categorical(), *_families(), *_features(), *_processes())}


GROUPS = tuple(dict.fromkeys(name.split("/")[0] for name in CELLS))


def matches(name: str, pattern: str) -> bool:
    """Tell whether a glob names the cell, or a path above it."""
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern.rstrip('/')}/*")


def select(patterns: Sequence[str]) -> list[Cell]:
    """Return the cells that any pattern names; all of them if there is no pattern."""
    for pattern in patterns:
        if not any(matches(name, pattern) for name in CELLS):
            raise ValueError(f"no cell matches {pattern!r}; the groups are {', '.join(GROUPS)}")
    return [c for c in CELLS.values() if any(matches(c.name, p) for p in patterns or ["*"])]
