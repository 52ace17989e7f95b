"""Tag many files into a folder, an output for each, and resume where an earlier run stopped."""

import json
import os
import stat
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.storage.atomic import StrPath, atomic_write, remove_drafts
from fasthmm.tagging.files import Job, Totals, refuse_overwriting, tag_files
from fasthmm.tagging.formats.streams import STANDARD_STREAM, name_of
from fasthmm.tagging.options import Reading, Writing, compression_of, format_of
from fasthmm.tagging.reading import as_names
from fasthmm.tagging.saving import digest
from fasthmm.tagging.tagger import Tagger

RECORDS = ".fasthmm"  # the folder, among the outputs, that says how each was made

_SUFFIXES = {"conllu": ".conllu", "vertical": ".vert", "slash": ".txt"}


class FolderReport(NamedTuple):
    """What a run over many files did.

    Attributes
    ----------
    written, up_to_date : list of Path
        The outputs that it wrote, and those that an earlier run had finished.
    totals : Totals
        For the outputs written.
    """

    written: list[Path]
    up_to_date: list[Path]
    totals: Totals


class Plan:
    """The jobs that a folder still needs. Nothing is written until every input has been checked.

    Attributes
    ----------
    jobs : list of Job
    records : Path
    """

    def __init__(
        self,
        tagger: Tagger,
        paths: StrPath | Iterable[StrPath],
        folder: StrPath,
        reading: Reading | None,
        writing: Writing | None,
    ) -> None:
        by_name: dict[str, Job] = {}
        for source in as_names(paths):
            if source == STANDARD_STREAM or not stat.S_ISREG(os.stat(source).st_mode):
                raise ValueError(f"{name_of(source)}: --output-dir takes regular files alone")
            job = Job.of(tagger, source, "", reading or Reading(), writing or Writing())
            job = job._replace(output=os.path.join(folder, _output_name(job)))
            # Some file systems ignore case.
            other = by_name.setdefault(job.output.casefold(), job)
            if other is not job:
                raise ValueError(
                    f"{other.source} and {source} would both be written to {job.output}"
                )
        jobs = list(by_name.values())
        refuse_overwriting([job.source for job in jobs], [job.output for job in jobs])

        self.records = Path(folder, RECORDS)
        self.records.mkdir(parents=True, exist_ok=True)
        model = digest(tagger.archive())
        self._origins = {job: _origin(job, model) for job in jobs}
        finished = {job: self._is_finished(job) for job in jobs}
        self.jobs = [job for job in jobs if not finished[job]]
        self._up_to_date = [Path(job.output) for job in jobs if finished[job]]
        self._totals: list[Totals] = []

    def finish(self, job: Job, totals: Totals) -> None:
        """Record that a job's output is in place."""
        with atomic_write(self._record_path(job), durable=False) as file:
            file.write(self._record(job))
        self._totals.append(totals)

    def report(self) -> FolderReport:
        """Tidy up and sum up, once every job is finished."""
        written = [Path(job.output) for job in self.jobs]
        remove_drafts(written)
        return FolderReport(written, self._up_to_date, sum(self._totals, Totals()))

    def _record_path(self, job: Job) -> Path:
        return self.records / Path(job.output).name

    def _record(self, job: Job) -> bytes:
        output = os.stat(job.output)
        facts = self._origins[job] | {"output": [output.st_size, output.st_mtime_ns]}
        return json.dumps(facts, indent=1).encode()

    def _is_finished(self, job: Job) -> bool:
        try:
            return self._record_path(job).read_bytes() == self._record(job)
        except FileNotFoundError:
            return False


def tag_into_folder(
    tagger: Tagger,
    paths: StrPath | Iterable[StrPath],
    folder: StrPath,
    reading: Reading | None = None,
    writing: Writing | None = None,
    n_jobs: int | None = None,
) -> FolderReport:
    """Tag each file into one of the same name in `folder`, atomically, on this machine's threads.

    An output is left alone if its input, the model and the options are those that made it.

    Parameters
    ----------
    tagger, paths, reading, writing, n_jobs
        As for `tag_files`.
    folder : path
        It is created if need be.

    Returns
    -------
    FolderReport
    """
    n_threads = thread_count(n_jobs)
    plan = Plan(tagger, paths, folder, reading, writing)
    sizes = {job: os.path.getsize(job.source) for job in plan.jobs}
    # A file that would keep one thread busy while the others idle gets them all, in its turn.
    fair_share = sum(sizes.values()) / (2 * n_threads)

    def run(job: Job, threads: int = 1) -> None:
        plan.finish(job, tag_files(tagger, *job, threads))

    run_in_order(run, [j for j in plan.jobs if sizes[j] <= fair_share], lambda _: None, n_threads)
    for job in plan.jobs:
        if sizes[job] > fair_share:
            run(job, n_threads)
    return plan.report()


def _output_name(job: Job) -> str:
    """Keep the input's name, but for an extension that would misname the output's format."""
    name = Path(job.source).name
    if (
        format_of(name) or "slash"
    ) == job.writing.format or job.reading.format == job.writing.format:
        return name
    compression = compression_of(name)
    stem = Path(name[: len(name) - len(compression)]).stem
    return stem + _SUFFIXES[str(job.writing.format)] + compression


def _origin(job: Job, model: str) -> dict[str, Any]:
    """Describe all that an output depends on. The change time shows edits that hide the other."""
    source = os.stat(job.source)
    return {
        "input": [
            os.path.realpath(job.source),
            source.st_size,
            source.st_mtime_ns,
            source.st_ctime_ns,
        ],
        "model": model,
        "options": [asdict(job.reading), asdict(job.writing)],
    }
