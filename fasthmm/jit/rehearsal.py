"""Compile on several cores. Numba takes one, so other processes fill the cache beside this one."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from fasthmm.jit.policy import on_compile

#: A small job that picklable arguments describe, and that needs kernels which the real one will.
Rehearsal: TypeAlias = Callable[[], object]

# Its input closes if this process is killed, and it ends then too.
_CHILD = """import gc, os, pickle, sys, threading
gc.disable()
sys.path, task = pickle.load(sys.stdin.buffer)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
pickle.loads(task)()"""


@contextlib.contextmanager
def _running(rehearsal: Rehearsal) -> Iterator[None]:
    task = pickle.dumps((sys.path, pickle.dumps(rehearsal)))
    # The child may be ended at any time, so its temporary files go where this process clears them.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        subprocess.Popen(
            [sys.executable, "-P", "-c", _CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"TMPDIR": folder},
        ) as child,
    ):
        try:
            assert child.stdin is not None
            child.stdin.write(task)
            child.stdin.flush()
            yield
        finally:
            child.kill()


@contextlib.contextmanager
def rehearsing(rehearsals: Callable[[], Iterable[Rehearsal]]) -> Iterator[None]:
    """If a kernel is compiled for the cache inside the block, give each rehearsal a process.

    They end with the block. One that fails costs nothing but its gain.
    """
    # In a frozen or an embedding program, the executable is that program and no interpreter.
    is_python = Path(sys.executable or "").name.lower().startswith("python")

    def begin() -> None:
        with contextlib.suppress(Exception):
            for rehearsal in rehearsals() if is_python else ():
                children.enter_context(_running(rehearsal))

    with contextlib.ExitStack() as children, on_compile(begin, cached_only=True):
        yield
