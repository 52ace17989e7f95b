"""How many cores this process can keep busy."""

import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_cores() -> int:
    """Count the cores that the process may run on, up to its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _quota(Path("/")))


@functools.cache
def _quota(root: Path) -> int:
    """Return the tightest CPU quota on the process's control groups, rounded up to whole cores.

    joblib's `cpu_count` is slow to import, and misses the nested groups of systemd and Slurm.
    """
    return min(filter(None, map(_quota_of, _groups(root))), default=sys.maxsize)


def _groups(root: Path) -> Iterator[Path]:
    """Yield the folder of each group and of its ancestors. A container sees its own as the top."""
    try:
        lines = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for line in lines:
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):  # version 2, or version 1
            mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
            group = PurePosixPath(path.lstrip("/"))
            yield from (mount / folder for folder in (group, *group.parents))


def _quota_of(group: Path) -> int | None:
    for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
        try:
            quota, period = map(int, " ".join((group / f).read_text() for f in files).split())
        except (OSError, ValueError):  # no such group, or a quota of "max"
            continue
        if quota > 0 and period > 0:
            return math.ceil(quota / period)
    return None
