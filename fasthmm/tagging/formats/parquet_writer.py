"""Write records, or a row for each token, as Parquet."""

import contextlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fasthmm.tagging.formats import streams
from fasthmm.tagging.formats.records.block import Records
from fasthmm.tagging.formats.records.format import Fields
from fasthmm.tagging.formats.records.tokens import TokenTable, arrow_strings
from fasthmm.tagging.formats.records.writer import RecordWriter
from fasthmm.tagging.formats.sink import Sink
from fasthmm.tagging.options import Reading


@contextlib.contextmanager
def _fitting_columns(source: str) -> Iterator[None]:
    """Report in one line the values that Parquet cannot hold in one column."""
    try:
        yield
    except (pa.ArrowException, OverflowError, UnicodeEncodeError) as error:
        cause = f"the records do not fit Parquet's columns ({error!s:.200}); write JSON Lines"
        raise ValueError(f"{streams.name_of(source)}: {cause}") from None


def _widened(schema: Any, records: list[Fields]) -> Any:
    """Return a schema that has room for these records too."""
    own = pa.schema(pa.infer_type(records))
    return pa.unify_schemas([schema, own], promote_options="permissive")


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
        with _fitting_columns(self.source.source):
            self._kept = self._kept_schema()
            kinds = [column.type for column in self._columns(self._no_tokens(), 0)]
            self._schema = self._kept
            for name, kind in zip(self.added, kinds, strict=True):
                self._schema = self._schema.append(pa.field(name, kind))
            self.agree(sink, self._schema)
            if sink.is_empty and isinstance(sink, _ParquetSink):
                sink.open(self._schema, self._encodings())

    def write_lists(self, records: Records, table: TokenTable) -> Any:
        """Return the records with their lists."""
        columns = self._kept_columns(records) + self._columns(table, 0)
        return pa.Table.from_arrays(columns, schema=self._schema)

    def write_rows(self, records: Records, table: TokenTable, first: int) -> Any:
        """Return a row for each token."""
        kept = [column.take(table.text_ids(0)) for column in self._kept_columns(records)]
        return pa.Table.from_arrays(kept + self._columns(table, first), schema=self._schema)

    def escaped(self, output: Any) -> Any:
        """Refuse halves of surrogate pairs, which Parquet's strings cannot hold."""
        with _fitting_columns(self.source.source):
            output.validate(full=True)
        return output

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

    def _kept_schema(self) -> Any:
        if self.is_copy:
            schema = self.origin.schema  # type: ignore[attr-defined]
            if not self.writing.per_token:
                return schema
            ids = map(schema.field, self.kept_names())  # Arrow cannot repeat views of strings
            return pa.schema(
                f.with_type(pa.string()) if f.type == pa.string_view() else f for f in ids
            )
        schema = None
        for fields in filter(None, self.surveyed()):
            schema = _widened(schema or pa.schema([]), fields)
        return schema or pa.schema((name, pa.string()) for name in self.kept_names())

    def _kept_columns(self, records: Records) -> list[Any]:
        if self.is_copy:
            if self.writing.per_token:
                return [records.rows[field.name].cast(field.type) for field in self._kept]
            return list(records.rows.columns)
        if not self._kept.names:
            return []
        fields = self.kept_fields(records)
        self.refuse_new_fields(records, fields, set(self._kept.names))
        with _fitting_columns(self.source.source):
            # Arrow would drop a nested field, or a fraction, that a given type has no room for.
            if fields and _widened(self._kept, fields) != self._kept:
                raise pa.ArrowInvalid("a field's type differs from that in the first records")
            return list(pa.array(fields, pa.struct(self._kept)).flatten())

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
