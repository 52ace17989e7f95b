"""One Dask worker against two, on one large file."""

import filecmp
import math
import shutil
from pathlib import Path

from benchmarks.report.tables import Table, number
from benchmarks.tagger import data
from benchmarks.tagger.bulk import seconds

_TOKENS = 80e6
_TURNS = 2


def measure(folder: Path, scale: float) -> dict[str, Table]:
    from distributed import Client, LocalCluster

    from fasthmm.distributed.tagging import tag_on_cluster

    tagger = data.trained("en_ewt")
    small, large = folder / "small.txt", folder / "large.txt"
    data.write_text(small, "en_ewt", "text", tokens=1)
    n_tokens = data.write_text(large, "en_ewt", "text", tokens=_TOKENS * scale)
    best = {1: math.inf, 2: math.inf}
    for n_workers in [*best] * _TURNS:
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
            output = folder / f"by-{n_workers}"
            shutil.rmtree(output, ignore_errors=True)
            tag_on_cluster(client, tagger, small, output, piece_bytes=1 << 16)  # loads the kernels
            elapsed = seconds(tag_on_cluster, client, tagger, large, output)
            best[n_workers] = min(best[n_workers], elapsed)
    if not filecmp.cmp(folder / "by-1" / large.name, folder / "by-2" / large.name, shallow=False):
        raise AssertionError("one worker and two wrote different files")
    rows = [
        [str(n), number(n_tokens), number(elapsed), f"{best[1] / elapsed:.2f}×"]
        for n, elapsed in best.items()
    ]
    return {"cluster": Table(["Workers", "Tokens", "Seconds", "Speed-up"], rows)}
