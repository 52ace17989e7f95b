"""Find the fields of the vertical format that a spreadsheet has put in quotes."""

import re

from fasthmm.tagging.formats.parsing import Fault
from fasthmm.tagging.formats.scanning import Scanned

_QUOTED = re.compile(rb'"(?:[^"]|"")++"')
# A spreadsheet that leaves a tag bare quotes only the words that hold a delimiter or a quote.
_QUOTED_OF_NEED = re.compile(rb'"[^",;]*+(?:[,;]|"")(?:[^"]|"")*+"')
_CAUSE = "a field is in a spreadsheet's quotes; save the file without quoting"


def spreadsheet_quotes(scanned: Scanned) -> list[Fault]:
    """Return the words that are quoted, or whose tags are."""
    assert scanned.tags is not None
    if b'"' not in scanned.text:
        return []
    data, *words, _ = scanned.batch
    return [
        (scanned.matching(pattern, starts, ends, data.take(starts) == ord('"')), _CAUSE)
        for pattern, (starts, ends) in [(_QUOTED, scanned.tags), (_QUOTED_OF_NEED, words)]
    ]
