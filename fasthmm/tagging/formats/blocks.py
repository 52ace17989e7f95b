"""Cut a stream into blocks of whole sentences, which can be worked on apart."""

import codecs
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.mismatch import HEAD_BYTES, refuse_mismatch
from fasthmm.tagging.formats.streams import CHUNK_BYTES, Chunk, read_chunks

if TYPE_CHECKING:
    from fasthmm.tagging.formats.format import Format

MAX_SENTENCE_BYTES = 1 << 24


def read_blocks(
    format: "Format", span: range | None = None, drop_mark: bool = False
) -> Iterator[bytes]:
    """Open a file, or the `span` of its bytes, unless it is in another format.

    Returns its blocks; the first may be empty, and with `drop_mark` has no byte-order mark.
    """
    chunks = read_chunks(format.source, format.reading, span, format.chunk_factor)
    head = bytes(next(chunks, b""))
    # Text to tag is not waited for: it may be coming a line at a time.
    while format.is_gold and len(head) <= HEAD_BYTES and (more := next(chunks, b"")):
        head += more
    is_inside = span is not None and span.start > 0
    if not is_inside:
        refuse_mismatch(head, format)
    is_last = span is None or span.stop >= os.path.getsize(format.source)
    tail = [b" "] * (format.cuts_anywhere and is_last)
    blocks = _cut(itertools.chain([head], chunks, tail), format)
    first = next(blocks, b"")
    # Every span must learn the same from the file's start as a reader of the whole does.
    format.begin(_head(next(read_blocks(format)) if is_inside else first))
    return itertools.chain([first.removeprefix(codecs.BOM_UTF8) if drop_mark else first], blocks)


def _head(block: bytes) -> bytes:
    """Return a block's first lines, up to the one that is past `HEAD_BYTES`."""
    return block[: block.find(b"\n", HEAD_BYTES) + 1 or None]


def _cut(chunks: Iterable[Chunk], format: "Format") -> Iterator[bytes]:
    """Yield the same bytes in blocks that end where a sentence does."""
    pending = bytearray()
    next_try = 0
    for chunk in chunks:
        if cut := format.last_boundary(chunk):  # the usual case, with one copy less
            yield b"".join([pending, memoryview(chunk)[:cut]])
            pending, next_try = bytearray(chunk[cut:]), 0
            continue
        pending += chunk
        if len(pending) < next_try:
            continue
        cut = format.last_boundary(pending)
        if not cut and len(pending) > CHUNK_BYTES:
            cut = format.any_boundary(pending)
        if cut:
            yield bytes(memoryview(pending)[:cut])
            del pending[:cut]
        elif len(pending) > MAX_SENTENCE_BYTES:
            cause = f"a {format.unit} is past the limit of {MAX_SENTENCE_BYTES:,} bytes"
            raise FormatError("", 1, cause)
        # Searching a long sentence again after every chunk would take quadratic time.
        is_long = len(pending) > CHUNK_BYTES
        next_try = min(2 * len(pending), MAX_SENTENCE_BYTES + 1) if is_long else 0
    if pending:
        yield bytes(pending)
