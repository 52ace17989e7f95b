"""Peak memory and time per step on 1e8 symbols at K = 16, each method in a fresh process."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.report.tables import Table, number, quantity
from fasthmm import hmm

N_STATES, N_SYMBOLS, SHORT, LONG = 16, 256, 10**6, 10**8


def _seconds_per_step(method: str, X: np.ndarray) -> float:
    rng = np.random.default_rng(0)
    model = hmm.CategoricalHMM(N_STATES, 2.0, n_iter=1, init_params="", n_jobs=1)
    model.startprob_ = rng.dirichlet(np.ones(N_STATES))
    model.transmat_ = rng.dirichlet(np.ones(N_STATES), N_STATES)
    model.emissionprob_ = rng.dirichlet(np.ones(N_SYMBOLS), N_STATES)
    begin = time.perf_counter()
    getattr(model, method)(X)
    return (time.perf_counter() - begin) / len(X)


def _row(method: str) -> list[str]:
    X = np.random.default_rng(1).integers(N_SYMBOLS, size=LONG, dtype=np.uint8)
    short = long = float("inf")
    for _ in range(2):
        short = min(short, *(_seconds_per_step(method, X[:SHORT]) for _ in range(5)))
        long = min(long, _seconds_per_step(method, X))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    times = quantity(short, "s"), quantity(long, "s"), f"{number(long / short)}×"
    return [method, quantity(peak, "B"), *times]


def measure() -> Table:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(_row, ["score", "decode", "fit"]))
    return Table(["Method", "Peak memory", "Step, T = 1e6", "Step, T = 1e8", "Ratio"], rows)
