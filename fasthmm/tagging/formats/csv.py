"""CSV, with a first row that names the fields."""

import codecs
import csv
import functools
import importlib.util
import io
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

from fasthmm.tagging.formats import blocks, streams
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.parsing import bad_byte, valid
from fasthmm.tagging.formats.records.block import Records
from fasthmm.tagging.formats.records.format import Fields, RecordFormat, repeated
from fasthmm.tagging.formats.records.values import as_cell
from fasthmm.tagging.formats.records.writer import TEXT_ID, LineWriter, json_escapes
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.formats.writer import NEWLINE
from fasthmm.tagging.options import DEFAULT_FIELD, suffix_of

_EXCEL_HINT = re.compile(rb'"?sep=(.)"?\s*')  # a first line that names the delimiter
_ROW_COST = 8  # bytes that a row counts for beyond its own, so that empty ones fill a block too
_FIRST_RETRIES, _RETRIES = 200_000, 16  # lines that may be read again: at first, and for each row


@functools.cache
def _parser() -> Any:
    """Return a copy of Python's parser, whose limit on a field can be raised for us alone."""
    spec: Any = importlib.util.find_spec("_csv")
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2 * blocks.MAX_SENTENCE_BYTES)
    return parser


class Row(NamedTuple):
    """A row's cells, and its bytes without the line end."""

    cells: list[str]
    written: bytes


class _Layout(NamedTuple):
    names: list[str]
    delimiter: str
    newline: str


class _CsvWriter(LineWriter):
    is_divisible = False

    def begin(self, sink: Sink) -> None:
        super().begin(sink)
        like = self.source if self.is_copy and isinstance(self.source, Csv) else None
        if not isinstance(layout := sink.columns, _Layout):
            layout = sink.columns = self._layout(like, sink)
        self._kept, gap, newline = layout
        self._delimiter = gap
        is_same = like is not None and (like.names, like.delimiter) == (self._kept, gap)
        self._is_verbatim = is_same and not self.writing.per_token
        if self.writing.per_token:
            cells = [bytes([byte]).replace(b'"', b'""') for byte in range(256)]
            self.escapes = Strings.of_bytes([*cells, b'"'])
            self.glue = Strings.of([gap] * (len(self.added) - 1) + [newline])
        else:
            # JSON holds no tab, and quotes inside a cell are plain, so TSV needs no quoting.
            quote = "" if gap == "\t" else '"'
            self.escapes = json_escapes(quote + '"')
            between = [f"]{quote}{gap}{quote}["] * (len(self.added) - 1)
            self.glue = Strings.of([f"{gap}{quote}[", *between, f"]{quote}{newline}"])
        if sink.is_empty:
            header = self._line(self._kept + self.added)
            if like and like.header and self._is_verbatim:
                header = like.header + self._line(["", *self.added])
            sink.write(sink.pack(header + newline.encode()))

    def heads(self, records: Records) -> Strings:
        if self._is_verbatim:
            return Strings.of_bytes([row.written for row in records.rows])
        return self.started(self.kept_fields(records), records)

    def started(self, fields: list[Fields], records: Records) -> Strings:
        names = self._kept + [TEXT_ID] * self.writing.per_token
        self.refuse_new_fields(records, fields, set(names))
        rows = ([as_cell(own.get(name)) for name in names] for own in fields)
        return Strings.of_bytes(list(map(self._line, rows)))

    def _layout(self, like: "Csv | None", sink: Sink) -> _Layout:
        """Make room for every input's fields, in the first one's dialect if the name allows."""
        names: list[str] = []
        for origin in self.origins(sink):
            found = (name for block in self.surveyed(origin) for fields in block for name in fields)
            names += self.kept_names(origin) if not names else []  # which may repeat a name
            more = dict.fromkeys(itertools.chain(self.kept_names(origin), found))
            known = set(names)
            names += [name for name in more if name not in known]
        suffix = suffix_of(sink.name)
        gap = "\t" if self.writing.format == "tsv" else "|" if suffix == ".psv" else ","
        if like is None:
            return _Layout(names, gap, "\n")
        is_renamed = suffix in Csv.suffixes and suffix != suffix_of(like.source)
        return _Layout(names, gap if is_renamed else like.delimiter, like.newline)

    def _line(self, cells: list[str]) -> bytes:
        """Return a row without its line end."""
        csv.writer(line := io.StringIO(), delimiter=self._delimiter).writerow(cells)
        return line.getvalue().removesuffix("\r\n").encode(errors="backslashreplace")


class Csv(RecordFormat):
    """Only the parser knows where a row ends, so `blocks` are records already.

    Attributes
    ----------
    delimiters : str
        The candidates. The one under which the header names the text's field is the `delimiter`.
    header : bytes
        The first row as it is written, with any byte-order mark.
    newline : str
    """

    suffixes: ClassVar[tuple[str, ...]] = (".csv", ".psv")
    writer = _CsvWriter
    is_divisible = False
    delimiters = ",;\t|"

    def blocks(self, span: range | None = None, drop_mark: bool = False) -> Iterator[Records]:
        """Read the header, and return blocks of the rows after it."""
        lines = itertools.chain.from_iterable(raw.splitlines(True) for raw in super().blocks())
        self.delimiter, self.newline, self.header = self.delimiters[0], "\n", b""
        self.names = [self.reading.field or DEFAULT_FIELD]  # of a file with no header
        mark = codecs.BOM_UTF8 * self.head.startswith(codecs.BOM_UTF8)
        for number, line in enumerate(lines, 1):
            line = line.removeprefix(mark)
            if not line.strip(b" \r\n" + self.delimiters.encode()) or _EXCEL_HINT.fullmatch(line):
                continue
            return self._after_header(itertools.chain([line], lines), line, number, mark)
        return iter(())

    def read(self, raw: Records) -> Records:
        """Return a block as it is."""
        return raw

    def fields_of(self, records: Records) -> list[Fields]:
        """Return each row's cells under the header's names."""
        if self.added_fields and (twice := repeated(self.names)) is not None:
            cause = f"two fields are called {twice!r:.60}, which only the same format can keep"
            raise ValueError(f"{streams.name_of(self.source)}: {cause}")
        return [dict(zip(self.names, row.cells, strict=True)) for row in records.rows]

    def spelled(self, name: str) -> str:
        """Allow for the case and the spaces of a header, where only one name comes near."""
        near = [own for own in self.names if own.strip().casefold() == name.casefold()]
        return near[0] if len(near) == 1 else name

    def row(self, cells: list[str], written: bytes) -> Row | str:
        """Return a row, or what is wrong with its bytes."""
        return Row(cells, written) if valid(written) is written else bad_byte(written, self.reading)

    def _after_header(
        self, lines: Iterable[bytes], first: bytes, number: int, mark: bytes
    ) -> Iterator[Records]:
        if 0 in valid(first):
            raise FormatError("", number, bad_byte(first, self.reading))
        self.newline = found[0].decode() if (found := NEWLINE.search(first)) else "\n"
        self.delimiter = max(self.delimiters, key=functools.partial(self._merit, first.decode()))
        names = next(_parser().reader([first.decode()], delimiter=self.delimiter))[1:]
        self._is_spaced = bool(names) and all(name.startswith(" ") for name in names)
        self.names = []
        rows = self.rows(lines)
        header, n_lines = next(rows)
        if isinstance(header, str):
            raise FormatError("", number, header)
        self.names = [name or f"column {i}" for i, name in enumerate(header.cells, 1)]
        self.header = mark + header.written
        self.check_names(number, "; the first row must name them")
        return self._gathered(rows, number - 1 + n_lines)

    def _merit(self, line: str, delimiter: str) -> tuple[bool, int]:
        names = next(_parser().reader([line], delimiter=delimiter))
        return self.field.casefold() in {name.strip().casefold() for name in names}, len(names)

    def _gathered(self, rows: Iterator[tuple[Row | str, int]], n_lines: int) -> Iterator[Records]:
        """Gather rows into blocks, the first of which has `n_lines` before its rows."""
        column, width = self.names.index(self.field), len(self.names)
        records, size = Records([], [], [], n_lines), 0
        try:
            for row, n_lines in rows:
                line, records.n_lines = records.n_lines + 1, records.n_lines + n_lines
                if isinstance(row, str):
                    records.faults.append((line, row))
                elif len(row.cells) == width:
                    records.add(row.cells[column], row, line)
                    size += len(row.written)
                elif row.written.strip():
                    cause = f"the header has {width} fields, and this row {len(row.cells)}"
                    records.faults.append((line, cause))
                is_last = records.faults and not self.reading.skip_bad
                if (size := size + _ROW_COST) > streams.CHUNK_BYTES or is_last:
                    yield records
                    records, size = Records([], [], [], 0), 0
        except FormatError:
            yield records  # its lines come before the error's
            raise
        yield records

    def rows(self, lines: Iterable[bytes]) -> Iterator[tuple[Row | str, int]]:
        """Yield each row, or what is wrong with it, and how many lines it takes.

        After a malformed row, reading goes on from its second line, unless lines have been read
        again so often that time would grow with their square.
        """
        rest, again, taken = iter(lines), deque[bytes](), list[bytes]()

        credit = _FIRST_RETRIES  # how many lines may yet be read again

        def fed() -> Iterator[str]:
            size = 0
            while line := again.popleft() if again else next(rest, b""):
                size = len(line) + size * bool(taken)
                taken.append(line)
                if size > blocks.MAX_SENTENCE_BYTES:
                    limit = f"{blocks.MAX_SENTENCE_BYTES:,} bytes"
                    raise FormatError(
                        "", 1, f"a record is past the limit of {limit}; is a quote open?"
                    )
                yield line.decode(errors="surrogateescape")

        dialect = {"delimiter": self.delimiter, "skipinitialspace": self._is_spaced}
        begin = functools.partial(_parser().reader, strict=True, **dialect)
        reader, error = begin(fed()), _parser().Error
        while True:
            try:
                cells, cause = next(reader) or [""], ""
            except StopIteration:
                return
            except error as fault:
                cells, cause = None, f"a quote is misplaced or never closed ({fault})"
            credit += _RETRIES
            if cells is None and credit >= len(taken):
                credit -= len(taken) - 1
                again.extendleft(reversed(taken[1:]))
                del taken[1:]
                reader = begin(fed())
            written, n_lines = b"".join(taken).rstrip(b"\r\n"), len(taken)
            taken.clear()
            yield cause if cells is None else self.row(cells, written), n_lines
