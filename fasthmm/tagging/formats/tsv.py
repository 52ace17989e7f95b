"""Records with tabs between their fields, in a spreadsheet's quotes or with no quoting at all."""

import itertools
import re
from collections.abc import Iterable, Iterator

from fasthmm.tagging.formats.csv import Csv, Row
from fasthmm.tagging.formats.mismatch import HEAD_BYTES

# A writer that quotes would have enclosed such a cell.
_BARE_QUOTE = re.compile(rb'(?:(?:"[^"]*+"|[^"\t]*+)\t)*+[^"\t]++"')


class Tsv(Csv):
    """As CSV. The extension ``.tsv`` stands for it only where records are at hand."""

    suffixes = ()
    output_suffix = ".tsv"
    delimiters = "\t"

    def rows(self, lines: Iterable[bytes]) -> Iterator[tuple[Row | str, int]]:
        """Split at tabs. The lines from the first quote on decide if the file has quoting."""
        rest = iter(lines)
        for line in rest:
            if b'"' in line:
                sample, size = [line], len(line)
                while size < HEAD_BYTES and (more := next(rest, b"")):
                    sample.append(more)
                    size += len(more)
                read = super().rows if self._is_quoted(sample, size >= HEAD_BYTES) else self._split
                yield from read(itertools.chain(sample, rest))
                return
            yield from self._split([line])

    def _split(self, lines: Iterable[bytes]) -> Iterator[tuple[Row | str, int]]:
        for line in lines:
            written = line.rstrip(b"\r\n")
            yield self.row(written.decode(errors="replace").split("\t"), written), 1

    def _is_quoted(self, sample: list[bytes], is_cut: bool) -> bool:
        """Say whether quoting fits some lines better than its absence does."""
        width = len(self.names) or sample[0].count(b"\t") + 1

        def misfits(rows: Iterable[tuple[Row | str, int]]) -> int:
            found = (row for row, _ in rows)
            return sum(
                isinstance(row, str) or (len(row.cells) != width and bool(row.written))
                for row in found
            )

        quoted, plain = misfits(super().rows(sample)), misfits(self._split(sample))
        if is_cut:  # the sample may end inside a quoted cell
            quoted = min(quoted, misfits(super().rows([*sample, b'"'])))
        if quoted != plain:
            return quoted < plain
        rows = [row.written for row, _ in super().rows(sample) if isinstance(row, Row)]
        cells = [line.rstrip().split(b"\t") for line in sample if line.strip()]
        is_numbered = any(all(map(bytes.isdigit, column)) for column in zip(*cells, strict=False))
        if is_numbered and len(list(filter(None, rows))) < len(cells):
            return False  # a quote would swallow lines that have their own numbers
        return any(b'""' in row for row in rows) or not any(map(_BARE_QUOTE.match, rows))
