"""Tag files: a stream of blocks, worked on by several threads and written in order."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import BinaryIO, NamedTuple

import numpy as np

from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.storage.atomic import StrPath, atomic_write
from fasthmm.tagging import formats
from fasthmm.tagging.arguments import as_name, as_names
from fasthmm.tagging.formats.blocks import read_blocks
from fasthmm.tagging.formats.errors import located
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.parsing import Block
from fasthmm.tagging.formats.scanned import lines_in
from fasthmm.tagging.formats.streams import STANDARD_STREAM, Packer, name_of
from fasthmm.tagging.formats.writer import Progress
from fasthmm.tagging.models.model import Decoded, first_impossible
from fasthmm.tagging.options import Reading, Writing
from fasthmm.tagging.tagger import Tagger


@dataclass(frozen=True)
class Totals:
    """How much was tagged, and how many bad sentences were passed over."""

    sentences: int = 0
    tokens: int = 0
    skipped: int = 0
    lines: int = 0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


class _Leg(NamedTuple):
    """A block, and the relay that counts sentences, so that threads can number their own."""

    raw: bytes
    before: SimpleQueue[int]
    after: SimpleQueue[int]


class _Tagged(NamedTuple):
    text: memoryview  # as UTF-8
    packed: bytes | memoryview
    totals: Totals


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
    def numbers_sentences(self) -> bool:
        """Whether the output has ids that the input lacks."""
        is_copy = self.writing.format == self.reading.format
        return formats.named(self.writing.format).writer.numbers_sentences and not is_copy

    def reader(self, tagger: Tagger) -> Format:
        """Return the input's format, ready to read it."""
        return formats.named(self.reading.format)(self.source, self.reading, tagger.tokeniser)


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
        The inputs, compressed or not; "-" is standard input. A file whose extension names no
        format is read as prose. Records, such as JSON Lines or CSV, are refused.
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
    sources, name, n_threads = as_names(paths), as_name(output), thread_count(n_jobs)
    reading, writing = reading or Reading(), writing or Writing()
    jobs = [Job.of(tagger, source, name, reading, writing) for source in sources]
    if len(formats := {str(job.writing.format) for job in jobs}) > 1:
        mixture = " and ".join(sorted(formats))
        raise ValueError(f"one output would mix {mixture}; choose one with --output-format")
    refuse_overwriting(sources, [name])
    # The ids of CoNLL-U that is copied may well be plain numbers too.
    is_mixed = len({job.numbers_sentences for job in jobs}) > 1
    totals, progress = Totals(), Progress(id_prefix="fasthmm-" * is_mixed)
    standard = contextlib.nullcontext(sys.stdout.buffer) if name == STANDARD_STREAM else None
    with standard or atomic_write(name, durable=False) as file:
        for number, job in enumerate(jobs, 1):
            follows, more_follows = number > 1, number < len(jobs)
            totals += run_job(tagger, job, file, n_threads, None, progress, follows, more_follows)
        if progress.is_empty:  # a compressed file has a stream even so
            file.write(Packer(name, reading).pack(b"", is_first=True))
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


def count_sentences(tagger: Tagger, job: Job, span: range) -> int:
    """Return how many sentences `run_job` would write for a span."""
    totals, source = Totals(), job.reader(tagger)
    with located(name_of(job.source), lambda: totals.lines):
        for raw in read_blocks(source, span):
            block = Block(raw, source)
            if job.reading.skip_bad:
                _decode(tagger, job, block)  # which leaves out the impossible sentences
            totals += _totals(block, raw)
    return totals.sentences


def _decode(tagger: Tagger, job: Job, block: Block) -> Decoded:
    """Tag a block, whose impossible sentences are bad ones."""
    while True:
        batch = block.scanned.batch
        decoded = tagger.model.decode(batch, job.writing.decoder, job.writing.confidence)
        if decoded.tags.min(initial=0) >= 0:
            return decoded
        _, step, word = first_impossible(tagger.model, batch, decoded)
        places = block.scanned.places[decoded.tags < 0][step:]
        block.reject([(places, f"the model gives {word!r:.60} no possible tag here")])


def _totals(block: Block, raw: bytes) -> Totals:
    _, starts, _, bounds = block.scanned.batch
    sentences = int(np.count_nonzero(bounds[1:] > bounds[:-1]))
    return Totals(sentences, len(starts), block.skipped, lines_in(raw))


def run_job(
    tagger: Tagger,
    job: Job,
    file: BinaryIO,
    n_threads: int,
    span: range | None = None,
    progress: Progress | None = None,
    follows: bool = False,
    more_follows: bool = False,
) -> Totals:
    """Tag an input, or a `span` of its bytes, into an open file. Lines count from the span."""
    progress, source = progress or Progress(), job.reader(tagger)
    new_writer = formats.named(job.writing.format).writer
    tags = new_writer.fitting(tagger.tags, tagger.column, job.reading.columns[0])
    packer = Packer(job.output, job.reading)
    totals, ending = Totals(), b"\n\n"

    def relayed(blocks: Iterable[bytes]) -> Iterator[_Leg]:
        before: SimpleQueue[int] = SimpleQueue()
        before.put(progress.numbered)
        for raw in filter(None, blocks):
            after: SimpleQueue[int] = SimpleQueue()
            yield _Leg(raw, before, after)
            before = after

    def write(tagged: _Tagged) -> None:
        nonlocal totals, ending
        text, packed, counts = tagged
        if text:  # some readers stop at the first compressed stream, even an empty one
            needs_mark = progress.is_empty and packer.mark
            file.write(packer.pack(text, is_first=True) if needs_mark else packed)
            file.flush()
            progress.is_empty = False
        totals, ending = totals + counts, (ending + text[-4:])[-4:]

    def tag(leg: _Leg) -> _Tagged:
        numbered = n_sentences = 0
        try:
            block = Block(leg.raw, source)
            decoded = _decode(tagger, job, block)
            counts = _totals(block, leg.raw)
            if job.numbers_sentences:
                numbered, n_sentences = leg.before.get(), counts.sentences
        finally:
            leg.after.put(numbered + n_sentences)  # even after an error, or the next would wait
        output = writer.write(block.scanned, decoded, numbered + 1)
        return _Tagged(output, packer.pack(output), counts)

    with located(name_of(job.source), lambda: totals.lines):
        # A byte-order mark belongs at the start of the output alone.
        blocks = read_blocks(source, span, drop_mark=follows)
        writer = new_writer(source, tags, job.writing, progress)
        run_in_order(tag, relayed(blocks), write, n_threads)
    progress.numbered += totals.sentences * job.numbers_sentences
    if more_follows and (closing := writer.closing(ending)):
        file.write(packer.pack(closing))
    return totals
