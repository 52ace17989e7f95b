"""Turn one block into sound sentences: refuse the first bad one, or pass over them all."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.format import Format
from fasthmm.tagging.formats.scanned import Fault, Scanned, lines_in
from fasthmm.tagging.text.batch import MAX_TOKEN_BYTES

_SLICE = 1 << 14
_SIGNATURES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz"}

codecs.register_error(
    "fasthmm-nul",
    lambda error: ("\0" * (error.end - error.start), error.end),
)


class Block:
    """One block's sentences, less the bad ones.

    Parameters
    ----------
    raw : bytes
    format : Format
    check : callable, optional
        Finds further faults in what was scanned.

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
        self, raw: bytes, format: Format, check: Callable[[Scanned], Iterable[Fault]] = lambda _: ()
    ) -> None:
        self._format, self._reading, self.skipped = format, format.reading, 0
        raw = format.cleaned(raw)
        self.scanned = format.scan(_valid(raw))
        # Bad bytes come first: they explain whatever else is wrong on their line.
        while self.reject(
            [
                *self._bad_bytes(raw),
                *_bad_tokens(self.scanned),
                *check(self.scanned),
                *format.misread(self.scanned),
            ]
        ):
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
            pieces += [text[done:start], self._format.remains(self.scanned, sentence, start, end)]
            done = end
        self.scanned = self._format.scan(b"".join([*pieces, text[done:]]))
        self.skipped += len(bad)
        return True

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


def _bad_tokens(scanned: Scanned) -> Iterator[Fault]:
    yield from scanned.faults
    if np.diff(scanned.openings, append=len(scanned.text)).max(initial=0) > MAX_TOKEN_BYTES:
        tokens = scanned.surface or scanned.batch
        too_long = tokens.ends - tokens.starts > MAX_TOKEN_BYTES
        yield tokens.starts[too_long], f"a token is past the limit of {MAX_TOKEN_BYTES:,} bytes"


def _valid(raw: bytes) -> bytes:
    """Replace each byte that is not UTF-8 by a NUL, which no text holds."""
    try:
        done = len(raw) * raw.isascii()
        while done < len(raw):  # in slices, whose strings need no fresh pages
            is_last = done + _SLICE >= len(raw)
            done += codecs.utf_8_decode(raw[done : done + _SLICE], "strict", is_last)[1]
    except UnicodeDecodeError:
        return raw.decode(errors="fasthmm-nul").encode()
    return raw
