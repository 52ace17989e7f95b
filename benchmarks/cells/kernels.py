"""Single calls of the estimators, the array functions and the chains."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from benchmarks import contenders as by
from benchmarks.cells.cell import OPERATIONS, Cell, method, methods
from benchmarks.jobs import chains, estimators, processes
from benchmarks.jobs.models import Data

GRID_STEPS = {2: 400_000, 4: 400_000, 16: 200_000, 64: 40_000, 256: 4_000}
EM_ITERATIONS = 3

_SEQUENCE_OPERATIONS = (*OPERATIONS, "filter_proba", "predict_proba")
# hmmlearn's log mode would take most of a sweep's time, and the grid already shows it.
_FAST_PEERS = (by.SCALING, by.DYNAMAX)


def cells(scale: float, seed: int) -> Iterator[Cell]:
    for part in _categorical(), _families(), _features(), _hard_cases(scale):
        yield from part


def _categorical() -> Iterator[Cell]:
    for k, n in GRID_STEPS.items():
        rivals = (*by.PEERS, by.PEAK) if k >= 64 else by.PEERS
        yield from methods(f"grid/K{k}", Data(k, n), rivals, EM_ITERATIONS)
    for n, op in product([10**exponent for exponent in range(1, 8)], OPERATIONS):
        rivals = by.PEERS if n <= 10**6 and op != "decode" else _FAST_PEERS
        yield method(f"length/{op}/T{n}", op, Data(4, n), rivals)
    for k in 3, 17, 45, 100, 1024:
        n = max(100, min(20_000, 10**6 // k**2 * 20))
        yield from methods(f"states/K{k}", Data(k, n), _FAST_PEERS)
    for k, n in (4, 100_000), (16, 20_000), (64, 4_000), (256, 500):
        for op in "forward", "backward":
            yield Cell(f"lattice/{op}/K{k}", partial(estimators.lattice, op, Data(k, n)), [by.LOG])
    for k, op in product([4, 16], ["score", "decode", "predict_proba"]):
        yield method(f"call/{op}/K{k}", op, Data(k, 20), by.HMMLEARN)
    for k, op in product([16, 64, 256], OPERATIONS):
        data = Data(k, GRID_STEPS[k], "short")
        yield method(f"threads/{op}/K{k}", op, data, [by.TWO_THREADS], EM_ITERATIONS)


def _families() -> Iterator[Cell]:
    diagonal = (4, 1, "diag", 40_000), (16, 8, "diag", 20_000), (64, 13, "diag", 5_000)
    for k, d, covariance, n in sorted([*diagonal, (4, 3, "full", 20_000), (16, 8, "full", 10_000)]):
        data = Data(k, n, family="gaussian", n_features=d, covariance=covariance)
        yield from methods(f"gaussian/K{k}-d{d}-{covariance}", data, by.HMMLEARN, EM_ITERATIONS)
    for family in "gmm", "multinomial", "poisson":
        data = Data(8, 5_000, family=family, n_features=4)
        yield from methods(f"family/{family}", data, by.HMMLEARN)
    job = partial(estimators.default_fit, Data(4, 100_000, family="gaussian", n_features=3))
    yield Cell("default-fit/gaussian", job, by.HMMLEARN)


def _features() -> Iterator[Cell]:
    for op in OPERATIONS:
        yield method(f"banded/{op}", op, Data(4096, 100, n_symbols=16, chain="banded"), [by.DENSE])
        job = partial(processes.allocated, op, Data(16, 500_000))
        yield Cell(f"memory/{op}", job, [by.SCALING], "B", turns=1)
    for family in "categorical", "gaussian":
        job = partial(estimators.online_step, Data(4, 1, family=family))
        yield Cell(f"online/{family}", job, by.HMMLEARN)
    job = partial(chains.stationary, 2000)
    yield Cell("chain/stationary/K2000", job, [by.QUANTECON], grows="n_states", powers=(3, 2))
    for k in 4, 100, 2000:
        yield Cell(f"chain/simulate/K{k}", partial(chains.simulation, k, 10**6), [by.QUANTECON])
    yield Cell("chain/structure/K1000000", partial(chains.structure, 10**6), grows="n")
    start_up = partial(Cell, sizeless="it times the start of a process")
    for name in "viterbi", "estimator":
        yield start_up(f"startup/warm/{name}", partial(processes.start_up, name), [by.SCALING])
        job = partial(processes.start_up, name, cold=True)
        yield start_up(f"startup/cold/{name}", job, turns=1)
    for name, job in (
        ("tag", partial(processes.one_sentence, cold=True)),
        ("fit", processes.first_fit),
    ):
        yield start_up(f"first-run/{name}", job, [by.NUMBA], turns=2)


def _hard_cases(scale: float) -> Iterator[Cell]:
    for k, op in [*product([4], _SEQUENCE_OPERATIONS), *product([16], OPERATIONS)]:
        data = Data(k, int(scale * 1e7), chain="sticky")
        yield method(f"sequence/{op}/K{k}", op, data, [by.TWO_THREADS])
    # The data say so little that no state is ever ruled out, and hmmlearn's scaling stays exact.
    faint = Data(4, int(scale * 1e6), contrast=0.01)
    memories = "identity", "cycle", "left-to-right", "nearly-reducible"
    kinds = {chain: faint._replace(chain=chain) for chain in memories}
    kinds["uninformative"] = faint._replace(chain="slow", contrast=0)
    for op in "score", "predict_proba", "decode", "fit":
        for kind, data in kinds.items():
            yield method(f"unforgetting/{op}/{kind}", op, data, [by.SCALING])
        # Here states are ruled out, and come back; only the log mode follows that.
        data = Data(4, int(scale * 1e5), chain="left-to-right")
        yield method(f"unforgetting/{op}/left-to-right-clear", op, data, [by.LOG])
    for k, n in (4, 100_000), (16, 20_000), (64, 20_000):
        data = Data(k, n, family="gaussian", n_features=8, chain="stuck", fill=1e-300)
        yield from methods(f"tiny/transitions-K{k}", data, [by.MILDER, by.LOG])
        data = Data(k, n, chain="sticky", fill=1e-300, gaps=True)
        yield from methods(f"tiny/emissions-K{k}", data, [by.MILDER, by.LOG])
    yield from methods("edge/K17", Data(17, 200_000), [by.SIXTEEN, by.SCALING], EM_ITERATIONS)
