"""JSON Lines: an object on each line."""

import codecs
import contextlib
import json
import os
from collections.abc import Iterator
from typing import Annotated, Any, BinaryIO

from fasthmm.tagging.formats.errors import located
from fasthmm.tagging.formats.parsing import bad_byte, valid
from fasthmm.tagging.formats.records.block import Records
from fasthmm.tagging.formats.records.format import Fields, RecordFormat, missing
from fasthmm.tagging.formats.records.values import as_json
from fasthmm.tagging.formats.records.writer import LineWriter, json_escapes
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.streams import STANDARD_STREAM
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.options import Reading

_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list",
    dict: "an object",
}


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
        """Parse each record whole."""
        return list(map(self._fields, records.rows))

    def survey(self) -> Iterator[list[Fields]]:
        """Read a file once more for its fields; of a stream, the first lines must do."""
        is_file = self.source != STANDARD_STREAM and os.path.isfile(self.source)
        again, lines = Jsonl(self.source, self.reading), 0
        with located(self.source, lambda: lines):
            for raw in again.blocks() if is_file else [self.head]:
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
        return text
