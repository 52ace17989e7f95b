import os
import pickle
import signal

import dask.array
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_array_equal

from fasthmm import ImpossibleSequenceError, distributed
from fasthmm.base import ConvergenceMonitor
from fasthmm.distributed import shards as shards_module
from tests.distributed.loopback import local_cluster
from tests.models import FAMILIES, VARIANTS, assert_same_parameters, blank, build, draw, with_gaps

LENGTHS = [30, 20, 50]
OPTIONS = {"random_state": 0, "n_iter": 4, "tol": -np.inf, "transmat_prior": 3.0}


def data(variant, n_shards=10):
    X = draw(build(variant), 100 * n_shards)[0]
    return X, LENGTHS * n_shards, [(part, LENGTHS) for part in np.split(X, n_shards)]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_cluster_equals_the_local_calls(family, client):
    X, lengths, shards = data(family)
    local = blank(family, **OPTIONS).fit(X, lengths)
    model = distributed.fit(blank(family, **OPTIONS), shards, client=client)
    assert_same_parameters(model, local, 1e-12, 1e-15)
    assert distributed.score(local, shards, client=client) == pytest.approx(
        local.score(X, lengths), rel=1e-13
    )
    paths = [path for _, path in distributed.decode(local, shards, client=client)]
    assert_array_equal(np.concatenate(paths), local.predict(X, lengths))


@pytest.mark.parametrize("variant", VARIANTS)
def test_gaps_labels_weights_and_restarts_on_the_local_scheduler(variant):
    rng = np.random.default_rng(0)
    X, states = draw(build(variant), 600)
    X, states = with_gaps(build(variant), X, rng, 0.1), np.where(rng.random(600) < 0.2, states, -1)
    weights = rng.uniform(0.5, 2, 18)
    parts = zip(
        np.split(X, 6), [LENGTHS] * 6, np.split(states, 6), np.split(weights, 6), strict=True
    )
    local = blank(variant, n_init=2, **OPTIONS).fit(X, LENGTHS * 6, states, weights)
    model = distributed.fit(blank(variant, n_init=2, **OPTIONS), parts)
    assert_same_parameters(model, local, 1e-12, 1e-14)


def test_only_a_bounded_sample_reaches_the_client(client, monkeypatch):
    monkeypatch.setattr(shards_module, "SAMPLE_CELLS", 1)
    sizes, computed = [], shards_module.Shards.computed

    def measured(self, lazy):
        results = computed(self, lazy)
        sizes.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(shards_module.Shards, "computed", measured)
    load = dask.delayed(lambda seed: np.random.default_rng(seed).normal(5 * (seed % 2), 1, 100_000))
    model = distributed.fit(
        blank("gaussian-diag", 2, **OPTIONS), map(load, range(4)), client=client
    )
    assert sorted(model.means_.ravel()) == pytest.approx([0, 5], abs=0.02)
    assert max(sizes) < 20_000


def test_a_worker_that_dies_midway_changes_nothing(client):
    pids = list(client.run(os.getpid).values())

    class Killing(ConvergenceMonitor):
        def report(self, log_prob):
            super().report(log_prob)
            if self.iter == 2:
                os.kill(pids[0], signal.SIGKILL)

    X, lengths, shards = data("gaussian-diag")
    model = blank("gaussian-diag", **OPTIONS)
    model.monitor_ = Killing(-np.inf, 4, False)
    distributed.fit(model, shards, client=client)
    assert_same_parameters(model, blank("gaussian-diag", **OPTIONS).fit(X, lengths), 1e-12, 1e-15)
    client.wait_for_workers(2, timeout=60)
    assert pids[0] not in client.run(os.getpid).values()


def test_workers_compile_into_one_cold_cache(tmp_path):
    X, lengths, shards = data("categorical")
    cold = {"NUMBA_CACHE_DIR": str(tmp_path)}

    def fit_on_new_workers():
        with local_cluster(n_workers=2, env=cold) as cluster, Client(cluster):
            return distributed.fit(blank("categorical", **OPTIONS), shards)

    first, second = fit_on_new_workers(), fit_on_new_workers()
    assert list(tmp_path.rglob("*.nbc"))
    assert_same_parameters(first, blank("categorical", **OPTIONS).fit(X, lengths), 1e-12, 1e-15)
    assert_same_parameters(second, first, 0)


@pytest.mark.parametrize("function", [distributed.fit, distributed.decode])
def test_errors_name_the_shard_and_the_place(function, client, tmp_path):
    model = build("categorical")
    model.emissionprob_ = np.array([[0.5, 0.5, 0.0]] * 3)
    with pytest.raises(ValueError, match=r"shard 1: X\[2\] is 7"):
        function(model, [np.array([0, 1]), np.array([0, 1, 7])], client=client)
    with pytest.raises(ImpossibleSequenceError, match=r"sequence 1 .* step 0, in shard 2"):
        function(model, [[0], [1], ([0, 2], [1, 1])], client=client)
    with pytest.raises(FileNotFoundError, match="loading shard 1"):
        function(model, [[0], dask.delayed(np.load)(tmp_path / "absent.npy")], client=client)


def test_shards_must_agree_and_exist():
    with pytest.raises(ValueError, match="shard 1 has 2 feature"):
        distributed.fit(blank("poisson"), [np.ones((5, 3)), np.ones((5, 2))])
    with pytest.raises(ValueError, match="empty"):
        distributed.fit(blank("poisson"), [])
    for one_shard in np.ones((5, 3)), (np.ones((5, 1)), [2, 3]):
        with pytest.raises(TypeError, match="list of shards"):
            distributed.fit(blank("poisson"), one_shard)


def test_the_chunks_of_a_dask_array_are_shards_even_if_empty():
    X = draw(build("poisson"), 200)[0]
    shards = dask.array.from_array(X, ((120, 0, 80), (3,))).to_delayed().ravel()
    model = distributed.fit(blank("poisson", **OPTIONS), shards)
    assert_same_parameters(model, blank("poisson", **OPTIONS).fit(X, [120, 80]), 1e-12, 1e-15)
    assert [len(path) for _, path in distributed.decode(model, shards)] == [120, 0, 80]


def test_shards_with_columns_in_another_order_are_refused():
    frame = pd.DataFrame(draw(build("poisson"), 40)[0], columns=[*"abc"])
    with pytest.raises(ValueError, match="shard 1 has the columns"):
        distributed.fit(blank("poisson"), [frame, frame[[*"cab"]]])
    model = distributed.fit(blank("poisson", n_iter=1), [frame, frame])
    assert distributed.score(model, [frame[[*"cab"]]]) == model.score(frame)
