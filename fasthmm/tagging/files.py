"""Tag files: a stream of blocks, worked on by several threads and written in order."""

import codecs
import contextlib
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO, NamedTuple

import numpy as np

from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.storage.atomic import StrPath, atomic_write
from fasthmm.tagging.allocator import before_block
from fasthmm.tagging.formats.blocks import cut_blocks
from fasthmm.tagging.formats.errors import FormatError, located
from fasthmm.tagging.formats.parsing import Block, lines_in
from fasthmm.tagging.formats.rendering import Renderer
from fasthmm.tagging.formats.streams import STANDARD_STREAM, Packer, name_of, read_chunks
from fasthmm.tagging.model import first_impossible
from fasthmm.tagging.options import Reading, Writing
from fasthmm.tagging.reading import as_names
from fasthmm.tagging.tagger import Tagger

_LINE_END = re.compile(rb"\r\n?|\n")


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


class _Tagged(NamedTuple):
    output: bytes | memoryview
    totals: Totals
    ending: bytes  # the last bytes of the output, as UTF-8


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
        reading = replace(reading.of_file(source, "text"), column=reading.column or tagger.column)
        return cls(source, output, reading, writing.of_file(output, reading))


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
        format is read as prose.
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
    sources, name, n_threads = as_names(paths), os.fspath(output), thread_count(n_jobs)
    reading, writing = reading or Reading(), writing or Writing()
    jobs = [Job.of(tagger, source, name, reading, writing) for source in sources]
    if len(formats := {str(job.writing.format) for job in jobs}) > 1:
        mixture = " and ".join(sorted(formats))
        raise ValueError(f"one output would mix {mixture}; choose one with --output-format")
    refuse_overwriting(sources, [name])
    totals = Totals()
    standard = contextlib.nullcontext(sys.stdout.buffer) if name == STANDARD_STREAM else None
    with standard or atomic_write(name, durable=False) as file:
        file.write(Packer(name, reading).preamble)
        for number, job in enumerate(jobs, 1):
            totals += run_job(
                tagger, job, file, n_threads, follows=number > 1, more_follows=number < len(jobs)
            )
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


def run_job(
    tagger: Tagger,
    job: Job,
    file: BinaryIO,
    n_threads: int,
    span: range | None = None,
    follows: bool = False,
    more_follows: bool = False,
) -> Totals:
    """Tag an input, or a `span` of its bytes, into an open file. Lines count from the span."""
    renderer = Renderer(tagger.tags, job.reading, job.writing)
    packer = Packer(job.output, job.reading)
    totals, ending, newline = Totals(), b"\n\n", b"\n"

    def blocks() -> Iterator[bytes]:
        nonlocal newline
        chunks = read_chunks(job.source, job.reading, span)
        rest = cut_blocks(chunks, job.reading.format, tagger.tokeniser)
        if first := next(rest, b""):
            if job.reading.format == "conllu" and (found := _LINE_END.search(first)):
                newline = found[0]
            # A byte-order mark belongs at the start of the output alone.
            yield first.removeprefix(codecs.BOM_UTF8) if follows else first
        yield from rest

    def write(tagged: _Tagged) -> None:
        nonlocal totals, ending
        file.write(tagged.output)
        file.flush()
        totals, ending = totals + tagged.totals, (ending + tagged.ending)[-4:]

    def tag(raw: bytes) -> _Tagged:
        before_block()
        block = Block(raw, job.reading, tagger.tokeniser)
        while True:
            batch = block.scanned.batch
            decoded = tagger.model.decode(batch, job.writing.decoder, job.writing.confidence)
            if decoded.tags.min(initial=0) >= 0:
                break
            _, step, word = first_impossible(tagger.model, batch, decoded)
            places = (block.scanned.surface or batch).starts[decoded.tags < 0][step:]
            block.reject([(places, f"the model gives {word!r:.60} no possible tag here")])
        if clash := renderer.first_clash(decoded):
            place = (block.scanned.surface or batch).starts[clash[0]]
            raise FormatError("", 1 + lines_in(block.scanned.text[:place]), clash[1])
        output = renderer.render(block.scanned, decoded)
        sentences = np.count_nonzero(batch.bounds[1:] > batch.bounds[:-1])
        counts = Totals(int(sentences), len(batch.starts), block.skipped, lines_in(raw))
        return _Tagged(packer.pack(output), counts, bytes(output[-4:]))

    with located(name_of(job.source), lambda: totals.lines):
        run_in_order(tag, blocks(), write, n_threads)
    if more_follows and job.writing.format == "conllu":
        # CoNLL-U is copied as it came, so its last sentence may lack the blank line.
        tail = _LINE_END.sub(b"\n", ending)
        file.write(packer.pack(newline * (2 - tail.endswith(b"\n") - tail.endswith(b"\n\n"))))
    return totals
