"""Bytes in and out: compression and encodings. Everything in between is UTF-8."""

import bz2
import codecs
import contextlib
import functools
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from fasthmm.tagging import buffers
from fasthmm.tagging.formats.compression import open_compressed
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.options import Reading, compression_of

Chunk = bytes | bytearray | memoryview

STANDARD_STREAM = "-"
CHUNK_BYTES = 1 << 19

# Each block is a stream of its own, so that threads can compress; readers join streams.
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": functools.partial(gzip.compress, compresslevel=4, mtime=0),
    ".bz2": bz2.compress,
    ".xz": functools.partial(lzma.compress, preset=2),
}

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
    return chunks if reading.is_utf8 else _transcoded(chunks, reading.encoding)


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
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise FormatError(source, 1, f"cannot read on from here: {error}") from None


def _transcoded(chunks: Iterable[Any], encoding: str) -> Iterator[Chunk]:
    try:
        for text in codecs.iterdecode(chunks, encoding, "fasthmm-mark"):
            yield text.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise FormatError("", 1, f"not valid {encoding}: {error}") from None


class Packer:
    """Encodes and compresses blocks of output, each on its own.

    Attributes
    ----------
    mark : bytes
        The byte-order mark that the output starts with, if its encoding has one.
    """

    def __init__(self, name: str, reading: Reading) -> None:
        self._compress = _COMPRESSORS.get(compression_of(name))
        self._encoding = None if reading.is_utf8 else reading.encoding
        self.mark = "".encode(self._encoding or "utf-8")

    def pack(self, block: bytes | memoryview, is_first: bool = False) -> bytes | memoryview:
        """Return a block of UTF-8 as it goes into the file."""
        if self._encoding:
            try:
                block = str(block, "utf-8").encode(self._encoding)
            except UnicodeEncodeError as error:
                odd = error.object[error.start : error.end]
                raise ValueError(
                    f"the model's {odd!r} cannot be written in {self._encoding}"
                ) from None
            block = block if is_first else block.removeprefix(self.mark)
        return self._compress(bytes(block)) if self._compress else block
