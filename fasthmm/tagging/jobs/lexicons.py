"""Read the tags that a user allows for words of their own."""

from collections.abc import Collection

from fasthmm.storage.atomic import StrPath
from fasthmm.tagging.arguments import as_name
from fasthmm.tagging.formats.errors import FormatError, located
from fasthmm.tagging.formats.lines import Lines
from fasthmm.tagging.formats.streams import name_of
from fasthmm.tagging.options import Reading

_MOST_LISTED = 60


def read_lexicon(
    path: StrPath, tags: Collection[str] | None = None, encoding: str = "utf-8"
) -> dict[str, list[str]]:
    """Read a file for `Tagger.with_lexicon`: on each line a word, and then the tags it may take.

    Parameters
    ----------
    path : path
        White space parts the tags. A tab ends the word, and on a line with none a space does.
    tags : collection of str, optional
        Any other tag is refused.
    encoding : str

    Raises
    ------
    FormatError
        With the file, the line and the cause.
    """
    source, number = Lines(as_name(path), Reading("lines", encoding)), 0
    lexicon: dict[str, list[str]] = {}
    with located(name_of(source.source), lambda: number):
        for records in map(source.read, source.blocks()):
            for fault in records.faults:
                raise FormatError("", *fault)
            for text in records.texts:
                if line := text.decode().strip():
                    word, own = _entry(line, tags)
                    lexicon[word] = list(dict.fromkeys(lexicon.get(word, []) + own))
                number += 1
    return lexicon


def _entry(line: str, known: Collection[str] | None) -> tuple[str, list[str]]:
    word, _, rest = line.partition("\t" if "\t" in line else " ")
    if all(len(cell) > 2 and cell[0] == cell[-1] == '"' for cell in (word, rest)):
        word, rest = (cell[1:-1].replace('""', '"') for cell in (word, rest))  # a spreadsheet's
    if not (tags := rest.split()):
        raise FormatError("", 1, f"expected a word, a tab and its tags; found {line!r:.60}")
    for tag in tags:
        if known is not None and tag not in known:
            listed = " ".join(sorted(known)[:_MOST_LISTED]) + " ..." * (len(known) > _MOST_LISTED)
            raise FormatError("", 1, f"the model has no tag {tag!r:.60}; it has {listed}")
    return word.strip(), tags
