"""What every command shares: one-line errors, the compiling notice and quiet endings."""

import contextlib
import errno
import functools
import gc
import io
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import ParamSpec, TextIO

from fasthmm.display.printable import printable

Arguments = ParamSpec("Arguments")

_INTERRUPTED = 130
_TERMINATED = 143
_OBJECTS_BETWEEN_COLLECTIONS = 300_000
_EXTRAS = {"matplotlib": "plot", "dask": "dask", "distributed": "dask", "pyarrow": "parquet"}
_STAND_INS = ("stdin", "r", os.O_WRONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)


def notify(message: str) -> None:
    """Print one line on standard error."""
    try:
        print(f"fasthmm: {printable(message)}", file=sys.stderr, flush=True)
    except OSError:
        _drop_pending(sys.stderr)  # the work goes on, though nobody listens


@contextlib.contextmanager
def own_process() -> Iterator[None]:
    """Set up a process that runs nothing but the command line, whatever its streams are."""
    # A closed descriptor would go to the next file opened. Filled the wrong way round, it still
    # fails when it is used.
    for name, mode, access in _STAND_INS:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode, encoding="utf-8"))
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.disable(logging.ERROR)  # Dask logs tracebacks for what we report in one line
    # Imports make some 200,000 objects that all stay. Looking among them for garbage, on the way
    # and again at the exit, would take longer than tagging a page.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with _ending_in_one_line():  # for --help and --version, which run outside any command
            yield
    finally:
        gc.freeze()


def command(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make a function end as a command should: with an exit status and no traceback."""

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        with _ending_in_one_line(), _unwinding_on_sigterm(), _compile_notice(), _plain_warnings():
            function(*args, **kwargs)
            sys.stdout.flush()

    return run


@contextlib.contextmanager
def _ending_in_one_line() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        _drop_pending(sys.stdout)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except (ValueError, OverflowError, OSError, ImportError, MemoryError) as error:
        notify(f"error: {_describe(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _drop_pending(sys.stdout)
        sys.exit(1)


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: notify(f"warning: {message}")
        yield


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno == errno.EBADF and not error.filename:
        return "standard output is closed"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, ImportError) and (package := str(error.name).split(".")[0]) in _EXTRAS:
        return f"this needs {package}: install fasthmm with its {_EXTRAS[package]} extra"
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def _drop_pending(stream: TextIO) -> None:
    """Keep the interpreter's last flush of a stream from failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _compile_notice() -> contextlib.AbstractContextManager[None]:
    from fasthmm.jit import on_compile

    return on_compile(lambda: notify("compiling for this machine; later runs skip this step"))


@contextlib.contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception, so that drafts of output files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
