"""Run the suite, and reduce pytest-benchmark's report to each contender's best."""

import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pytest
from rich.console import Console
from rich.progress import Progress

from benchmarks.cells import Cell
from benchmarks.results import Measurement, Results
from benchmarks.suite import Schedule


class _Watcher:
    """The pytest plugin that stands in for its terminal: a progress bar, and the failures."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("")
        self.failures: list[tuple[str, str, str]] = []

    def pytest_runtest_setup(self, item: Any) -> None:
        cell = item.callspec.params["cell"].name
        total = len(item.session.items)
        self._progress.update(self._task, description=cell, total=total, advance=1, refresh=True)

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            cell, name = item.callspec.params["cell"], item.callspec.params["name"]
            self.failures.append((cell.name, name, call.excinfo.exconly(tryshort=True)))


def measure(cells: Sequence[Cell], contenders: Sequence[str]) -> tuple[Results, list[str]]:
    """Return the results of the cells in which nothing failed, and what failed in the others."""
    console = Console(stderr=True)
    progress = Progress(
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_terminal,
    )
    watcher = _Watcher(progress)
    with tempfile.TemporaryDirectory() as folder, progress:
        report = Path(folder, "report.json")
        options = [
            str(Path(__file__).with_name("suite.py")),
            *("-p", "no:terminal", "-p", "no:cacheprovider", "-o", "addopts="),
            *("-W", "ignore", "--capture=sys", "--benchmark-quiet", f"--benchmark-json={report}"),
        ]
        status = pytest.main(options, plugins=[Schedule(cells, contenders), watcher])
        if status == pytest.ExitCode.INTERRUPTED:
            raise KeyboardInterrupt
        turns = json.loads(report.read_text() or "{}").get("benchmarks", [])
    failed = {cell for cell, _, _ in watcher.failures}
    results = best_of(turn for turn in turns if turn["extra_info"].get("cell") not in failed)
    return results, [": ".join(failure) for failure in dict.fromkeys(watcher.failures)]


def best_of(turns: Iterable[dict[str, Any]]) -> Results:
    """Keep each contender's best round of any turn, and the duration of its first call."""
    results: Results = {}
    for turn in turns:
        info, seconds = turn["extra_info"], turn["stats"]["min"]
        best = info.get("bytes", seconds)
        row = results.setdefault(info["cell"], {})
        before = row.get(info["contender"], Measurement(best, seconds, info["size"]))
        row[info["contender"]] = before._replace(best=min(best, before.best))
    return results
