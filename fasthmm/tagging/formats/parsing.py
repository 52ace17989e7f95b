"""Turn one block into sound sentences: refuse the first bad one, or pass over them all."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging.formats.columns import DECLARATION, USUAL_COLUMNS, Columns
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.quoting import unquoted
from fasthmm.tagging.formats.scanning import Scanned, lines_in, scan
from fasthmm.tagging.options import Reading
from fasthmm.tagging.text.batch import MAX_TOKEN_BYTES
from fasthmm.tagging.text.tokeniser import Tokeniser

Fault: TypeAlias = tuple[Array, str]

_SIGNATURES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz"}
_MAY_BE_STRUCTURE = re.compile(rb"(?<![^\r\n])(?:\xef\xbb\xbf)? *+[<#][^\0\r\n]*+(?:\r\n?|\n|\Z)")

codecs.register_error(
    "fasthmm-nul",
    lambda error: ("\0" * (error.end - error.start), error.end),
)


class Block:
    """One block's sentences, less the bad ones.

    Parameters
    ----------
    raw : bytes
    reading : Reading
    tokeniser : Tokeniser, optional
        Prose needs one.
    check : callable, optional
        Finds further faults in what was scanned.
    columns : Columns, optional
        Those of the file, if it is CoNLL-U.

    Attributes
    ----------
    scanned : Scanned
    skipped : int
        How many sentences were passed over.

    Raises
    ------
    FormatError
        With a line counted from the block's start.
    """

    def __init__(
        self,
        raw: bytes,
        reading: Reading,
        tokeniser: Tokeniser | None = None,
        check: Callable[[Scanned], Sequence[Fault]] = lambda _: (),
        columns: Columns = USUAL_COLUMNS,
    ) -> None:
        self._reading, self._tokeniser, self._columns = reading, tokeniser, columns
        self.skipped = 0
        raw = unquoted(raw) if reading.format == "vertical" else raw
        self.scanned = scan(_valid(raw), reading, tokeniser, columns)
        # Bad bytes come first: they explain whatever else is wrong on their line.
        while self.reject([*self._bad_bytes(raw), *self._bad_tokens(), *check(self.scanned)]):
            raw = self.scanned.text

    def reject(self, faults: Sequence[Fault]) -> bool:
        """Raise for the first fault, or drop the sentences that have any; says if there were."""
        faults = [(places, cause) for places, cause in faults if len(places)]
        if not faults:
            return False
        text, openings = self.scanned.text, self.scanned.openings
        if not self._reading.skip_bad:
            found = [(1 + lines_in(text[: places.min()]), cause) for places, cause in faults]
            raise FormatError("", *min(found, key=lambda fault: fault[0]))
        places = np.concatenate([places for places, _ in faults])
        bad = np.unique(np.searchsorted(openings, places, side="right") - 1)
        edges = np.append(openings, len(text))
        pieces, done = [], 0
        for sentence in bad.tolist():
            start, end = edges[sentence : sentence + 2].tolist()
            pieces += [text[done:start], self._remains(sentence, start, end)]
            done = end
        text = b"".join([*pieces, text[done:]])
        self.scanned = scan(text, self._reading, self._tokeniser, self._columns)
        self.skipped += len(bad)
        return True

    def _remains(self, sentence: int, start: int, end: int) -> bytes:
        """Return what must stand in the place of a bad sentence: the structure around it."""
        if self._reading.format not in ("conllu", "vertical"):
            return b"\n\n" if self._reading.format == "text" else b""
        lines = _MAY_BE_STRUCTURE.finditer(self.scanned.text, start, end)
        if self._reading.format == "conllu":
            return b"".join(line[0] for line in lines if DECLARATION.search(line[0]))
        _, starts, _, bounds = self.scanned.batch
        words = starts[bounds[sentence] : bounds[sentence + 1]]
        wordless = (line for line in lines if np.ptp(np.searchsorted(words, line.span())) == 0)
        return b"".join(line[0] for line in wordless)

    def _bad_bytes(self, raw: bytes) -> Iterator[Fault]:
        text = self.scanned.text
        if (first := text.find(0)) < 0:
            return
        if suffixes := [suffix for mark, suffix in _SIGNATURES.items() if raw.startswith(mark)]:
            cause = f"this looks compressed; unpack it, or give a file named *{suffixes[0]}"
        elif not raw[first]:
            cause = "a NUL byte; is this a text file, and is --encoding right?"
        elif self._reading.is_utf8:
            cause = f"byte 0x{raw[first]:02x} is not valid UTF-8; name the encoding with --encoding"
        else:
            cause = f"a byte is not valid {self._reading.encoding}"
        yield np.flatnonzero(self.scanned.batch.data[: len(text)] == 0), cause

    def _bad_tokens(self) -> Iterator[Fault]:
        yield from self.scanned.faults
        if (
            np.diff(self.scanned.openings, append=len(self.scanned.text)).max(initial=0)
            <= MAX_TOKEN_BYTES
        ):
            return
        tokens = self.scanned.surface or self.scanned.batch
        too_long = tokens.ends - tokens.starts > MAX_TOKEN_BYTES
        yield tokens.starts[too_long], f"a token is past the limit of {MAX_TOKEN_BYTES:,} bytes"


def _valid(raw: bytes) -> bytes:
    """Replace each byte that is not UTF-8 by a NUL, which no text holds."""
    try:
        if not raw.isascii():
            raw.decode()
    except UnicodeDecodeError:
        return raw.decode(errors="fasthmm-nul").encode()
    return raw
