"""Compress blocks, and read compressed files to their last byte or raise."""

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

_READ_BYTES = 1 << 16
_LONGEST_WINDOW = 31  # as a power of two; ``zstd --long`` goes past the library's default limit


class _Streams(io.RawIOBase):
    """The content of streams that follow each other, with or without zeros between them.

    `bz2.open` and `lzma.open` take padding, or a damaged later stream, for the end of the file.
    `begin` makes a decompressor like `bz2.BZ2Decompressor`.
    """

    def __init__(self, file: io.BufferedReader, begin: Callable[[], Any]) -> None:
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
        packed: bytes = self._stream.unused_data.lstrip(b"\0")
        while not packed and (more := self._file.read(_READ_BYTES)):
            packed = more.lstrip(b"\0")
        return packed


class _Gunzip:
    """zlib's decompressor, as the others are used. `gzip.open` takes the GIL for every 8 kB."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, packed: bytes, most: int) -> bytes:
        content = self._zlib.decompress(self._zlib.unconsumed_tail + packed, most)
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        self.needs_input = len(content) < most
        return content


def _zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _begin_zstd() -> Any:
    zstd = _zstd()
    options = {zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW}
    return zstd.ZstdDecompressor(options=options)


def _compress_zstd(block: bytes) -> Any:
    return _zstd().compress(block, options={_zstd().CompressionParameter.checksum_flag: True})


_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": _Gunzip,
    ".bz2": bz2.BZ2Decompressor,
    ".xz": lzma.LZMADecompressor,
    ".zst": _begin_zstd,
}
# Each block is a stream of its own, so that threads can compress; readers join streams.
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": functools.partial(gzip.compress, compresslevel=4, mtime=0),
    ".bz2": bz2.compress,
    ".xz": functools.partial(lzma.compress, preset=2),
    ".zst": _compress_zstd,
}


def read_errors(compression: str) -> tuple[type[Exception], ...]:
    """Return what reading a damaged file may raise."""
    own = [_zstd().ZstdError] if compression == ".zst" else []
    return OSError, EOFError, zlib.error, lzma.LZMAError, *own


@contextlib.contextmanager
def open_compressed(path: str, compression: str) -> Iterator[io.BufferedIOBase]:
    """Open a file whose `compression` is one of `COMPRESSORS`, to read its content."""
    with open(path, "rb") as file:
        if not file.peek(1):
            raise ValueError(f"{path}: it has no bytes, so it is not a whole {compression} file")
        with io.BufferedReader(_Streams(file, _DECOMPRESSORS[compression])) as content:
            yield content
