"""What a file format is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from fasthmm.tagging.formats.blocks import read_blocks
from fasthmm.tagging.formats.parsing import Block
from fasthmm.tagging.formats.scanned import Fault, Scanned, Spans
from fasthmm.tagging.formats.streams import Chunk
from fasthmm.tagging.options import GuessedReading, Reading
from fasthmm.tagging.text.batch import by_sentence, texts
from fasthmm.tagging.text.corpus import TaggedSentence
from fasthmm.tagging.text.tokeniser import Tokeniser

if TYPE_CHECKING:
    from fasthmm.tagging.formats.records.block import Records
    from fasthmm.tagging.formats.writer import Writer

# A CR at the very end may be half of a CR LF, so nothing is cut after it.
LINE_END = rb"(?:\r?\n|\r(?=[^\n]))"
TO_LAST_BLANK_LINE = re.compile(rb"(?s).*(?:\n|\r(?!\n))[ \t]*+" + LINE_END)
MAY_BE_STRUCTURE = re.compile(rb"(?<![^\r\n])(?:\xef\xbb\xbf)? *+[<#][^\0\r\n]*+(?:\r\n?|\n|\Z)")


class Format:
    """A file format; an instance reads one file. Only `scan` has no default.

    Parameters
    ----------
    source : str
        The file's name.
    reading : Reading
    tokeniser : Tokeniser, optional
        Prose needs one.
    is_gold : bool
        Whether the file is read for its tags.

    Attributes
    ----------
    suffixes : tuple of str
        The extensions that stand for it.
    output_suffix : str, optional
        The one that its outputs get, if not the first.
    writer : subclass of Writer
        Only a format that holds tags has one.
    boundary : re.Pattern
        Matches up to the last place where a sentence starts; by default, a line.
    unit : str
        What messages call the text between two such places.
    splits_at_spaces : bool
        Whether it is lines of words with white space between them.
    chunk_factor : int
        How many times the usual number of bytes a block needs to repay its overhead.
    counted : str
        What an error's place is counted in.
    is_divisible : bool
        Whether a span of the file's bytes can be read on its own.
    is_self_describing : bool
        Whether its own parser is the best judge of a file in another format.
    head : bytes
        The file's first lines, once it is open.
    added_fields : sequence of str
        Those that the output adds to a record, which the input must not have.
    as_written : bool
        Whether prose keeps the gaps inside its tokens, so that offsets hold.
    allows_surrogates : bool
        Whether the output can hold half of a UTF-16 pair.
    cuts_anywhere : bool
        Whether a block may end between tokens that touch. The file's end then gains a space.
    """

    suffixes: ClassVar[tuple[str, ...]] = ()
    output_suffix: ClassVar[str | None] = None
    writer: ClassVar[type["Writer"]]
    boundary = re.compile(rb"(?s).*" + LINE_END)
    unit = "sentence"
    splits_at_spaces = False
    chunk_factor = 1
    counted = "line"
    is_divisible = True
    is_self_describing = False
    head = b""
    added_fields: Sequence[str] = ()
    as_written = False
    allows_surrogates = True
    cuts_anywhere = False

    def __init__(
        self,
        source: str,
        reading: Reading,
        tokeniser: Tokeniser | None = None,
        is_gold: bool = False,
    ) -> None:
        self.source, self.reading, self.tokeniser = source, reading, tokeniser
        self.is_gold, self.is_guess = is_gold, isinstance(reading, GuessedReading)

    @classmethod
    def check_output(cls, name: str, reading: Reading) -> None:
        """Refuse an output with one of `suffixes` that cannot be made from this input."""

    def other_format(self, text: str, lines: list[str]) -> str | None:
        """Name what a file that starts with `text` is instead, if it is none of our formats."""
        return None

    def mismatch(self, lines: list[str], sample: int) -> str | None:
        """Say why a file's first `sample` words are not laid out in this format, if so."""
        return None

    def blocks(self, span: range | None = None, drop_mark: bool = False) -> Iterator[Any]:
        """Open the file, or a span of it, and return what `parse` takes; see `read_blocks`."""
        return filter(None, read_blocks(self, span, drop_mark))

    def parse(self, raw: Any) -> Block:
        """Return the sound sentences of a block. Several threads may call this at once."""
        return Block(raw, self)

    def begin(self, head: bytes) -> None:
        """Learn what all blocks share from the file's first lines."""
        self.head = head

    def last_boundary(self, text: Chunk) -> int:
        """Return a late place where a sentence starts, whatever comes before `text`; or 0."""
        found = self.boundary.match(text)
        return found.end() if found else 0

    def any_boundary(self, text: Chunk) -> int:
        """Look further than `last_boundary`, in a long `text` that starts with a sentence."""
        return 0

    def cleaned(self, raw: bytes) -> bytes:
        """Return a block as it is to be scanned, with the same lines."""
        return raw

    def scan(self, text: bytes) -> Scanned:
        """Find the words, the tags and the faults of a block of valid UTF-8."""
        raise NotImplementedError

    def misread(self, scanned: Scanned) -> Iterable[Fault]:
        """Find what is well formed, but is not the word or the tag that its writer meant."""
        return ()

    def tag_spans(self, scanned: Scanned) -> list[Spans]:
        """Return where each piece of the words' tags starts and ends."""
        assert scanned.tags is not None
        return [scanned.tags]

    def sentences(self, scanned: Scanned) -> list[TaggedSentence]:
        """Return the gold sentences of a sound block, empty ones too."""
        [tags], batch = self.tag_spans(scanned), scanned.batch
        pairs = list(zip(batch.words(), texts(batch.data, *tags), strict=True))
        return list(map(TaggedSentence, by_sentence(pairs, batch.bounds)))

    def ids(self, records: "Records") -> list[Any]:
        """Return each record's id, or None for one that has none."""
        return [None] * len(records.texts)

    def remains(self, scanned: Scanned, sentence: int, start: int, end: int) -> bytes:
        """Return what must stand in the place of a bad sentence: the structure around it."""
        return b""
