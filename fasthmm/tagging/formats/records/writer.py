"""The bases of the writers of records."""

import copy
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fasthmm.tagging import buffers, formats
from fasthmm.tagging.formats.errors import FormatError, located
from fasthmm.tagging.formats.lines import Lines
from fasthmm.tagging.formats.loops.write_records import write_lists, write_rows
from fasthmm.tagging.formats.records.block import Records
from fasthmm.tagging.formats.records.format import Fields, RecordFormat
from fasthmm.tagging.formats.records.tokens import TokenTable, string_names
from fasthmm.tagging.formats.scanned import Scanned
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.formats.writer import Labelled, Writer
from fasthmm.tagging.options import Column, Reading, Writing

TEXT_ID = "text_id"

_PLURALS = {"token": "tokens", "tag": "tags", "lemma": "lemmas"}
_ESCAPE_BYTES = 6  # the most for one byte, as in \u0001
_STRING_BYTES, _NUMBER_BYTES = 5, 48  # the most around a string, and for a token's numbers


class RecordWriter(Writer):
    """Writes each record with lists of its tokens, or a row for each token.

    Prose and tokens make a record of each sentence.

    Attributes
    ----------
    origin : RecordFormat
        What knows the fields of the records.
    added : list of str
        The fields that follow the input's own.
    """

    gives_offsets = True

    @staticmethod
    def numbers(reading: Reading, writing: Writing) -> bool:
        """Give the rows of tokens their text's number."""
        return writing.per_token

    @staticmethod
    def added_fields(columns: Sequence[Column], writing: Writing) -> list[str]:
        """Name the lists. A row for each token keeps no field but the id."""
        if writing.per_token:
            return []
        names = [_PLURALS.get(name, name) for name in string_names(columns, writing)]
        return [*names, "offsets", "sentence_starts", *["confidence"] * writing.confidence]

    def begin(self, sink: Sink) -> None:
        """Settle the fields."""
        source, writing, columns = self.source, self.writing, list(self.columns)
        if source.reading.format in formats.TAGGED:
            raise ValueError(
                f"{source.source}: {writing.format} is made from text, lines, tokens or records, "
                f"and not from {source.reading.format}; choose another --output-format"
            )
        self.origin = source if isinstance(source, RecordFormat) else Lines("", source.reading)
        self.added = self.added_fields(columns, writing)
        if writing.per_token:
            numbers = ["start", "end", *["confidence"] * writing.confidence]
            self.added = [TEXT_ID, "sentence", *string_names(columns, writing), *numbers]
        if clashes := set(self.kept_names(self.origin)) & set(self.added):
            raise FormatError("", 1, f"the field {min(clashes)!r} would be overwritten; rename it")

    def write(self, scanned: Scanned, labelled: Labelled, first_id: int) -> Any:
        """Gather a block's tokens, and write them with their records."""
        if (records := scanned.records) is None:
            scanned, records = _by_sentence(scanned)
        table = TokenTable.of(scanned, labelled, self._names)
        if self.writing.per_token:
            return self.write_rows(records, table, first_id - 1)
        return self.write_lists(records, table)

    def write_lists(self, records: Records, table: TokenTable) -> Any:
        """Return the records with their lists."""
        raise NotImplementedError

    def write_rows(self, records: Records, table: TokenTable, first: int) -> Any:
        """Return a row for each token. The texts are numbered from `first`."""
        raise NotImplementedError

    def origins(self, sink: Sink) -> Iterator[RecordFormat]:
        """Yield this input, and open those of the output's others that can be read twice."""
        yield self.origin
        for other in map(copy.copy, sink.inputs[1:]):  # what opening reads is not kept
            if not isinstance(other, RecordFormat):
                yield Lines("", other.reading)
            elif other.is_file:
                with located(other.source, lambda: 0, other.counted):
                    next(other.blocks(), None)
                yield other

    def kept_names(self, origin: RecordFormat) -> list[str]:
        """Return an input's fields that go out, as far as its start shows them."""
        if self.writing.per_token:
            return [name] if (name := origin.id_field) else []
        return origin.names

    def kept_fields(self, records: Records) -> list[Fields]:
        """Return the fields of each record that go out."""
        if not self.writing.per_token:
            return self.origin.fields_of(records)
        name = self.origin.id_field
        return [{name: value} if name else {} for value in self.origin.ids(records)]

    def surveyed(self, origin: RecordFormat) -> Iterator[list[Fields]]:
        """Yield the kept fields of records, where they may differ from one to the next."""
        if not self.writing.per_token:
            yield from origin.survey()
        elif name := origin.id_field:
            for block in origin.survey():
                yield [{name: fields.get(name)} for fields in block]

    def refuse_new_fields(self, records: Records, fields: list[Fields], known: set[str]) -> None:
        """Raise for a field that a table has no column for, as it was not surveyed."""
        for line, own in zip(records.lines, fields, strict=True):
            if not known.issuperset(own):
                cause = f"the field {min(own.keys() - known)!r:.60} is new here"
                raise FormatError("", line, f"{cause}; read from a file, or write JSON Lines")


class LineWriter(RecordWriter):
    """Writes records as lines of text, which a subclass lays out.

    Attributes
    ----------
    glue, escapes : Strings
        As `loops.write_records` describes.
    is_json : bool
    """

    glue: Strings
    escapes: Strings
    is_json = False

    def heads(self, records: Records) -> Strings:
        """Return each record's line, up to where its lists go."""
        raise NotImplementedError

    def started(self, fields: list[Fields], records: Records) -> Strings:
        """Return lines that hold these fields, up to where more go."""
        raise NotImplementedError

    def write_lists(self, records: Records, table: TokenTable) -> memoryview:
        """Return the records with their lists."""
        heads = self.heads(records)
        room = heads.size + len(records.texts) * self.glue.size
        return self._written(write_lists, self.writing.confidence, records, table, heads, room)

    def write_rows(self, records: Records, table: TokenTable, first: int) -> memoryview:
        """Return a row for each token."""
        numbered = enumerate(self.kept_fields(records), first)
        heads = self.started([fields | {TEXT_ID: i} for i, fields in numbered], records)
        room = int((heads.ends - heads.starts + self.glue.size) @ np.diff(table.bounds))
        return self._written(write_rows, self.is_json, records, table, heads, room)

    def _written(
        self,
        kernel: Any,
        flag: bool,
        records: Records,
        table: TokenTable,
        heads: Strings,
        room: int,
    ) -> memoryview:
        room += _ESCAPE_BYTES * len(table.data) + _STRING_BYTES * table.edges.size
        out = buffers.empty(room + _NUMBER_BYTES * len(table.offsets), np.uint8)
        strings = heads, self.glue, self.escapes
        clean = np.zeros(len(table.edges), np.int64)
        return out[: kernel(table, flag, *strings, clean, out)].data


def json_escapes(quote: str = '"') -> Strings:
    """Return the `escapes` of JSON, in which each double quote is written as `quote`."""
    escapes = [json.dumps(chr(byte))[1:-1].replace('"', quote).encode() for byte in range(127)]
    return Strings.of_bytes([*escapes, *(bytes([b]) for b in range(127, 256)), quote.encode()])


def _by_sentence(scanned: Scanned) -> tuple[Scanned, Records]:
    """Make a record of each sentence, from its first token to its last."""
    tokens, bounds = scanned.surface or scanned.batch, np.unique(scanned.batch.bounds)
    starts, ends = tokens.starts[bounds[:-1]], tokens.ends[bounds[1:] - 1]
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    texts = [scanned.text[start:end] for start, end in spans]
    return replace(scanned, openings=starts), Records.of_lines(texts, texts)
