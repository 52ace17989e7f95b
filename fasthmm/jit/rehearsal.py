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

_CHILD = """import gc, pickle, sys
gc.disable()
sys.path = pickle.load(sys.stdin.buffer)
pickle.load(sys.stdin.buffer)()"""


@contextlib.contextmanager
def _running(rehearsal: Rehearsal) -> Iterator[None]:
    # The child may be ended at any time, so its temporary files go where this process clears them.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (task := Path(folder, "task")).write_bytes(pickle.dumps(sys.path) + pickle.dumps(rehearsal))
        with task.open("rb") as given:
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", _CHILD],
                stdin=given,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"TMPDIR": folder},
            )
        try:
            yield
        finally:
            child.terminate()
            child.wait()


@contextlib.contextmanager
def rehearsing(rehearsals: Callable[[], Iterable[Rehearsal]]) -> Iterator[None]:
    """If a kernel has to be compiled inside the block, run each rehearsal in a process of its own.

    They end with the block. One that fails costs nothing but its gain.
    """
    # In a frozen or an embedding program, the executable is that program and no interpreter.
    is_python = Path(sys.executable or "").name.lower().startswith("python")

    def begin() -> None:
        with contextlib.suppress(Exception):
            for rehearsal in rehearsals() if is_python else ():
                children.enter_context(_running(rehearsal))

    with contextlib.ExitStack() as children, on_compile(begin):
        yield
