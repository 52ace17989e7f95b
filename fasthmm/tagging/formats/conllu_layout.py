"""Which columns a CoNLL-U file has: the usual ten, or those that its first comment names."""

import re
from typing import NamedTuple

from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.options import Column

BLANK = "_"
DECLARATION = re.compile(rb"# ?global\.columns[ \t]*=([^\r\n]*)")

_OPENING_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf|\s|#[^\r\n]*+)*+")
_MAX_COLUMNS = 1000


class Layout(NamedTuple):
    """The names of a CoNLL-U file's columns, in their order."""

    names: tuple[str, ...]

    @classmethod
    def of_file(cls, head: bytes) -> "Layout":
        """Return those of the file that starts with `head`."""
        comments = _OPENING_COMMENTS.match(head)
        found = comments and DECLARATION.search(comments[0])
        if not found:
            return USUAL_LAYOUT
        columns = cls.declared(found)
        if not len(set(columns.names)) == len(columns.names) <= _MAX_COLUMNS:
            cause = f"global.columns must name each column once, and {_MAX_COLUMNS:,} at most"
            raise FormatError("", 1, cause)
        columns.require("FORM")
        return columns

    @classmethod
    def declared(cls, declaration: re.Match[bytes]) -> "Layout":
        """Return those that a match of `DECLARATION` names."""
        return cls(tuple(declaration[1].decode(errors="replace").upper().split()))

    def find(self, name: str) -> int:
        """Return a column's number, from 0, or -1 if there is none."""
        return self.names.index(name) if name in self.names else -1

    def require(self, name: str) -> int:
        """Return a column's number, from 0; it must exist."""
        if name not in self.names:
            cause = f"there is no {name} column: global.columns names {' '.join(self.names):.200}"
            raise FormatError("", 1, cause)
        return self.names.index(name)


USUAL_LAYOUT = Layout(
    ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
)


def tag_columns(column: Column) -> list[str]:
    """Return the names of the columns that hold the pieces of a tag."""
    return column.upper().split("+")
