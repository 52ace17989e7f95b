"""Tag many files into a folder, an output for each, and resume where an earlier run stopped."""

import contextlib
import filecmp
import itertools
import os
import shutil
import stat
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.storage.atomic import StrPath, refuse_read_only, sync_folder
from fasthmm.storage.drafts import draft_folder, remove_abandoned
from fasthmm.tagging import formats
from fasthmm.tagging.arguments import as_name, as_names
from fasthmm.tagging.formats.streams import STANDARD_STREAM, name_of
from fasthmm.tagging.jobs.files import Job, Totals, refuse_overwriting, tag_files
from fasthmm.tagging.jobs.origins import RECORDS, Found, Origin, look_at, record_of
from fasthmm.tagging.jobs.trees import inputs_of
from fasthmm.tagging.models.saving import digest
from fasthmm.tagging.options import Reading, Writing, compression_of, foreign_format_of, format_of
from fasthmm.tagging.tagger import Tagger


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

    A job writes into a draft folder. `finish` alone moves its output among the user's files.

    Attributes
    ----------
    jobs : list of Job
    drafts : Path
        The draft folder, while the plan is `running`.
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
        reading, self._folder = reading or Reading(), as_name(folder)
        for source, branch in inputs_of(as_names(paths), reading, self._folder):
            if source == STANDARD_STREAM or not stat.S_ISREG(os.stat(source).st_mode):
                raise ValueError(f"{name_of(source)}: --output-dir takes regular files alone")
            job = Job.of(tagger, source, "", reading, writing or Writing())
            job = job._replace(output=os.path.join(self._folder, branch, _output_name(job)))
            # Some file systems ignore case.
            other = by_name.setdefault(job.output.casefold(), job)
            if other is not job:
                raise ValueError(
                    f"{other.source} and {source} would both be written to {job.output}"
                )
        jobs = list(by_name.values())
        refuse_overwriting([job.source for job in jobs], [job.output for job in jobs])

        self._tagger = tagger
        self._records = Path(folder, RECORDS)
        model = digest(tagger.archive())
        self._origins = {job: Origin.of(job, model) for job in jobs}
        found = {job: look_at(Path(job.output), self._origins[job]) for job in jobs}
        self.jobs = [job for job in jobs if found[job] is not Found.UP_TO_DATE]
        self._up_to_date = [Path(job.output) for job in jobs if found[job] is Found.UP_TO_DATE]
        self._unrecorded = [job for job in jobs if found[job] is Found.UNRECORDED]
        if self._unrecorded and not self._records.is_dir():
            raise _not_ours(self._unrecorded[0])
        self._totals: list[Totals] = []

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Clear what killed runs left, and keep a draft folder for as long as the block lasts."""
        self._records.mkdir(parents=True, exist_ok=True)
        for folder in self._records, self._records.parent:
            remove_abandoned(folder)
        for parts in self._records.glob(".parts-*"):  # the drafts of 0.1.0 on a cluster
            shutil.rmtree(parts, ignore_errors=True)
        if not self.jobs:
            yield
            return
        with draft_folder(self._records.absolute()) as self.drafts:
            for branch in {Path(self.drafted(job).output).parent for job in self.jobs}:
                (branch / RECORDS).mkdir(parents=True)
            # A crash can part an output from its record. Its bytes then show that it is ours.
            for job in self._unrecorded:
                tag_files(self._tagger, *self.drafted(job))
                if not self._equals_draft(job):
                    raise _not_ours(job)
            yield
        for folder in {Path(job.output).parent for job in self.jobs}:
            sync_folder(folder / RECORDS)
            sync_folder(folder)

    def large_jobs(self, n_threads: int) -> list[Job]:
        """Return the jobs that would keep one thread busy while the others idle."""
        sizes = {job: os.path.getsize(job.source) for job in self.jobs}
        fair_share = sum(sizes.values()) / (2 * n_threads)
        return [job for job in self.jobs if sizes[job] > fair_share]

    def drafted(self, job: Job) -> Job:
        """Return the job to run: the same, but for an output in the draft folder."""
        within = os.path.relpath(job.output, self._folder or os.curdir)
        return job._replace(output=os.path.join(self.drafts, within))

    def finish(self, job: Job, totals: Totals) -> None:
        """Record a job's draft, and move it into place."""
        draft, output = Path(self.drafted(job).output), Path(job.output)
        found = look_at(output, self._origins[job])  # again, for a run can take hours
        if found is Found.UNRECORDED and not self._equals_draft(job):
            raise _not_ours(job)
        if found is not Found.NOTHING:
            refuse_read_only(output)
            shutil.copymode(output, draft)
        if found is Found.CHANGED and not self._equals_draft(job):
            _set_aside(output)
        # The record goes first, so that a kill leaves no output without one.
        record, records = draft.parent / RECORDS / output.name, output.parent / RECORDS
        record.write_bytes(record_of(self._origins[job], draft))
        records.mkdir(parents=True, exist_ok=True)
        os.replace(record, records / output.name)
        os.replace(draft, output)
        self._totals.append(totals)

    def report(self) -> FolderReport:
        """Sum up, once every job is finished."""
        written = [Path(job.output) for job in self.jobs]
        return FolderReport(written, self._up_to_date, sum(self._totals, Totals()))

    def _equals_draft(self, job: Job) -> bool:
        draft = self.drafted(job).output
        return os.path.isfile(job.output) and filecmp.cmp(job.output, draft, shallow=False)


def _not_ours(job: Job) -> FileExistsError:
    return FileExistsError(
        f"{job.output} exists, and fasthmm has no record of writing it; "
        "choose another folder, or delete it"
    )


def _set_aside(output: Path) -> None:
    names = (f"{output}.~{number}~" for number in itertools.count(1))
    backup = next(itertools.filterfalse(os.path.lexists, names))
    output.rename(backup)
    warnings.warn(f"{output} no longer matched its record, and is kept as {backup}", stacklevel=2)


def tag_into_folder(
    tagger: Tagger,
    paths: StrPath | Iterable[StrPath],
    folder: StrPath,
    reading: Reading | None = None,
    writing: Writing | None = None,
    n_jobs: int | None = None,
) -> FolderReport:
    """Tag each file into one of the same name in `folder`, atomically, on this machine's threads.

    A folder among the inputs is mirrored: ``corpus/may/a.txt`` goes to ``folder/may/a.txt``.

    An output is left alone if its input, the model and the options are those that made it. One
    that was edited since is kept as ``NAME.~1~``, with a warning.

    Parameters
    ----------
    tagger, paths, reading, writing, n_jobs
        As for `tag_files`.
    folder : path
        It is created if need be.

    Returns
    -------
    FolderReport

    Raises
    ------
    FileExistsError
        If an output would replace a file that fasthmm did not write, or another input's output.
    """
    n_threads = thread_count(n_jobs)
    plan = Plan(tagger, paths, folder, reading, writing)
    large = dict.fromkeys(plan.large_jobs(n_threads))  # each gets every thread, in its turn

    def run(job: Job, threads: int = 1) -> None:
        plan.finish(job, tag_files(tagger, *plan.drafted(job), threads))

    with plan.running():
        run_in_order(run, [job for job in plan.jobs if job not in large], lambda _: None, n_threads)
        for job in large:
            run(job, n_threads)
    return plan.report()


def _output_name(job: Job) -> str:
    """Keep the input's name, but for an extension that would misname the output's format."""
    name = Path(job.source).name
    named, written = format_of(name), job.writing.format
    is_own = written == job.reading.format and named not in ("jsonl", "parquet")
    if (is_own or written == (named or formats.DEFAULT_TAGGED)) and not foreign_format_of(name):
        return name
    compression = compression_of(name)
    stem = Path(name[: len(name) - len(compression)]).stem
    format = formats.named(written)
    compression *= written != "parquet"  # which is compressed inside
    return stem + (format.output_suffix or format.suffixes[0]) + compression
