"""What every command shares: one-line errors, the compiling notice and quiet endings."""

import contextlib
import functools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import ParamSpec

import typer

from fasthmm.cli.printable import printable

Arguments = ParamSpec("Arguments")

_INTERRUPTED = 130
_TERMINATED = 143
_EXTRAS = {"matplotlib": "plot", "dask": "dask", "distributed": "dask"}


def notify(message: str) -> None:
    """Print one line on standard error."""
    print(f"fasthmm: {printable(message)}", file=sys.stderr, flush=True)


def command(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make a function end as a command should: with an exit status and no traceback."""

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            with _unwinding_on_sigterm(), _compile_notice():
                function(*args, **kwargs)
                sys.stdout.flush()
        except BrokenPipeError:
            _drop_pending_output()
        except KeyboardInterrupt:
            raise typer.Exit(_INTERRUPTED) from None
        except (ValueError, OSError, ImportError, MemoryError) as error:
            notify(f"error: {_describe(error)}")
            try:
                sys.stdout.flush()
            except OSError:
                _drop_pending_output()
            raise typer.Exit(1) from None

    return run


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, ImportError) and (package := str(error.name).split(".")[0]) in _EXTRAS:
        return f"this needs {package}: install fasthmm with its {_EXTRAS[package]} extra"
    return "out of memory" if isinstance(error, MemoryError) else str(error)


def _drop_pending_output() -> None:
    """Keep the interpreter's last flush of standard output from failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _compile_notice() -> contextlib.AbstractContextManager[None]:
    from fasthmm.kernels.jit import on_compile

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
