"""Dask on loopback, with a one-thread worker for each of a contender's cores."""

import shutil
import time
from typing import Any

import numpy as np

from benchmarks.contenders import OURS, TWO_WORKERS, Contender
from benchmarks.jobs.corpora import write_text
from benchmarks.jobs.job import Call, resources, scratch_folder
from benchmarks.jobs.models import Data, problem
from benchmarks.jobs.tagging import digests, trained

_MODEL = Data(64, 1, family="gaussian", n_features=13)
_SEQUENCE_STEPS = 100
_N_ITER = 6


def _client(who: Contender) -> Any:
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=who.threads,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    return resources.enter_context(Client(resources.enter_context(cluster), set_as_default=False))


def _shard(seed: int, n_sequences: int) -> tuple[np.ndarray, list[int]]:
    X = np.random.default_rng(seed).normal(size=(n_sequences * _SEQUENCE_STEPS, _MODEL.n_features))
    return X, [_SEQUENCE_STEPS] * n_sequences


def _fit(client: Any, n_shards: int, n_sequences: int, n_iter: int) -> Any:
    from dask import delayed

    from fasthmm import distributed

    model = problem(_MODEL).model(OURS, n_iter=n_iter, tol=-np.inf)
    shards = [delayed(_shard)(seed, n_sequences) for seed in range(n_shards)]
    return distributed.fit(model, shards, client=client)


def fit(n_shards: int, n_sequences: int, who: Contender) -> Call:
    """Fit a Gaussian model on shards of so many sequences each."""
    client = _client(who)
    return Call(
        lambda: _fit(client, n_shards, n_sequences, _N_ITER),
        lambda model: {"log-likelihood": model.monitor_.history[-1]},
        n_shards * n_sequences * _SEQUENCE_STEPS * _N_ITER,
        tolerance=0,
        remote=True,
    )


def _loopback_bytes() -> int:
    import psutil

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
        few, many = (min(cost(n_iter), cost(n_iter)) for n_iter in (1, 11))
        return (many - few) / 10

    return Call(run, figure=float, remote=True)


def tag(corpus: str, n_files: int, n_tokens: int, who: Contender) -> Call:
    """Tag prose, in so many files, into a folder."""
    from fasthmm.distributed.tagging import tag_on_cluster

    tagger, output = trained(corpus), scratch_folder() / "tagged"
    paths = [output.with_name(f"{i}.txt") for i in range(n_files)]
    size = n_files * write_text(paths[0], corpus, "text", n_tokens // n_files)
    for path in paths[1:]:
        shutil.copy(paths[0], path)
    client = _client(who)
    return Call(
        lambda: tag_on_cluster(client, tagger, paths, output),
        lambda _: digests(*(output / path.name for path in paths)),
        size,
        tolerance=0,
        reset=lambda: shutil.rmtree(output, ignore_errors=True),
        remote=True,
    )
