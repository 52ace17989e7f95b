"""Results on disk: a folder for each machine, and a JSON file for each commit."""

import hashlib
import json
import os
import platform
import time
from dataclasses import asdict, dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, TypeAlias

from benchmarks.tracker.git import Repository

_LIBRARIES = (
    *("numpy", "numba", "scipy", "scikit-learn", "distributed"),
    *("hmmlearn", "dynamax", "jax", "quantecon", "rustling", "nltk", "python-crfsuite"),
)


class Measurement(NamedTuple):
    """One contender in one cell: its best call, its first, which may compile, and a call's size."""

    best: float
    first: float
    size: int

    @property
    def cost(self) -> float:
        """The seconds, or bytes, of one step."""
        return self.best / self.size


# By cell, then by contender.
Results: TypeAlias = dict[str, dict[str, Measurement]]


@dataclass(frozen=True)
class Machine:
    """What makes two timings comparable. The host's name is kept only as a digest."""

    cpu: str
    cores: int
    system: str
    host: str

    @classmethod
    def current(cls) -> "Machine":
        from cpuinfo import get_cpu_info
        from llvmlite.binding import get_host_cpu_name

        return cls(
            f"{get_cpu_info().get('brand_raw', 'unknown CPU')} ({get_host_cpu_name()})",
            os.cpu_count() or 1,
            f"{platform.system()} {platform.machine()}",
            _digest(platform.node()),
        )

    def __str__(self) -> str:
        return f"{self.cpu}, {self.cores} cores, {self.system}"


@dataclass(frozen=True)
class Run:
    """The results of one state of the code, with what they were measured on."""

    commit: str
    edits: str
    committed_at: int
    measured_at: float
    machine: Machine
    versions: dict[str, str]
    results: Results

    @classmethod
    def begin(cls, repository: Repository) -> "Run":
        """Describe the code and the machine as they are now, with no results yet."""
        commit = repository.resolve("HEAD")
        installed = {found.name.lower(): found.version for found in metadata.distributions()}
        versions = {name: installed[name] for name in _LIBRARIES if name in installed}
        return cls(
            commit,
            repository.edits(),
            repository.commit_time(commit),
            time.time(),
            Machine.current(),
            {"python": platform.python_version(), **versions},
            {},
        )

    @property
    def label(self) -> str:
        """The short commit, followed by a digest of any uncommitted changes."""
        return self.commit[:7] + (f"+{self.edits}" if self.edits else "")


class Store:
    """The runs kept in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, run: Run) -> tuple[Run, Path]:
        """Store a run, keeping the other cells measured on the same code and libraries."""
        path = self._folder / _digest(repr(run.machine)) / f"{run.label}.json"
        if path.exists() and (earlier := _read(path)).versions == run.versions:
            run = replace(run, results=earlier.results | run.results)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".tmp")
        draft.write_text(json.dumps(asdict(run)))
        draft.replace(path)
        return run, path

    def history(self, machine: Machine) -> tuple[list[Run], list[Run]]:
        """Return that machine's runs, oldest commit first, and those of other machines."""
        runs = sorted(
            map(_read, self._folder.glob("*/*.json")),
            key=lambda run: (run.committed_at, run.measured_at),
        )
        return [r for r in runs if r.machine == machine], [r for r in runs if r.machine != machine]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _read(path: Path) -> Run:
    try:
        fields = json.loads(path.read_bytes())
        results = {
            cell: {name: Measurement(*values) for name, values in row.items()}
            for cell, row in fields["results"].items()
        }
        return Run(**fields | {"machine": Machine(**fields["machine"]), "results": results})
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a stored run ({error!r}); delete it") from None
