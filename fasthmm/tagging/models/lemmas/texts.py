"""Many short texts as one array of bytes, which loads far quicker than a list of strings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Ints, frozen
from fasthmm.tagging.text.batch import MAX_TOKEN_BYTES
from fasthmm.tagging.text.stored import Stored


class Texts(NamedTuple):
    """Valid UTF-8 with a NUL after each text, and the (n, 2) starts and ends of the texts."""

    data: Array
    spans: Ints

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Texts":
        """Pack texts; one that holds NULs counts as several."""
        return cls._split("\0".join([*texts, ""]).encode(errors="surrogatepass"))

    @classmethod
    def restore(cls, stored: Stored, name: str) -> "Texts":
        """Rebuild texts from their `data`."""
        data = stored.array(name, "u", None).tobytes()
        data.decode(errors="surrogatepass")  # raises unless it is UTF-8
        texts = cls._split(data)
        if texts.sizes.max(initial=0) > MAX_TOKEN_BYTES:
            raise ValueError(f"{name} holds a text that is too long")
        return texts

    @classmethod
    def _split(cls, packed: bytes) -> "Texts":
        data = frozen(np.frombuffer(packed, np.uint8), np.uint8)
        ends = np.flatnonzero(data == 0)
        return cls(data, np.column_stack([np.append(0, ends + 1)[:-1], ends]))

    @property
    def sizes(self) -> Ints:
        """The number of bytes in each text."""
        return self.spans[:, 1] - self.spans[:, 0]
