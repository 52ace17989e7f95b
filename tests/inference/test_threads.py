import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasthmm
from fasthmm.inference import threads
from fasthmm.inference.threads import run_in_order, thread_count
from tests.models import FAMILIES, assert_same_parameters, build, draw
from tests.oracles import log, random_model

pytestmark = pytest.mark.usefixtures("many_cores")


def large_problem():
    rng = np.random.default_rng(0)
    start, transmat, emissionprob = random_model(rng, 4, 9)
    return start, transmat, log(emissionprob.T)[rng.integers(9, size=400_000)], [20] * 20_000


@pytest.mark.parametrize("family", FAMILIES)
def test_any_thread_count_gives_the_same_bits(family, tiny_pieces):
    X, lengths = draw(build(family), 600)[0], [3] * 100 + [200] + [10] * 10
    one, *others = (build(family, n_iter=3, n_jobs=n).fit(X, lengths) for n in (1, 2, 7))
    for other in others:
        assert_same_parameters(other, one, rtol=0)
        assert_array_equal(other.predict_proba(X, lengths), one.predict_proba(X, lengths))
        assert other.score(X, lengths) == one.score(X, lengths)


def test_concurrent_callers_do_not_disturb_each_other():
    problem = large_problem()
    expected = fasthmm.posteriors(*problem, n_jobs=1)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: fasthmm.posteriors(*problem, n_jobs=2), range(8)):
            assert_array_equal(found, expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
def test_children_work_after_the_pool_has_run(backend):
    problem = large_problem()
    expected = fasthmm.log_likelihood(*problem, n_jobs=2)
    job = joblib.delayed(fasthmm.log_likelihood)(*problem, n_jobs=2)
    for found in joblib.Parallel(2, backend=backend, timeout=120)([job, job]):
        assert_array_equal(found, expected)


ENDLESS = """
import numpy as np, fasthmm, fasthmm.inference.threads
fasthmm.inference.threads.usable_cores = lambda: 2
K = 512
model = np.full(K, 1 / K), np.full((K, K), 1 / K), np.zeros((1, K))
fasthmm.log_likelihood(*model, symbols=[0, 0])
try:
    print("running", flush=True)
    symbols = np.broadcast_to(np.uint8(0), 10**8)
    fasthmm.log_likelihood(*model, [10**8 // 2] * 2, symbols=symbols, n_jobs=2)
except KeyboardInterrupt:
    print(fasthmm.log_likelihood(*model, symbols=[0, 0])[0])
"""


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_stops_an_hour_of_work_and_leaves_the_library_usable():
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            threading.Timer(1.5, process.send_signal, [signal.SIGINT]).start()
            assert float(process.communicate(timeout=60)[0]) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("in_turn", [False, True])
def test_ctrl_c_at_any_moment_ends_the_call_and_frees_every_thread(in_turn, monkeypatch):
    monkeypatch.setattr(threads, "_pool", threads._Pool())
    together, interrupted = threading.Barrier(3, timeout=30), []

    def call(moment):
        events = itertools.count()

        def interrupt(frame, event, _):
            # Python runs signal handlers as a function starts, and after a call into C.
            if event in ("call", "c_return") and next(events) == moment:
                raise KeyboardInterrupt

        try:
            sys.setprofile(interrupt)
            run_in_order(time.sleep, [0, 1e-3, 0, 0] * 3, id, 3, in_turn)
            sys.setprofile(None)
        except KeyboardInterrupt:
            interrupted.append(moment)

    for moment in range(150):
        run_in_order(lambda _: together.wait(), range(3), id, 3)
        caller = threading.Thread(target=call, args=[moment], daemon=True)
        caller.start()
        caller.join(30)
        assert not caller.is_alive()
    assert len(interrupted) > 20


def test_results_and_errors_come_in_order():
    def work(item):
        if item in (30, 31):
            raise KeyError(item)
        return item

    seen = []
    with pytest.raises(KeyError, match="30"):
        run_in_order(work, range(100), seen.append, 5)
    assert seen == list(range(30))


@pytest.mark.parametrize("variable", ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"])
def test_the_environment_caps_only_the_default(variable, monkeypatch):
    monkeypatch.setenv(variable, "1")
    assert (thread_count(None), thread_count(-1), thread_count(3)) == (1, 1, 3)


def test_the_threads_asked_for_really_run_together():
    together, seen = threading.Barrier(7, timeout=30), []
    run_in_order(lambda _: together.wait(), range(7), seen.append, thread_count(7))
    assert sorted(seen) == list(range(7))
