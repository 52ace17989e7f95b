import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.distributed.loopback import local_cluster
from tests.models import FAMILIES, build, draw
from tests.tagging.samples import sample_tagger

distributed = pytest.importorskip("distributed")
import dask  # noqa: E402

from fasthmm.distributed import cluster as clusters  # noqa: E402
from fasthmm.distributed import decode, fit, score  # noqa: E402
from fasthmm.distributed.tagging import tag_on_cluster  # noqa: E402


@pytest.fixture(params=[fit, score, decode, tag_on_cluster])
def work(request, tmp_path):
    if request.param is tag_on_cluster:
        (source := tmp_path / "a.txt").write_text("We fish.")
        tagger = sample_tagger()
        return lambda client: tag_on_cluster(client, tagger, source, tmp_path / "out")
    model = build(next(iter(FAMILIES)))
    shards = [draw(model, 20)[0]]
    return lambda client: request.param(model, shards, client=client)


def wait_for_tasks(cluster, running):
    while not cluster.scheduler.tasks:
        assert not running.done(), running.result()
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        ("sys.modules['fasthmm.distributed'] = None", "cannot import fasthmm"),
        ("fasthmm.__version__ = '0.0.1'", "has fasthmm 0.0.1"),
    ],
)
def test_a_worker_without_this_fasthmm_is_named(client, work, sabotage, message):
    worker = min(client.nthreads())
    keep = "import sys, fasthmm.distributed; sys.kept = fasthmm.distributed, fasthmm.__version__"
    restore = (
        "import sys, fasthmm; sys.modules['fasthmm.distributed'], fasthmm.__version__ = sys.kept"
    )
    client.run(exec, f"{keep}; {sabotage}", {}, workers=[worker])
    try:
        with pytest.raises(ImportError, match=f"worker at {worker} {message}"):
            work(client)
    finally:
        client.run(exec, restore, {}, workers=[worker])


def test_a_first_worker_that_comes_late_is_checked_too():
    with (
        local_cluster(n_workers=0, preload=["import sys\nsys.modules['fasthmm'] = None"]) as empty,
        ThreadPoolExecutor(1) as pool,
        distributed.Client(empty),
    ):
        running = pool.submit(clusters.checked_compute, None)
        wait_for_tasks(empty, running)
        empty.scale(1)
        # Its first task or the poll of new workers may find it; the poll knows its address.
        with pytest.raises(ImportError, match=r"worker (at \S+ )?cannot import fasthmm"):
            running.result(60)


@pytest.mark.parametrize("midway", [False, True])
def test_a_lost_scheduler_is_reported(work, midway):
    with (
        local_cluster(n_workers=int(midway), processes=False, protocol="tcp://") as doomed,
        ThreadPoolExecutor(1) as pool,
        distributed.Client(doomed.scheduler_address, timeout=1, set_as_default=False) as client,
    ):
        for worker in doomed.workers.values():
            worker.state.nthreads = 0  # it takes tasks, and starts none
        running = pool.submit(work, client)
        wait_for_tasks(doomed, running)
        doomed.close()
        with pytest.raises(ConnectionError, match="scheduler is lost"):
            running.result(20)


def test_a_scheduler_that_falls_silent_is_reported(work):
    thaw = threading.Event()
    with (
        local_cluster(n_workers=0) as frozen,
        ThreadPoolExecutor(1) as pool,
        distributed.Client(frozen.scheduler_address, set_as_default=False) as client,
    ):
        running = pool.submit(work, client)
        wait_for_tasks(frozen, running)
        with dask.config.set({"distributed.comm.timeouts.tcp": "1s"}):
            frozen.loop.add_callback(thaw.wait, 30)
            try:
                with pytest.raises(ConnectionError, match="no answer in 1 seconds"):
                    running.result(20)
            finally:
                thaw.set()


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_tls_comes_from_dasks_configuration(tmp_path):
    key, cert = str(tmp_path / "key"), str(tmp_path / "cert")
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*request, "-keyout", key, "-out", cert], check=True, capture_output=True)
    roles = {role: {"key": key, "cert": cert} for role in ("client", "scheduler", "worker")}
    settings = {"distributed.comm.tls.ca-file": cert} | {
        f"distributed.comm.tls.{role}": files for role, files in roles.items()
    }
    with dask.config.set(settings):
        security = distributed.Security()
    with local_cluster(n_workers=1, processes=False, protocol="tls://", security=security) as tls:
        with pytest.raises(ConnectionError, match="names no certificates"):
            clusters.connect(tls.scheduler_address)
        with dask.config.set(settings), clusters.connect(tls.scheduler_address) as client:
            assert clusters.Cluster(client).compute(dask.delayed(abs)(-1)) == (1,)


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler(monkeypatch, listens):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        with pytest.raises(ConnectionError, match="cannot reach a Dask scheduler at 127"):
            clusters.connect(f"127.0.0.1:{silent.getsockname()[1]}")
