"""One Dask worker against two, on one large file and on the same text in eight."""

import filecmp
import itertools
import math
import shutil
from pathlib import Path

from benchmarks.report.tables import Table, number
from benchmarks.tagger import data
from benchmarks.tagger.bulk import seconds

_TOKENS = 64e6
_TURNS = 2


def measure(folder: Path, scale: float) -> dict[str, Table]:
    from distributed import Client, LocalCluster

    from fasthmm.distributed.tagging import tag_on_cluster

    tagger = data.trained("en_ewt")
    small = folder / "small.txt"
    data.write_text(small, "en_ewt", "text", tokens=1)
    corpora = {n: [folder / f"{i}-of-{n}.txt" for i in range(n)] for n in (1, 8)}
    for paths in corpora.values():
        each = _TOKENS * scale / len(paths)
        n_tokens = sum(data.write_text(path, "en_ewt", "text", tokens=each) for path in paths)
    best = dict.fromkeys(itertools.product(corpora, (1, 2)), math.inf)
    for n_workers in (1, 2) * _TURNS:
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster) as client:
            output = folder / f"by-{n_workers}"
            for n_files, paths in corpora.items():
                shutil.rmtree(output, ignore_errors=True)
                tag_on_cluster(client, tagger, small, output, piece_bytes=1 << 16)  # loads kernels
                elapsed = seconds(tag_on_cluster, client, tagger, paths, output)
                best[n_files, n_workers] = min(best[n_files, n_workers], elapsed)
    for path in paths:
        if not filecmp.cmp(folder / "by-1" / path.name, folder / "by-2" / path.name, shallow=False):
            raise AssertionError("one worker and two wrote different files")
    rows = [
        [
            str(n),
            number(n_tokens),
            number(best[n, 1]),
            number(best[n, 2]),
            f"{best[n, 1] / best[n, 2]:.2f}×",
        ]
        for n in corpora
    ]
    return {"cluster": Table(["Files", "Tokens", "One worker, s", "Two, s", "Speed-up"], rows)}
