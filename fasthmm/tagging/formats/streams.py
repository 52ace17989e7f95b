"""Read a file, whatever its compression and its encoding, as UTF-8."""

import codecs
import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fasthmm.tagging import buffers
from fasthmm.tagging.formats.compression import open_compressed, read_errors
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.options import Reading, compression_of

Chunk = bytes | bytearray | memoryview

STANDARD_STREAM = "-"
CHUNK_BYTES = 1 << 20

# A byte that does not decode becomes 0xFF, which is not UTF-8 either, and so keeps its place.
codecs.register_error("fasthmm-mark", lambda error: ("\udcff", error.end))


def name_of(source: str) -> str:
    """Return what messages call a file."""
    return "standard input" if source == STANDARD_STREAM else source


def read_chunks(
    source: str, reading: Reading, span: range | None = None, factor: int = 1
) -> Iterator[Chunk]:
    """Yield a file, or the `span` of its bytes, as UTF-8 in chunks of about `factor` blocks."""
    chunks = _raw_chunks(source, CHUNK_BYTES * factor, span)
    return chunks if reading.is_verbatim else _transcoded(chunks, reading)


def _raw_chunks(source: str, size: int, span: range | None) -> Iterator[Chunk]:
    opened: contextlib.AbstractContextManager[Any]
    if source == STANDARD_STREAM:
        # Unbuffered, lines are tagged as they arrive, and no lock is held when Ctrl-C comes.
        opened = contextlib.nullcontext(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))
    elif compression := compression_of(source):
        opened = open_compressed(source, compression)
    else:
        opened = open(source, "rb", buffering=0)  # noqa: SIM115
    left = sys.maxsize if span is None else len(span)
    with opened as file:
        if span is not None:
            file.seek(span.start)
        try:
            while n := file.readinto(chunk := buffers.empty(min(size, left), np.uint8).data):
                left -= n
                yield chunk[:n]
        except read_errors(compression_of(source)) as error:
            raise FormatError(source, 1, f"cannot read on from here: {error}") from None


def _transcoded(chunks: Iterable[Any], reading: Reading) -> Iterator[Chunk]:
    encoding = "utf-8" if reading.is_utf8 else reading.encoding  # a byte-order mark stays
    errors = "fasthmm-mark" if reading.errors == "strict" else reading.errors
    try:
        for text in codecs.iterdecode(chunks, encoding, errors):
            yield text.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise FormatError("", 1, f"not valid {encoding}: {error}") from None
