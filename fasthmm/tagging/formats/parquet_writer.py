"""Write records, or a row for each token, as Parquet."""

import contextlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fasthmm.tagging.formats import streams
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.parquet_types import Shape, without_empty
from fasthmm.tagging.formats.records.block import Records
from fasthmm.tagging.formats.records.format import RecordFormat
from fasthmm.tagging.formats.records.tokens import TokenTable, arrow_strings
from fasthmm.tagging.formats.records.writer import RecordWriter
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.options import Reading


@contextlib.contextmanager
def _fitting_columns(source: str, field: str | None = None) -> Iterator[None]:
    """Report in one line the values that Parquet cannot hold in one column."""
    try:
        yield
    except FormatError:
        raise
    except (pa.ArrowException, OverflowError, ValueError) as error:
        what = "the records do" if field is None else f"the field {field!r:.60} does"
        cause = f"{what} not fit Parquet's columns ({error!s:.200}); write JSON Lines"
        raise ValueError(f"{streams.name_of(source)}: {cause}") from None


def _joined(schemas: list[Any]) -> Any:
    """Return a schema that has room for the records of each."""
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    joined = pa.unify_schemas(schemas, promote_options="permissive")
    return pa.schema((field.with_nullable(True) for field in joined), schemas[0].metadata)


class _ParquetSink(Sink):
    """Takes Arrow tables, each of which becomes a row group."""

    def __init__(self, file: BinaryIO, name: str, reading: Reading) -> None:
        if file.isatty():
            raise ValueError("Parquet is not for a terminal; give --output or --output-format")
        super().__init__(file, name, Reading())
        self._writer: Any = None

    def open(self, schema: Any, options: dict[str, Any]) -> None:
        """Start the file."""
        self._writer = pq.ParquetWriter(self._file, schema, **options)
        self.is_empty = False

    def pack(self, block: Any) -> Any:
        return block

    def write(self, parcel: Any) -> None:
        if parcel.num_rows:
            self._writer.write_table(parcel)

    def finish(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.finish()


class ParquetWriter(RecordWriter):
    """Makes an Arrow table of each block."""

    new_sink = _ParquetSink
    is_divisible = False

    def begin(self, sink: Sink) -> None:
        """Settle the schema."""
        super().begin(sink)
        if sink.columns is None:
            with _fitting_columns(self.source.source):
                sink.columns = _joined(list(map(self._kept_schema, self.origins(sink))))
        self._kept: Any = sink.columns
        schema: Any = self._kept
        for name, column in zip(self.added, self._columns(self._no_tokens(), 0), strict=True):
            schema = schema.append(pa.field(name, column.type))
        self._schema = schema
        if sink.is_empty and isinstance(sink, _ParquetSink):
            with _fitting_columns(self.source.source):
                sink.open(self._schema, self._encodings())

    def write_lists(self, records: Records, table: TokenTable) -> Any:
        """Return the records with their lists."""
        columns = self._kept_columns(records) + self._columns(table, 0)
        return pa.Table.from_arrays(columns, schema=self._schema)

    def write_rows(self, records: Records, table: TokenTable, first: int) -> Any:
        """Return a row for each token."""
        kept = [column.take(table.text_ids(0)) for column in self._kept_columns(records)]
        return pa.Table.from_arrays(kept + self._columns(table, first), schema=self._schema)

    def _encodings(self) -> dict[str, Any]:
        """Choose cheap encodings for the text and its lists, which would be slow to compress.

        The other fields get what pyarrow gives by default.
        """
        if self.writing.per_token:
            return {}
        pq.write_metadata(self._schema, empty := pa.BufferOutputStream())
        stored = pq.read_metadata(pa.BufferReader(empty.getvalue())).schema
        leaves = [column.path for column in stored]  # such as "tags.list.element"
        n_kept = len(leaves) - len(self.added)
        ours = dict(zip(self.added, leaves[n_kept:], strict=True))
        usual = [leaf for leaf in leaves[:n_kept] if leaf != self.origin.field]
        tags = [ours[name] for name in ("tags", *list(self.columns)[1:])]
        return {
            "compression": dict.fromkeys(usual, "snappy"),
            "write_statistics": usual,
            "use_dictionary": usual + tags,
            "column_encoding": {ours["offsets"]: "DELTA_BINARY_PACKED"},
        }

    def _kept_schema(self, origin: RecordFormat) -> Any:
        if (schema := getattr(origin, "schema", None)) is None:
            shape = Shape()
            for fields in self.surveyed(origin):
                shape.add(fields)
            names = self.kept_names(origin)
            return pa.schema(shape.fields() or [(name, pa.string()) for name in names])
        if not self.writing.per_token:
            return schema
        ids = map(schema.field, self.kept_names(origin))  # Arrow cannot repeat views of strings
        return pa.schema(f.with_type(pa.string()) if f.type == pa.string_view() else f for f in ids)

    def _kept_columns(self, records: Records) -> list[Any]:
        if self.is_copy and records.rows.schema == self._kept:
            return list(records.rows.columns)
        fields = [] if self.is_copy else self.kept_fields(records)
        if fields:
            self.refuse_new_fields(records, fields, set(self._kept.names))
        columns = []
        for field in self._kept:
            with _fitting_columns(self.source.source, field.name):
                if not self.is_copy:
                    columns.append(self._converted([own.get(field.name) for own in fields], field))
                elif field.name in records.rows.schema.names:
                    columns.append(records.rows[field.name].cast(field.type))
                else:
                    columns.append(pa.nulls(len(records.texts), field.type))
        return columns

    def _converted(self, values: list[Any], field: Any) -> Any:
        if not self.origin.is_file:  # Arrow would drop a fraction or a field that came unsurveyed
            (shape := Shape()).add([{field.name: value} for value in values])
            if _joined([pa.schema([field]), pa.schema(shape.fields())]).types != [field.type]:
                raise ValueError("its type differs from that in the first records")
        if "null" in str(field.type):
            values = [without_empty(value, field.type) for value in values]
        return pa.array(values, field.type)

    def _no_tokens(self) -> TokenTable:
        n_strings = 1 + len(self.columns) + self.writing.lemmas
        edges, offsets = np.zeros((n_strings, 1), np.uint32), np.empty((0, 2), np.int32)
        none, bounds = np.empty(0, np.int32), np.zeros(1, np.int32)
        return TokenTable(np.empty(0, np.uint8), edges, offsets, none, np.empty(0), bounds)

    def _columns(self, table: TokenTable, first: int) -> list[Any]:
        """Return the added columns, of lists or of single values."""
        strings = [arrow_strings(table.data, edges) for edges in table.edges]
        shares = [pa.array(table.shares)] * self.writing.confidence
        if self.writing.per_token:
            numbers = table.text_ids(first), table.sentences, *table.offsets.T
            ids, sentences, starts, ends = map(pa.array, numbers)
            return [ids, sentences, *strings, starts, ends, *shares]
        lists, (firsts, bounds) = pa.ListArray.from_arrays, table.sentence_starts()
        pairs = lists(
            np.arange(0, table.offsets.size + 1, 2, dtype=np.int32), table.offsets.ravel()
        )
        by_token = [lists(table.bounds, column) for column in (*strings, pairs, *shares)]
        by_token.insert(len(strings) + 1, lists(bounds, firsts))
        return by_token
