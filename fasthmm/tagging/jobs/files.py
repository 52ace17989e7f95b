"""Tag files: a stream of blocks, worked on by several threads and written in order."""

import contextlib
import operator
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from queue import SimpleQueue
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.storage.atomic import StrPath, atomic_write
from fasthmm.tagging import formats
from fasthmm.tagging.arguments import as_name, as_names
from fasthmm.tagging.formats.errors import located
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.parsing import Block
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.streams import STANDARD_STREAM, name_of
from fasthmm.tagging.formats.writer import Writer
from fasthmm.tagging.jobs.trees import inputs_of
from fasthmm.tagging.labelling import Labeller
from fasthmm.tagging.options import Reading, Writing, compression_of
from fasthmm.tagging.tagger import Tagger


@dataclass(frozen=True)
class Totals:
    """How much was tagged, and how many bad sentences or records were passed over."""

    sentences: int = 0
    tokens: int = 0
    skipped: int = 0
    lines: int = 0
    skipped_records: int = 0  # which are among those skipped

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*map(operator.add, astuple(self), astuple(other)))


class _Leg(NamedTuple):
    """A block, and the relay that counts sentences or records, so that threads can number them."""

    raw: Any
    before: SimpleQueue[int]
    after: SimpleQueue[int]


class _Tagged(NamedTuple):
    parcel: Any
    totals: Totals
    n_numbered: int


class Job(NamedTuple):
    """One input and its output, with both formats settled."""

    source: str
    output: str
    reading: Reading
    writing: Writing

    @classmethod
    def of(
        cls, tagger: Tagger, source: str, output: str, reading: Reading, writing: Writing
    ) -> "Job":
        """Settle what the options leave to the files' names and to the model."""
        reading = reading.of_file(source, formats.DEFAULT_UNTAGGED)
        reading = replace(reading, column=reading.column or tagger.column)
        return cls(source, output, reading, writing.of_file(output, reading))

    @property
    def writer(self) -> type[Writer]:
        """What writes the output's format."""
        return formats.named(self.writing.format).writer

    @property
    def is_numbered(self) -> bool:
        """Whether the output has numbers that the input lacks."""
        return self.writer.numbers(self.reading, self.writing)

    @property
    def is_divisible(self) -> bool:
        """Whether spans of the input can be tagged apart, and their outputs joined."""
        is_seekable = self.reading.is_verbatim and not compression_of(self.source)
        source = formats.named(self.reading.format)
        return is_seekable and source.is_divisible and self.writer.is_divisible

    def reader(self, tagger: Tagger) -> Format:
        """Return the input's format, ready to read it."""
        source = formats.named(self.reading.format)(self.source, self.reading, tagger.tokeniser)
        source.added_fields = self.writer.added_fields(self.reading.columns, self.writing)
        source.as_written = self.writer.gives_offsets
        # An escape in a cell would shift the offsets.
        source.allows_surrogates = self.writing.format == "jsonl" or not source.as_written
        return source

    def sink(self, file: BinaryIO) -> Sink:
        """Return what writes the output's blocks to an open file."""
        return self.writer.new_sink(file, self.output, self.reading)


def tag_files(
    tagger: Tagger,
    paths: StrPath | Iterable[StrPath],
    output: StrPath = STANDARD_STREAM,
    reading: Reading | None = None,
    writing: Writing | None = None,
    n_jobs: int | None = None,
) -> Totals:
    """Tag files of any size into one output, in bounded memory.

    Parameters
    ----------
    tagger : Tagger
    paths : path or iterable of paths
        The inputs, compressed or not; "-" is standard input, and a folder stands for the files
        under it. A file whose extension names no format is read as prose.
    output : path
        It is written atomically, and compressed if its extension says so; "-" is standard output.
    reading : Reading, optional
    writing : Writing, optional
    n_jobs : int, optional
        The most threads to use; by default every core. The output does not depend on it.

    Returns
    -------
    Totals

    Raises
    ------
    FormatError
        With the file, the line and the cause.
    """
    name, n_threads = as_name(output), thread_count(n_jobs)
    reading, writing = reading or Reading(), writing or Writing()
    sources = [found.source for found in inputs_of(as_names(paths), reading)]
    jobs = [Job.of(tagger, source, name, reading, writing) for source in sources]
    if len(formats := {str(job.writing.format) for job in jobs}) > 1:
        mixture = " and ".join(sorted(formats))
        raise ValueError(f"one output would mix {mixture}; choose one with --output-format")
    refuse_overwriting(sources, [name])
    # The ids of CoNLL-U that is copied may well be plain numbers too.
    is_mixed = len({job.is_numbered for job in jobs}) > 1
    totals = Totals()
    first = jobs[0] if jobs else Job.of(tagger, "", name, reading, writing)
    standard = contextlib.nullcontext(sys.stdout.buffer) if name == STANDARD_STREAM else None
    with (
        standard or atomic_write(name, durable=False) as file,
        contextlib.closing(first.sink(file)) as sink,
    ):
        sink.id_prefix = "fasthmm-" * is_mixed
        sink.inputs = [job.reader(tagger) for job in jobs]
        for number, job in enumerate(jobs, 1):
            totals += run_job(tagger, job, sink, n_threads, None, number > 1, number < len(jobs))
        sink.finish()
    return totals


def refuse_overwriting(sources: Iterable[str], outputs: Iterable[str]) -> None:
    """Raise if an input is missing, or is one of the outputs under any name."""
    inputs = {_identity(source, 0): source for source in sources}
    for output in outputs:
        with contextlib.suppress(FileNotFoundError):
            if (identity := _identity(output, 1)) is not None and identity in inputs:
                source = name_of(inputs[identity])
                raise ValueError(f"{source}: the output would overwrite this input")


def _identity(name: str, descriptor: int) -> tuple[int, int] | None:
    """Return what tells a regular file from any other."""
    status = os.stat(descriptor if name == STANDARD_STREAM else name)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def count_numbered(tagger: Tagger, job: Job, span: range) -> int:
    """Return how many sentences, or records, `run_job` would number in a span."""
    labeller, source = Labeller(tagger, job.reading.column, job.writing), job.reader(tagger)
    count = lines = 0
    with located(name_of(job.source), lambda: lines):
        for block in map(source.parse, source.blocks(span)):
            if job.reading.skip_bad:
                labeller(block)  # which leaves out the impossible sentences
            count, lines = count + _n_numbered(block), lines + block.n_lines
    return count


def _n_numbered(block: Block) -> int:
    records = block.scanned.records
    return _totals(block).sentences if records is None else len(records.texts)


def _totals(block: Block) -> Totals:
    _, starts, _, bounds = block.scanned.batch
    sentences = int(np.count_nonzero(bounds[1:] > bounds[:-1]))
    skipped_records = block.skipped * (block.scanned.records is not None)
    return Totals(sentences, len(starts), block.skipped, block.n_lines, skipped_records)


def run_job(
    tagger: Tagger,
    job: Job,
    sink: Sink,
    n_threads: int,
    span: range | None = None,
    follows: bool = False,
    more_follows: bool = False,
) -> Totals:
    """Tag an input, or a `span` of its bytes, into an open output. Lines count from the span."""
    labeller, source = Labeller(tagger, job.reading.column, job.writing), job.reader(tagger)
    totals, is_numbered = Totals(), job.is_numbered

    def relayed(blocks: Iterable[Any]) -> Iterator[_Leg]:
        before: SimpleQueue[int] = SimpleQueue()
        before.put(sink.numbered)
        for raw in blocks:
            after: SimpleQueue[int] = SimpleQueue()
            yield _Leg(raw, before, after)
            before = after

    def tag(leg: _Leg) -> _Tagged:
        before = own = 0
        try:
            block = source.parse(leg.raw)
            labelled = labeller(block)
            if is_numbered:
                before, own = leg.before.get(), _n_numbered(block)
        finally:
            leg.after.put(before + own)  # even after an error, or the next would wait
        output = writer.write(block.scanned, labelled, before + 1)
        if (records := block.scanned.records) and records.has_surrogates:
            output = writer.escaped(output)
        return _Tagged(sink.pack(output), _totals(block), own)

    def write(tagged: _Tagged) -> None:
        nonlocal totals
        sink.write(tagged.parcel)
        totals += tagged.totals
        sink.numbered += tagged.n_numbered

    with located(name_of(job.source), lambda: totals.lines, source.counted):
        # A byte-order mark belongs at the start of the output alone.
        blocks = source.blocks(span, drop_mark=follows)
        writer = job.writer(source, labeller.columns, job.writing, sink)
        run_in_order(tag, relayed(blocks), write, n_threads)
    if more_follows and (closing := writer.closing(sink.ending)):
        sink.write(sink.pack(closing))
    return totals
