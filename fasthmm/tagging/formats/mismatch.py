"""Notice from a file's start that it is not in the format in which it is about to be read."""

import codecs
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.tag_sets import known_set

if TYPE_CHECKING:
    from fasthmm.tagging.formats.format import Format

HEAD_BYTES = 1 << 16

# Words that are looked at. Tagging many small files leaves little time for it.
_SAMPLE_TO_TAG, _SAMPLE_OF_GOLD = 100, 5000
_PROSE_BYTES = 4096
NEARLY_ALL = 0.9

_OTHER_FORMATS = {
    "JSON records": re.compile(r'\s*+\[?\s*+\{\s*+"[^"\n]*+"\s*+:'),
    "a zip archive or an office document": re.compile("PK\x03\x04"),
    "Parquet records": re.compile("PAR1\x15"),
    "Zstandard compression": re.compile("\\(\ufffd/\ufffd"),
    "a PDF or RTF document": re.compile(r"%PDF-\d|\{\\rtf"),
}


def refuse_mismatch(head: bytes, format: "Format") -> None:
    """Raise FormatError if the file that starts with `head` is something else.

    A format that the user stated is trusted, but for the columns of gold tags.
    """
    if format.is_self_describing or not (format.is_guess or format.is_gold):
        return
    size, sample = (
        (HEAD_BYTES, _SAMPLE_OF_GOLD) if format.is_gold else (_PROSE_BYTES, _SAMPLE_TO_TAG)
    )
    text = head[:size].removeprefix(codecs.BOM_UTF8).decode(errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")[: -1 if len(head) > size else None]
    foreign = (name for name, pattern in _OTHER_FORMATS.items() if pattern.match(text))
    if format.is_guess and (other := next(foreign, None) or format.other_format(text, lines)):
        cause = f"this looks like {other}, not the {format.reading.format} format"
        raise FormatError("", 1, f"{cause}; name the format with --format, or extract the text")
    if fault := format.mismatch(lines, sample):
        raise FormatError("", 1, fault)


def is_richer(cells: Sequence[str], words: Sequence[str], is_guess: bool) -> bool:
    """Say whether a column is far more like words than the one that should hold them."""
    if sum(map(str.isalpha, set(words))) > 2 and known_set(words) and not known_set(cells):
        return True
    distinct = sum(map(str.isalpha, set(cells)))
    # A model of few symbols and many states is unusual, but a stated format allows it.
    return distinct >= (8 if is_guess else 100) and distinct > 2 * len(set(words))
