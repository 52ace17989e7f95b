"""One worker against two on loopback, and what an EM iteration sends and costs in overhead."""

import time

import dask
import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.report.tables import Table, number, quantity
from fasthmm import distributed, hmm

N_STATES, N_FEATURES, N_SHARDS, SHARD_STEPS, N_ITER = 64, 13, 8, 250_000, 6


def _shard(seed: int, n_steps: int) -> tuple[np.ndarray, list[int]]:
    return np.random.default_rng(seed).normal(size=(n_steps, N_FEATURES)), [100] * (n_steps // 100)


def _fit(client: Client, n_shards: int, n_steps: int, n_iter: int) -> tuple[float, int, float]:
    """Return the seconds, the bytes over loopback and the last log-likelihood of one fit."""
    rng = np.random.default_rng(0)
    model = hmm.GaussianHMM(N_STATES, n_iter=n_iter, tol=-np.inf, init_params="", n_jobs=1)
    model.startprob_ = rng.dirichlet(np.ones(N_STATES))
    model.transmat_ = rng.dirichlet(np.ones(N_STATES), N_STATES)
    model.means_ = rng.normal(size=(N_STATES, N_FEATURES))
    model.covars_ = np.ones((N_STATES, N_FEATURES))
    shards = [dask.delayed(_shard)(seed, n_steps) for seed in range(n_shards)]
    sent, begin = _loopback_bytes(), time.perf_counter()
    distributed.fit(model, shards, client=client)
    return time.perf_counter() - begin, _loopback_bytes() - sent, model.monitor_.history[-1]


def _loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return sum(counts.bytes_sent for name, counts in counters.items() if name.startswith("lo"))


def _per_iteration(client: Client, n_shards: int) -> np.ndarray:
    """The (seconds, bytes) that one more iteration adds when the shards hold next to nothing."""
    few, many = (min(_fit(client, n_shards, 200, n) for _ in range(2)) for n in (1, 11))
    return (np.array(many[:2]) - few[:2]) / 10


def _cluster(n_workers: int) -> LocalCluster:
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=quiet,
    )


def measure() -> Table:
    with _cluster(1) as small, _cluster(2) as large, Client(small) as one, Client(large) as two:
        for client in one, two:
            _fit(client, N_SHARDS, 10_000, 2)
        turns = [[_fit(c, N_SHARDS, SHARD_STEPS, N_ITER) for c in (one, two)] for _ in range(2)]
        if len({score for turn in turns for *_, score in turn}) != 1:
            raise AssertionError("the number of workers changed the fit")
        alone, paired = np.min(turns, axis=0)[:, 0]
        (_, sent), (overhead, sent_by_100) = _per_iteration(two, N_SHARDS), _per_iteration(two, 100)
    step = alone / (N_SHARDS * SHARD_STEPS * N_ITER)
    rows = [
        ("Fit on one worker", quantity(alone, "s")),
        ("Fit on two workers", quantity(paired, "s")),
        ("Gain", f"{number(alone / paired)}×"),
        (f"Sent per iteration, {N_SHARDS} shards", quantity(sent, "B")),
        ("Sent per iteration, 100 shards", quantity(sent_by_100, "B")),
        ("Overhead per iteration, 100 shards", quantity(overhead, "s")),
        ("Estimate: steps below which 100 workers are half idle", number(100 * overhead / step)),
    ]
    return Table(["Quantity", "Value"], rows)
