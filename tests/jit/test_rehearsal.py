import contextlib
import functools
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from fasthmm.jit import kernel
from fasthmm.jit.claims import claimed
from fasthmm.jit.rehearsal import rehearsing

SLEEPER = """import os, pathlib, tempfile, time
pathlib.Path({path!r} + '.part').write_text(f'{{os.getpid()}} {{tempfile.mkdtemp()}}')
os.replace({path!r} + '.part', {path!r})
time.sleep(600)"""
FIT = """import numpy as np, fasthmm
print(fasthmm.fit(np.sin(np.arange(200) ** 2) + np.arange(200) // 50, 3, n_jobs={}).log_likelihood)
"""


def compile_something():
    """A function with no file has no cache."""
    assert kernel(eval("lambda: 1", {}))() == 1


def test_nothing_is_rehearsed_unless_a_kernel_is_compiled():
    asked = []
    with rehearsing(lambda: asked.append(True) or []):
        assert not asked
        compile_something()
        compile_something()
    assert asked == [True]


def test_a_rehearsal_ends_with_the_block_and_leaves_no_file(tmp_path):
    psutil, note = pytest.importorskip("psutil"), tmp_path / "note"
    with rehearsing(lambda: [functools.partial(exec, SLEEPER.format(path=str(note)))]):
        compile_something()
        deadline = time.monotonic() + 120
        while not note.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        pid, folder = note.read_text().split(maxsplit=1)
        assert psutil.pid_exists(int(pid))
        assert Path(folder).is_dir()
    assert not psutil.pid_exists(int(pid))
    assert not Path(folder).exists()


@pytest.mark.parametrize("rehearsal", [functools.partial(int, "fails"), lambda: "unpicklable"])
def test_a_rehearsal_that_fails_is_not_heard_of(rehearsal, capfd):
    with rehearsing(lambda: [rehearsal]):
        compile_something()
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="there are no claims on Windows")
def test_a_claim_waits_for_the_one_before_it(tmp_path):
    events = []

    def second():
        with claimed(tmp_path / "claim"):
            events.append("second")

    with contextlib.ExitStack() as later, claimed(tmp_path / "claim"):
        (thread := threading.Thread(target=second)).start()
        later.callback(thread.join)
        time.sleep(0.2)
        events.append("first")
    assert events == ["first", "second"]
    assert not list(tmp_path.iterdir())


def test_a_first_fit_on_several_processes_equals_a_later_one(tmp_path):
    def fitted(n_jobs, environment):
        command = [sys.executable, "-c", FIT.format(n_jobs)]
        return subprocess.check_output(command, env=environment, stderr=subprocess.STDOUT)

    assert fitted(2, os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) == fitted(1, os.environ)
