"""Sentences as spans of one buffer of UTF-8: what files and Python lists both become."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from fasthmm.arrays import Array, Ints

Item = TypeVar("Item")

MAX_TOKEN_BYTES = 1 << 16
PADDING = bytes(64)  # kernels read, and copy, a whole vector at a time


class Batch(NamedTuple):
    """Sentences of tokens.

    Attributes
    ----------
    data : ndarray of uint8
        Valid UTF-8, read-only, and then `PADDING`.
    starts, ends : ndarray of uint32, shape (n_tokens,)
        Each token's bytes: at least one, and at most `MAX_TOKEN_BYTES`.
    bounds : ndarray of int64, shape (n_sentences + 1,)
        Sentence i is the tokens from ``bounds[i]`` up to ``bounds[i + 1]``.
    """

    data: Array
    starts: Array
    ends: Array
    bounds: Ints

    @classmethod
    def of_sentences(cls, sentences: Sequence[Sequence[str]]) -> "Batch":
        """Pack sentences of words, refusing anything that is not a word."""
        if any(issubclass(kind, str | bytes) for kind in set(map(type, sentences))):
            raise TypeError(
                "a sentence must be a list of words, not a string: split it, or use tag_text"
            )
        bounds = np.zeros(len(sentences) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, sentences), np.int64, len(sentences)), out=bounds[1:])
        try:
            text = "\0".join(map("\0".join, filter(len, sentences)))
        except TypeError:
            odd = next(w for w in itertools.chain(*sentences) if not isinstance(w, str))
            advice = ": decode it" * isinstance(odd, bytes)
            raise TypeError(f"a word must be a string; got {odd!r:.60}{advice}") from None
        data = np.frombuffer(text.encode(errors="surrogatepass") + PADDING, np.uint8)
        n = int(bounds[-1])
        ends = np.flatnonzero(data == 0).astype(np.uint32)
        if len(ends) != max(n - 1, 0) + len(PADDING):
            raise ValueError("a word holds a NUL character")
        starts = np.zeros(n, np.uint32)
        np.add(ends[: max(n - 1, 0)], 1, out=starts[1:])
        batch = cls(data, starts, ends[:n], bounds)
        sizes = batch.ends - starts
        if n and not sizes.min():
            raise ValueError("a word is empty")
        if n and sizes.max() > MAX_TOKEN_BYTES:
            raise ValueError(f"a word is longer than the limit of {MAX_TOKEN_BYTES:,} bytes")
        return batch

    def take(self, tokens: Array) -> "Batch":
        """Return the chosen tokens as one sentence."""
        starts = self.starts[tokens]
        return Batch(self.data, starts, self.ends[tokens], np.array([0, len(starts)]))

    def words(self) -> list[str]:
        """Return every token as a string."""
        return texts(self.data, self.starts, self.ends)


def texts(data: Array, starts: Array, ends: Array) -> list[str]:
    """Decode spans of UTF-8."""
    raw = data.tobytes()
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    return [raw[start:end].decode(errors="surrogatepass") for start, end in spans]


def by_sentence(items: list[Item], bounds: Ints) -> list[list[Item]]:
    """Cut a list with an item for each token into a list for each sentence."""
    return [items[start:end] for start, end in itertools.pairwise(bounds.tolist())]
