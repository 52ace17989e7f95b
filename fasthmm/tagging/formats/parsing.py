"""Turn one block into sound sentences: refuse the first bad one, or pass over them all."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fasthmm.arrays import Ints
from fasthmm.tagging import buffers
from fasthmm.tagging.formats.loops.lines import gather_wide
from fasthmm.tagging.formats.scanned import Fault, Scanned, lines_in
from fasthmm.tagging.options import Reading
from fasthmm.tagging.text.batch import MAX_TOKEN_BYTES

if TYPE_CHECKING:
    from fasthmm.tagging.formats.format import Format

_FEW_BYTES = 1 << 14
_SIGNATURES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz", b"(\xb5/\xfd": ".zst"}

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
    n_lines : int
        How many lines of the file it took.

    Raises
    ------
    FormatError
        With a line counted from the block's start.
    """

    def __init__(
        self,
        raw: bytes,
        format: "Format",
        check: Callable[[Scanned], Iterable[Fault]] = lambda _: (),
    ) -> None:
        self._format, self._reading, self.skipped = format, format.reading, 0
        self.n_lines = lines_in(raw)
        raw = format.cleaned(raw)
        self.scanned = format.scan(valid(raw))
        # Bad bytes come first: they explain whatever else is wrong on their line.
        while self.reject(
            [
                *self._bad_bytes(raw),
                *bad_tokens(self.scanned),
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
        if not self._reading.skip_bad:
            errors = [self.scanned.error(places.min(), cause) for places, cause in faults]
            raise min(errors, key=lambda error: error.line)
        places = np.concatenate([places for places, _ in faults])
        bad = np.unique(np.searchsorted(self.scanned.openings, places, side="right") - 1)
        self.scanned = self._without(bad)
        self.skipped += len(bad)
        return True

    def _without(self, bad: Ints) -> Scanned:
        text = self.scanned.text
        edges = np.append(self.scanned.openings, len(text))
        pieces, done = [], 0
        for sentence in bad.tolist():
            start, end = edges[sentence : sentence + 2].tolist()
            pieces += [text[done:start], self._format.remains(self.scanned, sentence, start, end)]
            done = end
        return self._format.scan(b"".join([*pieces, text[done:]]))

    def _bad_bytes(self, raw: bytes) -> Iterator[Fault]:
        text = self.scanned.text
        if 0 in text:
            places = np.flatnonzero(np.frombuffer(text, np.uint8) == 0)
            yield places, bad_byte(raw, self._reading)


def bad_byte(raw: bytes, reading: Reading) -> str:
    """Describe the first byte that is a NUL or is not UTF-8; there must be one."""
    if suffixes := [suffix for mark, suffix in _SIGNATURES.items() if raw.startswith(mark)]:
        return f"this looks compressed; unpack it, or give a file named *{suffixes[0]}"
    if not (byte := raw[valid(raw).index(0)]):
        return "a NUL byte; is this a text file, and is --encoding right?"
    if reading.is_utf8:
        return f"byte 0x{byte:02x} is not valid UTF-8; see --encoding and --errors"
    return f"a byte is not valid {reading.encoding}; see --errors"


def bad_tokens(scanned: Scanned) -> Iterator[Fault]:
    """Yield the faults that scanning found, and the tokens that are too long."""
    yield from scanned.faults
    if np.diff(scanned.openings, append=len(scanned.text)).max(initial=0) > MAX_TOKEN_BYTES:
        tokens = scanned.surface or scanned.batch
        too_long = tokens.ends - tokens.starts > MAX_TOKEN_BYTES
        yield tokens.starts[too_long], f"a token is past the limit of {MAX_TOKEN_BYTES:,} bytes"


def valid(raw: bytes) -> bytes:
    """Replace each byte that is not UTF-8 by a NUL. Without any, `raw` itself is returned."""
    try:
        if len(raw) < _FEW_BYTES:
            raw.decode()
        else:  # Python would hold the GIL while it read all the ASCII
            wide = buffers.empty(len(raw) + 1, np.uint8)
            str(wide[: gather_wide(np.frombuffer(raw, np.uint8), wide)].data, "utf-8")
    except UnicodeDecodeError:
        return raw.decode(errors="fasthmm-nul").encode()
    return raw
