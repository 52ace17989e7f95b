"""Tag files on a Dask cluster whose workers see the same file system as the client."""

import itertools
import os
import pickle
import shutil
import uuid
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, KilledWorker

from fasthmm.distributed.cluster import Cluster, connect, reporting_loss
from fasthmm.storage.atomic import StrPath, atomic_write
from fasthmm.tagging.formats.errors import located
from fasthmm.tagging.formats.scanned import lines_in
from fasthmm.tagging.formats.streams import read_chunks
from fasthmm.tagging.jobs.files import Job, Totals, count_numbered, run_job, tag_files
from fasthmm.tagging.jobs.folders import FolderReport, Plan
from fasthmm.tagging.options import Reading, Writing
from fasthmm.tagging.tagger import Tagger

__all__ = ["connect", "tag_on_cluster"]

PIECE_BYTES = 1 << 24

_WINDOW = 1 << 16  # bytes in which a sentence boundary is looked for


class _Part(NamedTuple):
    """The output of one piece of a file."""

    path: str
    totals: Totals


def tag_on_cluster(
    client: Client,
    tagger: Tagger,
    paths: StrPath | Iterable[StrPath],
    folder: StrPath,
    reading: Reading | None = None,
    writing: Writing | None = None,
    piece_bytes: int = PIECE_BYTES,
) -> FolderReport:
    """Do on a cluster what `fasthmm.tagging.tag_into_folder` does, with the same bytes.

    Parameters
    ----------
    client : distributed.Client
    tagger, paths, folder, reading, writing
        As for `tag_into_folder`. The workers must see the files under the same absolute paths.
    piece_bytes : int
        An uncompressed UTF-8 file that would keep one thread busy while the others idle is cut at
        sentence boundaries into tasks of about this size. CSV, TSV and Parquet stay whole.

    Returns
    -------
    FolderReport

    Raises
    ------
    ImportError
        If the scheduler or a worker lacks this version of fasthmm.
    ConnectionError
        If the scheduler is lost. A rerun resumes.
    """
    if piece_bytes < 1:
        raise ValueError(f"piece_bytes must be positive; got {piece_bytes}")
    plan = Plan(tagger, paths, folder, reading, writing)
    with plan.running():
        if plan.jobs:
            with reporting_loss(client):
                _run(Cluster(client), tagger, plan, piece_bytes)
    return plan.report()


def _run(cluster: Cluster, tagger: Tagger, plan: Plan, piece_bytes: int) -> None:
    client, run = cluster.client, uuid.uuid4().hex
    # A task, unlike scattered data, outlives the workers that hold its result.
    model = client.submit(_unpack, zlib.compress(pickle.dumps(tagger), 1), key=f"tagger-{run}")
    # Joining pieces writes their output twice, so files that spread evenly as they are stay whole.
    large = plan.large_jobs(max(cluster.n_threads, 1))
    cut = {job: _pieces(job, tagger, piece_bytes) for job in large}
    whole = [job for job in plan.jobs if len(cut.get(job, ())) <= 1]
    # Dask spreads one large group of tasks, but sends single ones to where the model already is.
    tasks = [_task(plan, job) for job in whole]
    futures = client.map(_tag_whole, tasks, tagger=model, key=f"tag-{run}")
    jobs = dict(zip(futures, whole, strict=True))
    try:
        for number, (job, spans) in enumerate(cut.items()):
            if len(spans) > 1:
                joined = _submit_pieces(client, model, _task(plan, job), spans, f"{run}-{number}")
                jobs[joined] = job
        for future in cluster.completed(jobs):
            job = jobs[future]
            try:
                plan.finish(job, future.result())
            except KilledWorker:
                raise OSError(f"{job.source}: several workers died while tagging it") from None
            shutil.rmtree(_parts_folder(plan.drafted(job)), ignore_errors=True)
    finally:
        for future in [model, *jobs]:
            future.release()  # the scheduler drops what nobody waits for


def _parts_folder(task: Job) -> Path:
    """Name the folder for a task's pieces, which lies among the drafts and goes with them."""
    output = Path(task.output)
    return output.with_name(f".parts-{uuid.uuid5(uuid.NAMESPACE_URL, ascii(output.name))}")


def _pieces(job: Job, tagger: Tagger, piece_bytes: int) -> list[range]:
    size = os.path.getsize(job.source)
    cuts = {0, size}
    if job.is_divisible:
        with open(job.source, "rb") as file:
            for end in range(piece_bytes, size, piece_bytes):
                start = file.seek(max(end - _WINDOW, 0))
                cut = job.reader(tagger).last_boundary(file.read(end - start))
                cuts.add(cut and start + cut)
    return list(itertools.starmap(range, itertools.pairwise(sorted(cuts))))


def _task(plan: Plan, job: Job) -> Job:
    """Return a job as a worker gets it, whose working folder may be another."""
    return plan.drafted(job)._replace(source=os.path.abspath(job.source))


def _submit_pieces(client: Client, model: Any, job: Job, spans: list[range], name: str) -> Any:
    """Return the future of a job's totals."""
    parts = _parts_folder(job)
    parts.mkdir()
    numbered = None
    if job.is_numbered:
        counts = client.map(_count_piece, spans, tagger=model, job=job, key=f"count-{name}")
        numbered = client.submit(_sentences_before, counts, key=f"number-{name}")
    shared = {"tagger": model, "job": job, "folder": parts, "numbered": numbered}
    pieces = client.map(_tag_piece, spans, key=f"piece-{name}", **shared)
    return client.submit(_join, pieces, job.output, key=f"join-{name}", priority=1)


def _unpack(packed: bytes) -> Any:
    return pickle.loads(zlib.decompress(packed))


def _tag_whole(job: Job, tagger: Tagger) -> Totals:
    return tag_files(tagger, *job, n_jobs=1)


def _count_piece(span: range, tagger: Tagger, job: Job) -> tuple[int, int]:
    """Return where a span stops, and how many sentences or records it has."""
    with located(job.source, lambda: _lines_before(job, span)):
        return span.stop, count_numbered(tagger, job, span)


def _sentences_before(counts: list[tuple[int, int]]) -> dict[int, int]:
    """Return how many sentences come before each byte at which a span starts."""
    stops, sizes = zip(*counts, strict=True)
    return dict(zip([0, *stops], itertools.accumulate(sizes, initial=0), strict=True))


def _tag_piece(
    span: range, tagger: Tagger, job: Job, folder: Path, numbered: dict[int, int] | None
) -> _Part:
    """Tag a span into a file of its own, which a second attempt never shares."""
    path = os.fspath(folder / uuid.uuid4().hex)
    with open(path, "xb") as file, located(job.source, lambda: _lines_before(job, span)):
        sink = job.sink(file)
        sink.numbered = numbered[span.start] if numbered else 0
        return _Part(path, run_job(tagger, job, sink, 1, span))


def _lines_before(job: Job, span: range) -> int:
    text, lines = b"", 0
    for chunk in read_chunks(job.source, job.reading, range(span.start)):
        lines += lines_in(text + chunk) - lines_in(text)
        text = bytes(chunk[-1:])
    return lines


def _join(parts: list[_Part], output: str) -> Totals:
    with atomic_write(output, durable=False) as file:
        for part in parts:
            with open(part.path, "rb") as piece:
                shutil.copyfileobj(piece, file, 1 << 20)
    return sum((part.totals for part in parts), Totals())
