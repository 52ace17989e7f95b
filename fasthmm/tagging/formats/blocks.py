"""Cut a stream into blocks of whole sentences, which can be worked on apart."""

import itertools
import re
from collections.abc import Iterable, Iterator

from fasthmm.tagging.formats.columns import USUAL_COLUMNS, Columns
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.loops.markup import SENTENCE_HOLDERS
from fasthmm.tagging.formats.mismatch import HEAD_BYTES, refuse_mismatch
from fasthmm.tagging.formats.streams import CHUNK_BYTES, read_chunks
from fasthmm.tagging.options import Format, Reading
from fasthmm.tagging.text.loops.find_sentences import LONGEST_SENTENCE
from fasthmm.tagging.text.tokeniser import Tokeniser

MAX_SENTENCE_BYTES = 1 << 24

# A CR at the very end may be half of a CR LF, so nothing is cut after it.
_LINE_END = rb"(?:\r?\n|\r(?=[^\n]))"
_TO_LAST_LINE_END = re.compile(rb"(?s).*" + _LINE_END)
_TO_LAST_BLANK_LINE = re.compile(rb"(?s).*(?:\n|\r(?!\n))[ \t]*+" + _LINE_END)
_TO_LAST_VERTICAL_END = re.compile(
    rb"(?s).*(?:\n|\r(?!\n))(?: *+</(?i:%b)>)?[ \t]*+" % b"|".join(SENTENCE_HOLDERS) + _LINE_END
)
_MARGIN = 128  # bytes of prose on either side that decide whether a sentence ends


def read_blocks(
    source: str,
    reading: Reading,
    tokeniser: Tokeniser | None = None,
    span: range | None = None,
    is_gold: bool = False,
) -> tuple[Columns, bytes, Iterator[bytes]]:
    """Open a file, or the `span` of its bytes, unless it is in another format.

    Returns its columns as CoNLL-U, its first block, which may be empty, and its other blocks.
    """
    chunks = read_chunks(source, reading, span)
    head = next(chunks, b"")
    # Text to tag is not waited for: it may be coming a line at a time.
    while is_gold and len(head) <= HEAD_BYTES and (more := next(chunks, b"")):
        head += more
    is_inside = span is not None and span.start > 0
    if not is_inside:
        refuse_mismatch(head, reading, is_gold)
    blocks = cut_blocks(itertools.chain([head], chunks), reading.format, tokeniser)
    first = next(blocks, b"")
    if reading.format != "conllu":
        return USUAL_COLUMNS, first, blocks
    opening = b"".join(read_chunks(source, reading, range(HEAD_BYTES))) if is_inside else first
    return Columns.of_file(opening), first, blocks


def last_boundary(
    text: bytes | bytearray, format: Format | None, tokeniser: Tokeniser | None
) -> int:
    """Return a late place where a sentence starts, whatever comes before `text`; or 0."""
    if format == "text":
        # In so few bytes no sentence is cut for its length, which would depend on where it began.
        return _last_in_prose(text, max(len(text) - LONGEST_SENTENCE, 0), tokeniser)
    if format == "vertical":
        found = _TO_LAST_VERTICAL_END.match(text)
    elif format == "conllu":
        found = _TO_LAST_BLANK_LINE.match(text)
    else:
        found = _TO_LAST_LINE_END.match(text)
    return found.end() if found else 0


def _last_in_prose(text: bytes | bytearray, start: int, tokeniser: Tokeniser | None) -> int:
    if found := _TO_LAST_BLANK_LINE.match(text, start):
        return found.end()
    assert tokeniser is not None
    batch, surface = tokeniser.split(bytes(text[start:]))
    openings = surface.starts[batch.bounds[1:-1]]
    sure = openings[(openings > _MARGIN) & (openings < len(text) - start - _MARGIN)]
    return start + int(sure[-1]) if len(sure) else 0


def cut_blocks(
    chunks: Iterable[bytes], format: Format | None, tokeniser: Tokeniser | None = None
) -> Iterator[bytes]:
    """Yield the same bytes in blocks that end where a sentence does."""
    pending = bytearray()
    next_try = 0
    for chunk in chunks:
        if cut := last_boundary(chunk, format, tokeniser):  # the usual case, with one copy less
            yield b"".join([pending, memoryview(chunk)[:cut]])
            pending, next_try = bytearray(chunk[cut:]), 0
            continue
        pending += chunk
        if len(pending) < next_try:
            continue
        cut = last_boundary(pending, format, tokeniser)
        if not cut and format == "text" and len(pending) > CHUNK_BYTES:
            cut = _last_in_prose(pending, 0, tokeniser)
        if cut:
            yield bytes(memoryview(pending)[:cut])
            del pending[:cut]
        elif len(pending) > MAX_SENTENCE_BYTES:
            unit = "line" if format in ("tokens", "slash") else "sentence"
            raise FormatError("", 1, f"a {unit} is past the limit of {MAX_SENTENCE_BYTES:,} bytes")
        # Searching a long sentence again after every chunk would take quadratic time.
        is_long = len(pending) > CHUNK_BYTES
        next_try = min(2 * len(pending), MAX_SENTENCE_BYTES + 1) if is_long else 0
    if pending:
        yield bytes(pending)
