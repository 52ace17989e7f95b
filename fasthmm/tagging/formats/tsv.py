"""Records with tabs between their fields, in a spreadsheet's quotes or with no quoting at all."""

from fasthmm.tagging.formats.csv import Csv


class Tsv(Csv):
    """As CSV. The extension ``.tsv`` stands for it only where records are at hand."""

    suffixes = ()
    output_suffix = ".tsv"
    delimiters = "\t"

    def mended(self, lines: list[bytes], cells: list[str] | None) -> list[str] | None:
        """Take quotes for text where they are misplaced, or where they would join whole rows."""
        width = len(self.names)
        joins_rows = len(lines) > 1 < width and all(n.count(b"\t") == width - 1 for n in lines)
        if cells is not None and len(cells) == width and not joins_rows:
            return None
        plain = lines[0].rstrip(b"\r\n").decode(errors="surrogateescape").split("\t")
        return plain if len(plain) == width else None
