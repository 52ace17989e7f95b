"""An open output, which takes the blocks of one input after another."""

from typing import Any, BinaryIO

from fasthmm.tagging.formats.compression import COMPRESSORS
from fasthmm.tagging.options import Reading, compression_of


class Sink:
    """Encodes and compresses blocks of UTF-8, each on its own, and writes them to a file.

    Attributes
    ----------
    name : str
    inputs : list of Format
        Those that it is to take, unopened; a table needs the fields of all.
    numbered : int
        How many sentences or records have been given numbers.
    id_prefix : str
        What the ids made of those numbers start with.
    columns : object
        Those written, if the format lets a file choose them; else None.
    is_empty : bool
    ending : bytes
        The last four bytes written, as UTF-8.
    """

    def __init__(self, file: BinaryIO, name: str, reading: Reading) -> None:
        self.name, self._file = name, file
        self.inputs: list[Any] = []
        self._compress = COMPRESSORS.get(compression_of(name))
        self._encoding = None if reading.is_utf8 else reading.encoding
        self._errors = reading.errors
        self._mark = "".encode(self._encoding or "utf-8")
        self.numbered, self.id_prefix = 0, ""
        self.columns: object = None
        self.is_empty, self.ending = True, b"\n\n"

    def pack(self, block: Any) -> Any:
        """Prepare a block for `write`. Several threads may call this at once."""
        return block, self._packed(block, is_first=False)

    def write(self, parcel: Any) -> None:
        """Append what `pack` returned."""
        block, packed = parcel
        if block:  # some readers stop at the first compressed stream, even an empty one
            self._file.write(self._packed(block, True) if self.is_empty and self._mark else packed)
            self._file.flush()
            self.is_empty, self.ending = False, (self.ending + block[-4:])[-4:]

    def finish(self) -> None:
        """Complete the output."""
        if self.is_empty:  # a compressed file has a stream even so
            self._file.write(self._packed(b"", is_first=True))

    def close(self) -> None:
        """Let go of the file, which stays open, whether or not the output is complete."""

    def _packed(self, block: bytes | memoryview, is_first: bool) -> bytes | memoryview:
        if self._encoding:
            try:
                block = str(block, "utf-8").encode(self._encoding, self._errors)
            except UnicodeEncodeError as error:
                odd = error.object[error.start : error.end]
                raise ValueError(f"{odd!r:.60} cannot be written in {self._encoding}") from None
            block = block if is_first else block.removeprefix(self._mark)
        return self._compress(bytes(block)) if self._compress else block
