"""A bar for work that turns out to be long."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

_PATIENCE = 1.0


@contextlib.contextmanager
def progress_bar(title: str, total: int | None, shown: bool | None) -> Iterator[Callable[[], None]]:
    """Give a function to call after each unit of work.

    The bar is on standard error. By default it shows after a second, in a terminal or a notebook.
    """
    due, done, bar = time.monotonic() + (0 if shown else _PATIENCE), 0, None

    def advance(amount: int = 1) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and shown is not False and time.monotonic() >= due:
            bar = _started(title, total, bool(shown))
        if bar:
            bar.update(bar.task_ids[0], completed=done)

    try:
        advance(0)
        yield advance
    finally:
        if bar:
            bar.stop()


def tell(text: str, shown: bool | None) -> None:
    """Print a line on standard error, by default only in a terminal or a notebook."""
    from rich.console import Console

    console = Console(stderr=True)
    if shown or (shown is None and (console.is_terminal or console.is_jupyter)):
        print(text, file=sys.stderr)


def _started(title: str, total: int | None, always: bool) -> Any:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    if not (always or console.is_terminal or console.is_jupyter):
        return False
    if console.is_jupyter and not find_spec("ipywidgets"):
        # Notebooks draw a plain bar too, and Rich's own needs the widgets.
        console = Console(stderr=True, force_jupyter=False, force_terminal=True, width=80)
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, redirect_stdout=False, transient=not always)
    bar.add_task(title, total=total)
    bar.start()
    return bar
