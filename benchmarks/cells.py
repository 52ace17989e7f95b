"""The catalogue: every cell is a job and the contenders that do it."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from benchmarks import contenders as by
from benchmarks.jobs import chains, clusters, estimators, processes, search, tagging, whole
from benchmarks.jobs.corpora import MADE_UP, TREEBANKS
from benchmarks.jobs.job import Job
from benchmarks.jobs.models import Data

OPERATIONS = ("score", "decode", "fit")
SHAPES = ("short", "long")
GRID_STEPS = {2: 400_000, 4: 400_000, 16: 200_000, 64: 40_000, 256: 4_000}
EM_ITERATIONS = 3
FILE_TOKENS = {"tokens": 30e6, "text": 10e6, "conllu": 10e6}

_SEQUENCE_OPERATIONS = (*OPERATIONS, "filter_proba", "predict_proba")
# Ratios near a hardware limit need calm calls, so such cells get more turns.
_TURNS, _PATIENT_TURNS = 5, 25
# hmmlearn's log mode would take most of a sweep's time, and the grid already shows it.
_FAST_PEERS = (by.SCALING, by.DYNAMAX)

# What the tracker's quick comparison covers.
QUICK = (
    *("grid", "length/*/T1000", "length/score/T1000000", "lattice/*/K16", "call/*/K4"),
    *("states/*/long/K17", "states/*/short/K45", "gaussian/*/long/K16-*"),
    *("family/score/long", "family/fit/long", "banded", "online", "chain/simulate/K100"),
    *("tagger", "files/made-up", "accuracy/made-up", "accuracy/upos/hu_szeged"),
    *("startup/warm/viterbi", "memory/fit", "long/memory/fit"),
    *("whole/classroom", "whole/word"),
)

Rivals = Sequence[by.Contender]


class Cell(NamedTuple):
    """One measurement. Its name is a path, whose first part is its group.

    Its unit is "s", "B" or "%" of right answers. One turn is for what a second could not improve.
    """

    name: str
    job: Job
    rivals: Rivals = ()
    unit: str = "s"
    turns: int = _TURNS

    @property
    def contenders(self) -> tuple[by.Contender, ...]:
        return by.OURS, *self.rivals


def _method(name: str, operation: str, data: Data, rivals: Rivals, n_iter: int = 1) -> Cell:
    patient = by.TWO_THREADS in rivals or (by.PEAK in rivals and data.shape == "short")
    job = partial(estimators.method, operation, data, n_iter=n_iter)
    return Cell(name, job, rivals, turns=_PATIENT_TURNS if patient else _TURNS)


def _methods(name: str, data: Data, rivals: Rivals, n_iter: int = 1) -> Iterator[Cell]:
    for shape, op in product(SHAPES, OPERATIONS):
        # hmmlearn's modes share one Viterbi routine, unless one of them is accelerated.
        twice = op == "decode" and by.SCALING in rivals and by.FAST_LOG not in rivals
        chosen = [who for who in rivals if not (twice and who == by.LOG)]
        path = name.replace("/", f"/{op}/{shape}/")
        yield _method(path, op, data._replace(shape=shape), chosen, n_iter)


def _categorical() -> Iterator[Cell]:
    for k, n in GRID_STEPS.items():
        rivals = (*by.PEERS, by.PEAK) if k >= 64 else by.PEERS
        yield from _methods(f"grid/K{k}", Data(k, n), rivals, EM_ITERATIONS)
    for n, op in product([10**exponent for exponent in range(1, 8)], OPERATIONS):
        rivals = by.PEERS if n <= 10**6 and op != "decode" else _FAST_PEERS
        yield _method(f"length/{op}/T{n}", op, Data(4, n), rivals)
    for k in 3, 17, 45, 100, 1024:
        n = max(100, min(20_000, 10**6 // k**2 * 20))
        yield from _methods(f"states/K{k}", Data(k, n), _FAST_PEERS)
    for k, n in (4, 100_000), (16, 20_000), (64, 4_000), (256, 500):
        for op in "forward", "backward":
            yield Cell(f"lattice/{op}/K{k}", partial(estimators.lattice, op, Data(k, n)), [by.LOG])
    for k, op in product([4, 16], ["score", "decode", "predict_proba"]):
        yield _method(f"call/{op}/K{k}", op, Data(k, 20), by.HMMLEARN)
    for k, op in product([16, 64, 256], OPERATIONS):
        data = Data(k, GRID_STEPS[k], "short")
        yield _method(f"threads/{op}/K{k}", op, data, [by.TWO_THREADS], EM_ITERATIONS)


def _families() -> Iterator[Cell]:
    diagonal = (4, 1, "diag", 40_000), (16, 8, "diag", 20_000), (64, 13, "diag", 5_000)
    for k, d, covariance, n in sorted([*diagonal, (4, 3, "full", 20_000), (16, 8, "full", 10_000)]):
        data = Data(k, n, family="gaussian", n_features=d, covariance=covariance)
        yield from _methods(f"gaussian/K{k}-d{d}-{covariance}", data, by.HMMLEARN, EM_ITERATIONS)
    for family in "gmm", "multinomial", "poisson":
        data = Data(8, 5_000, family=family, n_features=4)
        yield from _methods(f"family/{family}", data, by.HMMLEARN)
    job = partial(estimators.default_fit, Data(4, 100_000, family="gaussian", n_features=3))
    yield Cell("default-fit/gaussian", job, by.HMMLEARN)


def _features() -> Iterator[Cell]:
    for k, n in (4, 10_000), (64, 1_000):
        yield from _methods(f"accelerate/K{k}", Data(k, n), by.HMMLEARN + by.ACCELERATED)
    for op in OPERATIONS:
        yield _method(f"banded/{op}", op, Data(4096, 100, n_symbols=16, chain="banded"), [by.DENSE])
        job = partial(processes.allocated, op, Data(16, 500_000))
        yield Cell(f"memory/{op}", job, [by.SCALING], "B", turns=1)
    for family in "categorical", "gaussian":
        job = partial(estimators.online_step, Data(4, 1, family=family))
        yield Cell(f"online/{family}", job, by.HMMLEARN)
    yield Cell("chain/stationary/K2000", partial(chains.stationary, 2000), [by.QUANTECON])
    for k in 4, 100, 2000:
        yield Cell(f"chain/simulate/K{k}", partial(chains.simulation, k, 10**6), [by.QUANTECON])
    yield Cell("chain/structure/K1000000", partial(chains.structure, 10**6))
    for name in "viterbi", "estimator":
        yield Cell(f"startup/warm/{name}", partial(processes.start_up, name), [by.SCALING])
        yield Cell(f"startup/cold/{name}", partial(processes.start_up, name, cold=True), turns=1)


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


def _hard_cases(scale: float) -> Iterator[Cell]:
    for k, op in [*product([4], _SEQUENCE_OPERATIONS), *product([16], OPERATIONS)]:
        data = Data(k, int(scale * 1e7), chain="sticky")
        yield _method(f"sequence/{op}/K{k}", op, data, [by.TWO_THREADS])
    # The data say so little that no state is ever ruled out, and hmmlearn's scaling stays exact.
    faint = Data(4, int(scale * 1e6), contrast=0.01)
    memories = "identity", "cycle", "left-to-right", "nearly-reducible"
    kinds = {chain: faint._replace(chain=chain) for chain in memories}
    kinds["uninformative"] = faint._replace(chain="slow", contrast=0)
    for op in "score", "predict_proba", "decode", "fit":
        for kind, data in kinds.items():
            yield _method(f"unforgetting/{op}/{kind}", op, data, [by.SCALING])
        # Here states are ruled out, and come back; only the log mode follows that.
        data = Data(4, int(scale * 1e5), chain="left-to-right")
        yield _method(f"unforgetting/{op}/left-to-right-clear", op, data, [by.LOG])
    for k, n in (4, 100_000), (16, 20_000), (64, 20_000):
        data = Data(k, n, family="gaussian", n_features=8, chain="stuck", fill=1e-300)
        yield from _methods(f"tiny/transitions-K{k}", data, [by.MILDER, by.LOG])
        data = Data(k, n, chain="sticky", fill=1e-300, gaps=True)
        yield from _methods(f"tiny/emissions-K{k}", data, [by.MILDER, by.LOG])
    yield from _methods("edge/K17", Data(17, 200_000), [by.SIXTEEN, by.SCALING], EM_ITERATIONS)


def _tagger(split: str) -> Iterator[Cell]:
    yield Cell("tagger/train/guesser", partial(tagging.training, MADE_UP))
    for smoothing in "guesser", "add-alpha":
        job = partial(tagging.lists, MADE_UP, split, first_pass=False, smoothing=smoothing)
        yield Cell(f"tagger/predict/{smoothing}", job)
    score = partial(Cell, unit="%", turns=1)
    yield score("accuracy/made-up", partial(tagging.accuracy, MADE_UP, split))
    for name in TREEBANKS:
        yield score(f"accuracy/upos/{name}", partial(tagging.accuracy, name, split), by.TAGGERS)
        yield score(f"accuracy/tokens/{name}", partial(tagging.token_f1, name, split))
        yield Cell(f"lists/{name}", partial(tagging.lists, name, split), by.TAGGERS)
        yield Cell(f"training/{name}", partial(tagging.training, name), by.TAGGERS)
    for name, column in ("fr_sequoia", "upos+feats"), ("en_ewt", "xpos"):
        job = partial(tagging.accuracy, name, split, column=column)
        yield score(f"accuracy/other/{name}/{column}", job)
    yield score("accuracy/other/en_ewt/built-in", partial(job, built_in=True))


def _large(scale: float) -> Iterator[Cell]:
    for name, format in [*product(TREEBANKS[:2], FILE_TOKENS), (MADE_UP, "tokens")]:
        job = partial(tagging.files, name, format, int(scale * FILE_TOKENS[format]))
        yield Cell(f"files/{name}/{format}", job, [by.TWO_THREADS, by.RUSTLING])
    for size, n in ("100MB", 2e7), ("1GB", 2e8):
        job = partial(processes.resident_in_command, "en_ewt", int(scale * n))
        yield Cell(f"files/memory/{size}", job, unit="B", turns=1)
    long = Data(16, int(scale * 1e8), n_symbols=256, symbol_type="uint8")
    for op in OPERATIONS:
        yield _method(f"long/time/{op}", op, long, [by.SHORTER])
        job = partial(processes.resident_in_method, op, long)
        yield Cell(f"long/memory/{op}", job, unit="B", turns=1)
    yield Cell("dask/fit", partial(clusters.fit, 8, max(1, int(scale * 2500))), [by.TWO_WORKERS])
    for part, unit, n_shards in ("sent", "B", 8), ("sent", "B", 100), ("overhead", "s", 100):
        job = partial(clusters.iteration, max(2, int(scale * n_shards)), unit)
        yield Cell(f"dask/{part}/{n_shards}-shards", job, unit=unit, turns=2)
    for name, n_files in ("1-file", 1), ("8-files", 8):
        job = partial(clusters.tag, "en_ewt", n_files, int(scale * 64e6))
        yield Cell(f"cluster/{name}", job, [by.TWO_WORKERS])


def within(cells: dict[str, Any], patterns: Sequence[str]) -> dict[str, Any]:
    """Keep the entries of the cells that any glob names, or that lie under a path that it names."""
    globs = [*patterns, *(f"{pattern.rstrip('/')}/*" for pattern in patterns)]
    return {name: cell for name, cell in cells.items() if any(fnmatchcase(name, g) for g in globs)}


def select(patterns: Sequence[str], scale: float = 1, seed: int = 0) -> list[Cell]:
    """Return the cells that any pattern names; all of them if there is no pattern.

    A `scale` below 1 shrinks the large cells. It also puts the dev splits in place of the test
    splits, so that no change is ever judged on those. Another `seed` gives the whole jobs other
    data and other starts.
    """
    split = "test" if scale == 1 else "dev"
    kernels = _categorical(), _families(), _features(), _hard_cases(scale)
    parts = _whole(seed), _search(seed), *kernels, _tagger(split), _large(scale)
    cells = {cell.name: cell for part in parts for cell in part}
    if unknown := [pattern for pattern in patterns if not within(cells, [pattern])]:
        raise ValueError(f"no cell matches {unknown[0]!r}; the groups are {', '.join(GROUPS)}")
    return list(within(cells, patterns or ["*"]).values())


CELLS = {cell.name: cell for cell in select([])}
GROUPS = tuple(dict.fromkeys(name.split("/")[0] for name in CELLS))
