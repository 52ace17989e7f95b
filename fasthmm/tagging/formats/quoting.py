"""Fields of the vertical format that a spreadsheet has put in quotes."""

import re

from fasthmm.arrays import Array
from fasthmm.tagging.formats.scanning import Scanned

_QUOTED = re.compile(rb'"(?:[^"]|"")++"')
# A spreadsheet that leaves a tag bare quotes only the words that hold a delimiter or a quote.
_QUOTED_OF_NEED = re.compile(rb'"[^",;]*+(?:[,;]|"")(?:[^"]|"")*+"')
_CAUSE = "a field is in a spreadsheet's quotes; save the file without quoting"

_FIELD = rb'"((?:[^"\t\r\n]|"")*+)"(?![^\t\r\n])'
_MARK = rb"(?:\xef\xbb\xbf)?"
_ALL_QUOTED = re.compile(_MARK + rb'(?:%b\t%b[^\r\n]*+|""(?!\S)|\s)*+' % (_FIELD, _FIELD))
_WHOLE_FIELD = re.compile(rb"(?<![^\t\r\n])" + _MARK + _FIELD)


def unquoted(block: bytes) -> bytes:
    """Take the quotes off, if every word and every tag has them: then they are not the text's."""
    if not (_ALL_QUOTED.fullmatch(block) and block.strip(b'" \t\r\n')):
        return block
    return _WHOLE_FIELD.sub(lambda field: field[1].replace(b'""', b'"'), block)


def spreadsheet_quotes(scanned: Scanned) -> list[tuple[Array, str]]:
    """Return the words that are quoted, or whose tags are."""
    assert scanned.tags is not None
    if b'"' not in scanned.text:
        return []
    data, *words, _ = scanned.batch
    return [
        (scanned.matching(pattern, starts, ends, data.take(starts) == ord('"')), _CAUSE)
        for pattern, (starts, ends) in [(_QUOTED, scanned.tags), (_QUOTED_OF_NEED, words)]
    ]
