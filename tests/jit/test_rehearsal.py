import contextlib
import functools
import importlib.util
import os
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import psutil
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


@pytest.fixture
def compile_something(tmp_path):
    """Compile a new kernel, which has a cache unless its source is in no file."""

    def compiled(has_file=True):
        source, names = "def one():\n    return 1", {}
        if has_file:
            (path := tmp_path / f"m{uuid.uuid4().hex}.py").write_text(source)
            spec = importlib.util.spec_from_file_location(path.stem, path)
            spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
            sys.modules[path.stem], names = module, vars(module)
        else:
            exec(source, names)
        assert kernel(names["one"])() == 1

    return compiled


def written(path):
    deadline = time.monotonic() + 120
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    pid, folder = path.read_text().split(maxsplit=1)
    return psutil.Process(int(pid)), Path(folder)


def test_nothing_is_rehearsed_unless_a_kernel_is_compiled_for_the_cache(compile_something):
    asked = []
    with rehearsing(lambda: asked.append(True) or []):
        compile_something(has_file=False)
        assert not asked
        compile_something()
        compile_something()
    assert asked == [True]


def test_a_rehearsal_ends_with_the_block_and_leaves_no_file(tmp_path, compile_something):
    note = tmp_path / "note"
    with rehearsing(lambda: [functools.partial(exec, SLEEPER.format(path=str(note)))]):
        compile_something()
        child, folder = written(note)
        assert child.is_running()
        assert folder.is_dir()
    assert not child.is_running()
    assert not folder.exists()


def test_a_rehearsal_ends_when_its_parent_is_killed(tmp_path):
    sleeper = SLEEPER.format(path=str(note := tmp_path / "note"))
    code = f"""import functools, time, fasthmm.jit.rehearsal as r
with r._running(functools.partial(exec, {sleeper!r})):
    time.sleep(600)"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], env=environment) as parent:
        try:
            child, _ = written(note)
        finally:
            parent.kill()
    with contextlib.suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + 60
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.mark.parametrize("rehearsal", [functools.partial(int, "fails"), lambda: "unpicklable"])
def test_a_rehearsal_that_fails_is_not_heard_of(rehearsal, capfd, compile_something):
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
