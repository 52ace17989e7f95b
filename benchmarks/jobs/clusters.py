"""Dask on loopback, with a one-thread worker for each of a contender's cores."""

import shutil
import time
from functools import partial
from typing import Any

import numpy as np
import psutil

from benchmarks.contenders import OURS, TWO_WORKERS, Contender
from benchmarks.jobs.corpora import write_text
from benchmarks.jobs.job import Call, resources, scratch_folder
from benchmarks.jobs.models import Data, problem
from benchmarks.jobs.tagging import digests, trained

_MODEL = Data(64, 1, family="gaussian", n_features=13)
_LENGTH, _N_ITER = 100, 6
_QUIET = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_OPTIONS = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": _QUIET}


def _client(who: Contender) -> Any:
    from distributed import Client

    client = Client(n_workers=who.threads, threads_per_worker=1, set_as_default=False, **_OPTIONS)
    return resources.enter_context(client)


def _shard(seed: int, n_sequences: int) -> tuple[np.ndarray, list[int]]:
    X = np.random.default_rng(seed).normal(size=(n_sequences * _LENGTH, _MODEL.n_features))
    return X, [_LENGTH] * n_sequences


def _fit(client: Any, n_shards: int, n_sequences: int, n_iter: int) -> float:
    from dask import delayed

    from fasthmm import distributed

    model = problem(_MODEL).model(OURS, n_iter=n_iter, tol=-np.inf)
    shards = [delayed(_shard)(seed, n_sequences) for seed in range(n_shards)]
    return distributed.fit(model, shards, client=client).monitor_.history[-1]


def fit(n_shards: int, n_sequences: int, who: Contender) -> Call:
    """Fit a Gaussian model on shards of so many sequences each."""
    run = partial(_fit, _client(who), n_shards, n_sequences, _N_ITER)
    size = n_shards * n_sequences * _LENGTH * _N_ITER
    return Call(run, lambda score: {"log-likelihood": score}, size, tolerance=0, remote=True)


def _loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return sum(counts.bytes_sent for name, counts in counters.items() if name.startswith("lo"))


def iteration(n_shards: int, unit: str, who: Contender) -> Call:
    """Find the seconds, or bytes, that one more iteration adds when shards hold next to nothing."""
    client, meter = _client(TWO_WORKERS), _loopback_bytes if unit == "B" else time.perf_counter

    def cost(n_iter: int) -> float:
        start = meter()
        _fit(client, n_shards, 2, n_iter)
        return meter() - start

    def run() -> float:
        return (min(cost(11), cost(11)) - min(cost(1), cost(1))) / 10

    return Call(run, figure=float, remote=True)


def tag(corpus: str, n_files: int, n_tokens: int, who: Contender) -> Call:
    """Tag prose, in so many files, into a folder."""
    from fasthmm.distributed.tagging import tag_on_cluster

    output = scratch_folder() / "tagged"
    paths = [output.with_name(f"{i}.txt") for i in range(n_files)]
    size = sum(write_text(path, corpus, "text", n_tokens // n_files) for path in paths)
    run = partial(tag_on_cluster, _client(who), trained(corpus), paths, output)
    clear = partial(shutil.rmtree, output, ignore_errors=True)
    return Call(run, lambda _: digests(*output.glob("*.txt")), size, 0, clear, remote=True)
