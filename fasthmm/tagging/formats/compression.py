"""Read compressed files to their last byte, or raise."""

import bz2
import contextlib
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from typing import Any

_Decompressor = bz2.BZ2Decompressor | lzma.LZMADecompressor
_READ_BYTES = 1 << 14


class _Streams(io.RawIOBase):
    """The content of streams that follow each other, with or without zeros between them.

    `bz2.open` and `lzma.open` take padding, or a damaged later stream, for the end of the file.
    """

    def __init__(self, file: io.BufferedReader, begin: Callable[[], _Decompressor]) -> None:
        self._file = file
        self._begin = begin
        self._stream = begin()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            packed = b""
            if self._stream.eof:
                if not (packed := self._after_padding()):
                    return 0
                self._stream = self._begin()
            elif self._stream.needs_input and not (packed := self._file.read(_READ_BYTES)):
                raise EOFError("the file ends in the middle of a compressed stream")
            content = self._stream.decompress(packed, len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _after_padding(self) -> bytes:
        packed = self._stream.unused_data.lstrip(b"\0")
        while not packed and (more := self._file.read(_READ_BYTES)):
            packed = more.lstrip(b"\0")
        return packed


_READERS: dict[str, Callable[[io.BufferedReader], io.BufferedIOBase]] = {
    ".gz": lambda file: gzip.GzipFile(fileobj=file),
    ".bz2": lambda file: io.BufferedReader(_Streams(file, bz2.BZ2Decompressor)),
    ".xz": lambda file: io.BufferedReader(_Streams(file, lzma.LZMADecompressor)),
}


@contextlib.contextmanager
def open_compressed(path: str, compression: str) -> Iterator[io.BufferedIOBase]:
    """Open a file whose `compression` is ".gz", ".bz2" or ".xz", to read its content."""
    with open(path, "rb") as file:
        if not file.peek(1):
            raise ValueError(f"{path}: it has no bytes, so it is not a whole {compression} file")
        with _READERS[compression](file) as content:
            yield content
