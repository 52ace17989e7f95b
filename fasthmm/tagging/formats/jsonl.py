"""JSON Lines: an object on each line."""

import codecs
import contextlib
import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO

from fasthmm.tagging.formats.errors import FormatError, located
from fasthmm.tagging.formats.parsing import bad_byte, valid
from fasthmm.tagging.formats.records.block import Records
from fasthmm.tagging.formats.records.format import Fields, RecordFormat, missing, repeated
from fasthmm.tagging.formats.records.values import Number, as_json
from fasthmm.tagging.formats.records.writer import LineWriter, json_escapes
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.streams import name_of
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.options import Reading

_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list",
    dict: "an object",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_DEPTH = 64  # of a record that changes its format


def _distinct(pairs: list[tuple[str, Any]]) -> Fields:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError(f"two fields are called {repeated(name for name, _ in pairs)!r:.60}")
    return fields


_decode_exactly = json.JSONDecoder(
    object_pairs_hook=_distinct, parse_float=Number, parse_constant=Number
).decode


def _check_depth(fields: Fields) -> None:
    level: list[Any] = [fields]
    for _ in range(_MAX_DEPTH):
        inner = (own.values() if isinstance(own, dict) else own for own in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
    if level:
        raise ValueError(f"the record is nested past the limit of {_MAX_DEPTH} levels")


class _JsonSink(Sink):
    def __init__(self, file: BinaryIO, name: str, reading: Reading) -> None:
        super().__init__(file, name, Reading())  # JSON is always UTF-8


class _JsonWriter(LineWriter):
    new_sink = _JsonSink
    is_json = True

    def begin(self, sink: Sink) -> None:
        super().begin(sink)
        self.escapes = json_escapes()
        if self.writing.per_token:
            glue = [f",{as_json(name)}:" for name in self.added[1:]] + ["}\n"]
        else:
            glue = [f"],{as_json(name)}:[" for name in self.added] + ["]}\n"]
            glue[0] = glue[0].removeprefix("]")
        self.glue = Strings.of(glue)

    def heads(self, records: Records) -> Strings:
        if self.is_copy:
            return _unclosed(Strings.of_bytes(records.rows))
        return self.started(self.kept_fields(records), records)

    def started(self, fields: list[Fields], records: Records) -> Strings:
        return _unclosed(Strings.of(map(as_json, fields)))


def _unclosed(objects: Strings) -> Strings:
    return objects._replace(ends=objects.ends - 1)


class Jsonl(RecordFormat):
    """A record's row is its line, which is written out again as it came."""

    suffixes = (".jsonl", ".ndjson", ".jsonlines", ".ldjson")
    writer = _JsonWriter

    def begin(self, head: bytes) -> None:
        """Check the fields of the first records, and prepare to read the text alone."""
        import msgspec

        super().begin(head)
        self._decode_any = msgspec.json.Decoder().decode
        # No value passes under a name that we add, and `_read_slowly` says why.
        never: Any = Annotated[int, msgspec.Meta(ge=1, le=0)]
        added = {f"added{i}": name for i, name in enumerate(self.added_fields)}
        added = {key: name for key, name in added.items() if name != self.field}
        fields: Any = [("text", str | None), *((key, never, 0) for key in added)]
        record = msgspec.defstruct("Record", fields, rename=added | {"text": self.field}, gc=False)
        self._decode_text: Any = msgspec.json.Decoder(record).decode

        first, self.names = None, [self.field]
        for number, line in enumerate(head.splitlines(), 1):
            with contextlib.suppress(ValueError):
                names = list(self._fields(line))
                first = (number, names) if first is None or self.field in names else first
                if self.field in names:
                    break
        if first is not None:
            number, self.names = first
            self.check_names(number)

    def read(self, raw: bytes) -> Records:
        """Parse each line. Blank ones are no records."""
        lines = raw.splitlines()
        if valid(raw) is raw:
            with contextlib.suppress(ValueError, RecursionError):
                texts = [(self._decode_text(line).text or "").encode() for line in lines]
                return Records.of_lines(texts, list(map(bytes.rstrip, lines)))
        return self._read_slowly(lines)

    def fields_of(self, records: Records) -> list[Fields]:
        """Parse each record whole, for another format."""
        found = []
        for line, row in zip(records.lines, records.rows, strict=True):
            try:
                found.append(fields := _decode_exactly(row.decode()))
                if row.count(b"[") + row.count(b"{") > _MAX_DEPTH:
                    _check_depth(fields)
            except (ValueError, RecursionError) as error:
                raise FormatError("", line, f"{error}; write JSON Lines") from None
        return found

    def survey(self) -> Iterator[list[Fields]]:
        """Read a file once more for its fields; of a stream, the first lines must do."""
        again, lines = Jsonl(self.source, self.reading), 0
        with located(name_of(self.source), lambda: lines):
            for raw in again.blocks() if self.is_file else [self.head]:
                records = self.read(raw)
                yield self.fields_of(records)
                lines += records.n_lines

    def _read_slowly(self, lines: list[bytes]) -> Records:
        records = Records([], [], [], len(lines))
        for number, line in enumerate(lines, 1):
            if not (line := line.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            try:
                fields = self._fields(line)
                text = self._text(fields)
            except ValueError as error:
                records.faults.append((number, str(error)))
                continue
            if self.reading.skip_bad or not records.faults:
                self.refuse_overwriting(fields, number)
            records.add(text, line, number)
        return records

    def _fields(self, line: bytes) -> Fields:
        """Parse a line, or raise ValueError."""
        if 0 in valid(line):
            raise ValueError(bad_byte(line, self.reading))
        try:
            try:
                value = self._decode_any(line)
            except ValueError:  # Python itself writes NaN, and halves of surrogate pairs
                value = json.loads(line.decode("utf-8-sig"))
        except json.JSONDecodeError as error:
            if line.lstrip().startswith(b"["):
                raise ValueError("this is a JSON array; put one object on each line") from None
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise ValueError(f"this line is not a whole JSON object: {cause}") from None
        except RecursionError:
            raise ValueError("the record is nested too deeply") from None
        if not isinstance(value, dict):
            raise ValueError("expected one JSON object on each line")
        return value

    def _text(self, fields: Fields) -> Any:
        if self.field not in fields:
            raise ValueError(missing(self.field, fields))
        if kind := _KINDS.get(type(text := fields[self.field])):
            raise ValueError(f"the field {self.field!r:.60} holds {kind}, and not text")
        if text and not self.allows_surrogates and _SURROGATE.search(text):
            raise ValueError("the text has half of a surrogate pair; write JSON Lines")
        return text
