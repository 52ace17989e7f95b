"""Results on disk: a folder for each machine, and a JSON file for each commit."""

import json
import os
import platform
import time
from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, TypeAlias

from cpuinfo import get_cpu_info
from llvmlite.binding import get_host_cpu_name

from benchmarks.tracker.git import Repository, digest

_LIBRARIES = (
    *("numpy", "numba", "scipy", "scikit-learn", "distributed"),
    *("hmmlearn", "dynamax", "jax", "quantecon", "rustling", "nltk", "python-crfsuite"),
    *("librosa", "torch", "pytorch-crf", "statsmodels"),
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


class Growth(NamedTuple):
    """A cell's costs at multiples of its usual size, the power of the size, and the verdict."""

    sizes: list[float]
    costs: list[float]
    power: float
    flagged: bool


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
        cpu = f"{get_cpu_info().get('brand_raw', 'unknown CPU')} ({get_host_cpu_name()})"
        system = f"{platform.system()} {platform.machine()}"
        return cls(cpu, os.cpu_count() or 1, system, digest(platform.node().encode()))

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
    # By cell, then by unit.
    growth: dict[str, dict[str, Growth]] = field(default_factory=dict)

    @classmethod
    def begin(cls, repository: Repository) -> "Run":
        """Describe the code and the machine as they are now, with no results yet."""
        installed = {found.name.lower(): found.version for found in metadata.distributions()}
        versions = {"python": platform.python_version()}
        versions |= {name: installed[name] for name in _LIBRARIES if name in installed}
        return cls(*repository.state(), time.time(), Machine.current(), versions, {})

    @property
    def label(self) -> str:
        """The short commit, followed by a digest of any uncommitted changes."""
        return self.commit[:7] + (f"+{self.edits}" if self.edits else "")


def save(run: Run, folder: Path) -> tuple[Run, Path]:
    """Store a run, keeping the other cells measured on the same code and libraries."""
    path = folder / digest(repr(run.machine).encode()) / f"{run.label}.json"
    if path.exists() and (earlier := _read(path)).versions == run.versions:
        results, growth = earlier.results | run.results, earlier.growth | run.growth
        run = replace(run, results=results, growth=growth)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(asdict(run)))
    draft.replace(path)
    return run, path


def history(folder: Path) -> list[Run]:
    """Return the runs of every machine, oldest commit first."""
    runs = map(_read, folder.glob("*/*.json"))
    return sorted(runs, key=lambda run: (run.committed_at, run.measured_at))


def _read(path: Path) -> Run:
    try:
        fields = json.loads(path.read_bytes())
        for row in fields["results"].values():
            row |= {name: Measurement(*values) for name, values in row.items()}
        for row in fields.get("growth", {}).values():
            row |= {unit: Growth(*values) for unit, values in row.items()}
        return Run(**fields | {"machine": Machine(**fields["machine"])})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a stored run ({error!r}); delete it") from None
