"""Keep a measurement on one core."""

import contextlib
import os
from collections.abc import Iterator


def limit_library_threads() -> None:
    """Give libraries' pools one thread, here and in child processes. Call before they load."""
    for library in "OMP", "OPENBLAS", "MKL", "RAYON":
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Pin this thread, and those that it starts, to one core, where the system can."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
