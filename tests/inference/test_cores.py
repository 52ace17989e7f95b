import os

import pytest

from fasthmm.inference import cores
from fasthmm.inference.threads import thread_count


def version_1(quota):
    return {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 16),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": ""}, 16),
        ("0::/a/b:c", {"a/cpu.max": "300000 100000", "a/b:c/cpu.max": "500000 100000"}, 3),
        ("0::/a/b:c", {"a/cpu.max": "max 100000", "a/b:c/cpu.max": "500000 100000"}, 5),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 16),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/", version_1("400000"), 4),
        ("2:cpu:/", version_1("-1"), 16),
        (None, {}, 16),
    ],
)
def test_affinity_and_quota_cap_every_count(tmp_path, monkeypatch, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "_quota", lambda _, read=cores._quota: read(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for variable in "NUMBA_NUM_THREADS", "OMP_NUM_THREADS":
        monkeypatch.delenv(variable, raising=False)
    counts = [thread_count(n_jobs) for n_jobs in (None, 64, 2, -2)]
    assert counts == [expected, expected, min(2, expected), max(1, expected - 1)]
