"""Tag many texts into columns with a row for each token."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fasthmm.arrays import Array
from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.tagging.arguments import check_texts
from fasthmm.tagging.formats.blocks import MAX_SENTENCE_BYTES
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.lines import Lines
from fasthmm.tagging.formats.records.block import RecordBlock, Records
from fasthmm.tagging.formats.records.tokens import TokenTable, arrow_strings, string_names
from fasthmm.tagging.formats.streams import CHUNK_BYTES
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.labelling import Labeller
from fasthmm.tagging.options import Decoder, Reading, Writing

if TYPE_CHECKING:
    from fasthmm.tagging.tagger import Tagger

Annotations: TypeAlias = dict[str, Any]

_TEXTS_AT_ONCE = 64


class StringColumn(Sequence[str]):
    """Strings that stay packed as UTF-8 until they are asked for.

    It is indexed and compared as a NumPy array of objects is, and NumPy, pandas, Polars and Arrow
    convert it.
    """

    def __init__(self, chunks: list[tuple[Array, Array]]) -> None:
        self._chunks = chunks  # each is bytes, and the edges of the strings in them
        self._bounds = np.cumsum([0, *(len(edges) - 1 for _, edges in chunks)])

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, int | np.integer):
            return self._objects[index]
        index = range(len(self))[index]
        chunk = int(self._bounds.searchsorted(index, side="right")) - 1
        (data, edges), i = self._chunks[chunk], index - self._bounds[chunk]
        return data[edges[i] : edges[i + 1]].tobytes().decode(errors="surrogatepass")

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(itertools.starmap(_unpacked, self._chunks))

    def __eq__(self, other: object) -> Any:
        return self._objects == other

    def __ne__(self, other: object) -> Any:
        return self._objects != other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(np.fromiter(self, object, len(self)), dtype)

    def __arrow_array__(self, type: Any = None) -> Any:
        import pyarrow as pa

        chunks = itertools.starmap(arrow_strings, self._chunks)
        return pa.chunked_array(chunks, pa.string()).cast(type or pa.string())

    def __repr__(self) -> str:
        shown = [repr(self[i]) for i in range(min(len(self), 8))] + ["..."] * (len(self) > 8)
        return f"StringColumn([{', '.join(shown)}])"

    def tolist(self) -> list[str]:
        """Return every string."""
        return list(self)

    @functools.cached_property
    def _objects(self) -> Array:
        return np.asarray(self)


def _unpacked(data: Array, edges: Array) -> list[str]:
    """Decode strings in one call, with NULs between them: no token or tag holds one."""
    parted = np.insert(data, edges[1:].astype(np.intp), 0)
    return parted.tobytes().decode(errors="surrogatepass").split("\0")[:-1]


def annotate(
    tagger: "Tagger",
    texts: Iterable[str | None],
    column: str | None = None,
    lemmas: bool = False,
    confidence: bool = False,
    decoder: Decoder = "viterbi",
    n_jobs: int | None = None,
) -> Annotations:
    """Tag texts of prose, in batches and on threads.

    Parameters
    ----------
    tagger : Tagger
    texts : iterable of str
        Each has at most 16 MiB. A missing one, such as None or NaN, has no tokens.
    column : str, optional
        Which of the model's columns to give, as in "upos,xpos". The first is called "tag".
    lemmas, confidence : bool
        Whether to add the columns "lemma" and "confidence".
    decoder : {"viterbi", "posterior"}
    n_jobs : int, optional
        The most threads to use; by default every core.

    Returns
    -------
    dict of columns, each of shape (n_tokens,)
        "text_id" and "sentence" count from 0, the latter in each text. "token" and "tag" are
        `StringColumn`, and ``text[start:end]`` is the token.
    """
    check_texts(texts)
    writing = Writing(None, decoder, confidence, lemmas)
    labeller = Labeller(tagger, column, writing)
    names = list(map(Strings.of, labeller.columns.values()))
    strings = string_names(list(labeller.columns), writing)
    source = Lines("", Reading(), tagger.tokeniser)
    source.as_written = True

    def columns_of(numbered: tuple[int, list[str]]) -> dict[str, Any]:
        first, group = numbered
        try:
            block = RecordBlock(_records(group), source)
            table = TokenTable.of(block.scanned, labeller(block), names)
        except FormatError as error:
            raise ValueError(f"text {first + error.line - 1}: {error.cause}") from None
        # These are copies, since the table's arrays are borrowed and have room to spare.
        packed = [(table.data[row[0] : row[-1]].copy(), row - row[0]) for row in table.edges]
        return {
            "n_tokens": np.diff(table.bounds),
            "sentence": table.sentences.copy(),
            **dict(zip(strings, packed, strict=True)),
            "start": table.offsets[:, 0].copy(),
            "end": table.offsets[:, 1].copy(),
            **({"confidence": table.shares} if confidence else {}),
        }

    parts: list[dict[str, Any]] = []
    groups = _groups(texts)
    opening = list(itertools.islice(groups, 2))
    n_threads = thread_count(n_jobs) if len(opening) > 1 or n_jobs == 0 else 1
    run_in_order(columns_of, itertools.chain(opening, groups), parts.append, n_threads)
    columns: Annotations = {
        name: (StringColumn if name in strings else np.concatenate)([own[name] for own in parts])
        for name in parts[0]
    }
    n_tokens = columns.pop("n_tokens")
    return {"text_id": np.repeat(np.arange(len(n_tokens)), n_tokens), **columns}


def _groups(texts: Iterable[Any]) -> Iterator[tuple[int, list[str]]]:
    """Yield at least one list of texts, of about a block each, with the number of its first."""
    remaining, first, size = iter(texts), 0, 0
    group: list[str] = []
    while some := list(itertools.islice(remaining, _TEXTS_AT_ONCE)):
        if set(map(type, some)) != {str}:
            some = [_checked(text, i) for i, text in enumerate(some, first + len(group))]
        # Long texts are added one at a time, or a block could be many times too large.
        for more in [some] if sum(map(len, some)) < CHUNK_BYTES else ([text] for text in some):
            group += more
            if (size := size + len(more) + sum(map(len, more))) >= CHUNK_BYTES:
                yield first, group
                first, group, size = first + len(group), [], 0
    if group or not first:
        yield first, group


def _checked(text: object, number: int) -> str:
    if hasattr(text, "as_py"):  # a scalar of Arrow
        text = text.as_py()
    if isinstance(text, str):
        return text
    is_nan = isinstance(text, float) and math.isnan(text)
    if text is None or is_nan or type(text).__name__ == "NAType":
        return ""
    advice = ": decode it" * isinstance(text, bytes)
    raise TypeError(f"text {number} must be a string or None; got {text!r:.60}{advice}")


def _records(texts: list[str]) -> Records:
    records = Records.of_lines([text.encode("utf-8", "surrogatepass") for text in texts], texts)
    if max(sizes := list(map(len, records.texts)), default=0) > MAX_SENTENCE_BYTES:
        cause = f"it is past the limit of {MAX_SENTENCE_BYTES:,} bytes"
        records.faults.append((sizes.index(max(sizes)) + 1, cause))
    return records
