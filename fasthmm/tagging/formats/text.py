"""Prose, which the model's tokeniser cuts into sentences and words."""

import re

from fasthmm.tagging.formats.format import TO_LAST_BLANK_LINE, Format
from fasthmm.tagging.formats.scanned import Scanned
from fasthmm.tagging.formats.streams import Chunk

_NEAR_THE_END = 2048  # bytes

_NOT_PROSE = {
    "JSON records": re.compile(
        r'\s*+\[[\s\[]*+"(?:[^"\\\n]|\\.)*+"\s*+(?:,\s*+"|\]\s*+(?:[,\]\[]|$))'
    ),
    "XML or HTML markup": re.compile(
        r"""(?is)\s*+<(?:\?xml|!doctype|[a-z][\w:-]*+\s++[\w:-]++=["']|([a-z][\w:-]*+)>.*</\1>)"""
    ),
    "CoNLL-U": re.compile(r"(?:\s|#.*+)*+1(?:-\d++)?(?:\t[^\t\n]*+){9}|# global\.columns"),
    # A header that names a column of text, and then a row; or two rows of an id and a quote.
    "CSV records": re.compile(
        r'(?i)\s*+(?=[^\n]*\b(?:id|text|body|content|sentence|label)\b)"?\w*+"?'
        r'(?:([,;|])"?\w++"?)++\n[^\n]*\1|(?:"?[\w-]*\d"?[,;]"[^\n]*+\n){2}'
    ),
}
_LIST_MARK = re.compile(r"\W*|\(?\w{1,4}[.)]|.*:")


class Text(Format):
    """Sentences run on, and a blank line always ends one."""

    cuts_anywhere = True

    def other_format(self, text: str, lines: list[str]) -> str | None:
        """Name the records or the markup that would otherwise pass for prose."""
        for name, pattern in _NOT_PROSE.items():
            if pattern.match(text):
                return name
        if "\t" in text:
            rows = [line.strip().split("\t") for line in lines if line.strip()]
            is_table = len(rows) > 1 and all(len(row) == len(rows[0]) > 1 for row in rows)
            if is_table and not all(_LIST_MARK.fullmatch(row[0]) for row in rows):
                return "records or columns with tabs between them"
        return None

    def last_boundary(self, text: Chunk) -> int:
        """Look near the end alone."""
        return self._last_cut(text, max(len(text) - _NEAR_THE_END, 0), opens_sentence=False)

    def any_boundary(self, text: Chunk) -> int:
        """Look through all of a text that starts with a sentence."""
        return self._last_cut(text, 0, opens_sentence=True)

    def scan(self, text: bytes) -> Scanned:
        """Tokenise a block."""
        assert self.tokeniser is not None
        batch, surface = self.tokeniser.split(text, self.as_written)
        return Scanned(text, batch, surface.starts[batch.bounds[:-1]], surface=surface)

    def remains(self, scanned: Scanned, sentence: int, start: int, end: int) -> bytes:
        """Keep the sentences on either side apart."""
        return b"\n\n"

    def _last_cut(self, text: Chunk, start: int, opens_sentence: bool) -> int:
        """Return the last blank line after `start`, or else the last sure sentence; or 0."""
        if found := TO_LAST_BLANK_LINE.match(text, start):
            return found.end()
        assert self.tokeniser is not None
        cut = self.tokeniser.last_cut(bytes(text[start:]), opens_sentence)
        return cut and start + cut
